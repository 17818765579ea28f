"""Columns cut into a few bins, for the small additive models of trend and of noise."""

from typing import NamedTuple

import numpy as np

# Fewer rows would make a bin's mean too noisy to help.
ROWS_PER_BIN, MOST_BINS = 40, 12
# A level needs fewer rows than a bin, as it cannot borrow from a neighbour.
ROWS_PER_LEVEL = 20
RARE = 0.0


class Bins(NamedTuple):
    of_rows: np.ndarray
    """Each row's bin. Gaps are in the one after the last knot."""
    knots: np.ndarray
    """The middle value of each bin, in rising order."""

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_rows, values, len(self.knots) + 1)

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each bin's weighted mean, or 0 if it is empty."""
        totals = self.sums(weights)
        return self.sums(weights * values) / np.where(totals > 0, totals, 1)


def cut(values: np.ndarray, n_bins: int | None = None) -> Bins:
    """Make bins of about equal numbers of rows, and never split a repeated value."""
    is_present = ~np.isnan(values)
    if n_bins is None:
        n_bins = min(max(int(is_present.sum()) // ROWS_PER_BIN, 1), MOST_BINS)
    ordered = np.sort(values[is_present])
    distinct, starts, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(distinct) > n_bins:
        places = (starts + counts / 2) * n_bins // len(ordered)
        starts = starts[np.unique(places, return_index=True)[1]]
    middles = (starts + np.append(starts[1:], len(ordered))) // 2
    bins = np.searchsorted(ordered[starts], values, side="right") - 1
    return Bins(np.where(is_present, bins, len(starts)), ordered[middles])


def number_levels(codes: np.ndarray) -> np.ndarray:
    """Return a number for each code, and last for any later code, to bin them by.

    Rare levels share one number. A level seen once is NaN, as an unseen one is: it was
    unseen by the fold that held it out.
    """
    counts = np.append(np.bincount(codes), 0)
    numbers = np.where(counts >= ROWS_PER_LEVEL, np.arange(1.0, len(counts) + 1), RARE)
    numbers[counts < 2] = numbers[0] = np.nan
    return numbers


def cut_levels(codes: np.ndarray, numbers: np.ndarray) -> Bins:
    return cut(np.take(numbers, codes, mode="clip"), len(numbers))
