"""The scale of targets as the robust losses need it: unmoved by wild values."""

from statistics import NormalDist

import numpy as np

from sknn._estimators.scaling import Scaling

RECENT_ROWS = 1000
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


def without_outliers(
    scaling: Scaling, y: np.ndarray, weights: np.ndarray | None, quantile: float
) -> Scaling:
    """Scale y by its bulk where outliers would shrink that to nothing."""
    if scaling.y_offset is None or scaling.y_scale is None:
        return scaling
    levels = min(quantile, 0.1), 0.5, max(quantile, 0.9)
    low, median, high = _quantiles(y, weights, *levels)
    is_swamped = (high > low) & (high - low < scaling.y_scale)
    if not is_swamped.any():
        return scaling
    return scaling._replace(
        y_offset=np.where(is_swamped, median, scaling.y_offset),
        y_scale=np.where(is_swamped, high - low, scaling.y_scale),
    )


def remember(
    recent: np.ndarray | None, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return the last rows of a stream's targets, with their weights in column 0."""
    rows = np.column_stack([np.ones(len(y)) if weights is None else weights, y])
    rows = rows[rows[:, 0] > 0]
    rows = rows if recent is None else np.concatenate([recent, rows])
    return rows[-RECENT_ROWS:].copy()
