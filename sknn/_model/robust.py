"""Scales that wild values do not move."""

from statistics import NormalDist

import numpy as np

# A lone value this many times further out than all the others span is a stray, such
# as -9999 for a gap.
STRAY = 10
_MAD_OF_NORMAL = NormalDist().inv_cdf(0.75)


def _quantiles(y: np.ndarray, weights: np.ndarray | None, *levels: float) -> np.ndarray:
    # The one method under which weights equal repeated rows.
    return np.quantile(y, levels, axis=0, weights=weights, method="inverted_cdf")


def spread(y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each column's median absolute deviation, scaled to match a normal's sd.

    Where half of the values are the same, the mean deviation stands in.
    """
    deviations = abs(y - _quantiles(y, weights, 0.5))
    result = _quantiles(deviations, weights, 0.5)[0] / _MAD_OF_NORMAL
    result = np.where(result > 0, result, np.average(deviations, 0, weights))
    return np.where(result > 0, result, 1)


def bulk(
    y: np.ndarray, weights: np.ndarray | None, levels: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and a range that holds its bulk and `levels`."""
    low, median, high = _quantiles(
        y, weights, min(0.1, *levels), 0.5, max(0.9, *levels)
    )
    return median, high - low


def without_strays(values: np.ndarray) -> np.ndarray:
    """Move each column's highest and lowest value to the next, if they are strays."""
    if len(values) < 4:
        return values
    lowest, low, high, highest = np.sort(values, axis=0)[[0, 1, -2, -1]].astype(float)
    limit = np.where(high > low, STRAY * (high - low), np.inf)
    return values.clip(
        np.where(low - lowest > limit, low, lowest),
        np.where(highest - high > limit, high, highest),
    )
