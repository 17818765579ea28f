"""How the size of the errors follows the prediction and the inputs.

The size is a product of curves, each of one column. They are added one at a time, and
only while held-out errors show beyond chance that they matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from sknn._tabular.outputs import bins
from sknn._tabular.reading import Table

MOST_CURVES = 12
# The chance that any column which has no bearing on the errors gets a curve.
FALSE_ALARMS = 0.05
# An error counts for at most this many times its expected size, or a heavy tail would
# pass for a pattern.
LARGEST_RATIO = 6.0
# Sizes are kept above this share of their mean, as errors are divided by them.
SMALLEST_SHARE = 0.03


class Curve(NamedTuple):
    column: int
    """0 is the prediction. A table's numbers follow, and then its codes."""
    knots: np.ndarray
    factors: np.ndarray
    """One for each knot, and last one for gaps and unseen levels."""
    level_numbers: np.ndarray | None
    """For a column of codes, where each lies among the knots."""

    def at(self, values: np.ndarray) -> np.ndarray:
        if self.level_numbers is not None:
            values = np.take(self.level_numbers, values, mode="clip")
        between = np.interp(values, self.knots, self.factors[:-1])
        return np.where(np.isnan(values), self.factors[-1], between)


def sizes_at(curves: list[Curve], predicted: np.ndarray, table: Table) -> np.ndarray:
    """Return the relative size of one target's errors in each row."""
    columns, sizes = [predicted, *table.numbers.T, *table.codes.T], 1.0
    for curve in curves:
        sizes = sizes * curve.at(columns[curve.column])
    return sizes * np.ones(len(predicted))


class NoiseFitter:
    """Bins some held-out rows once, for all the targets."""

    def __init__(self, table: Table, weights: np.ndarray, units: np.ndarray) -> None:
        """Rows with the same number in `units` do not err independently."""
        self._table, self._weights, self._units = table, weights, units
        levels = [bins.number_levels(codes) for codes in table.codes.T]
        self._levels = [None] * (1 + table.numbers.shape[1]) + levels
        self.columns = [
            *map(bins.cut, table.numbers.T),
            *map(bins.cut_levels, table.codes.T, levels),
        ]

    def fit(self, predicted: np.ndarray, errors: np.ndarray) -> list[Curve]:
        weights = self._weights
        curves: list[Curve] = []
        columns = [bins.cut(predicted), *self.columns]
        values = [predicted, *self._table.numbers.T, *self._table.codes.T]
        sizes = abs(errors) + SMALLEST_SHARE * np.average(abs(errors), weights=weights)
        while len(curves) < MOST_CURVES and sizes.any():
            ratios = np.minimum(
                sizes / np.average(sizes, weights=weights), LARGEST_RATIO
            )
            excess = ratios / np.average(ratios, weights=weights) - 1
            if not (found := self._best_curve(columns, excess)):
                break
            curves.append(found)
            sizes = sizes / found.at(values[found.column])
        return curves

    def _best_curve(self, columns: list[bins.Bins], excess: np.ndarray) -> Curve | None:
        """Return the curve that explains most of `excess`, whose mean is 0."""
        weights = self._weights
        pulls, squares = weights * excess, weights**2
        by_unit = np.bincount(self._units, pulls)
        if not (variance := max(pulls @ pulls, by_unit @ by_unit) / squares.sum()):
            return None
        best, most = None, 0.0
        for index, column in enumerate(columns):
            spreads = column.sums(squares)
            is_filled = spreads > 0
            freedom = is_filled.sum() - 1
            spreads = variance * np.where(is_filled, spreads, 1)
            statistic = np.sum(column.sums(pulls) ** 2 / spreads)
            is_real = freedom and chdtrc(freedom, statistic) < FALSE_ALARMS / len(
                columns
            )
            if is_real and statistic - freedom > most:
                best, most = (index, spreads), statistic - freedom
        if best is None:
            return None
        index, spreads = best
        column = columns[index]
        # Each bin's mean is shrunk by the share of its variance that is chance.
        precisions = column.sums(weights) ** 2 / spreads
        evidence = precisions * most / precisions.sum()
        factors = 1 + column.means(excess, weights) * evidence / (1 + evidence)
        return Curve(index, column.knots, factors, self._levels[index])
