"""A steady trend in time, which is taken out of the targets and carried forward.

Networks level off past their training rows, so they learn only what the trend leaves.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from sknn._tabular.outputs import bins
from sknn._tabular.reading import Table
from sknn._tabular.rows import Rows, sample

FITTED_ROWS = 5000
# A trend is steady if, found before each of these shares of the time, it would have
# improved the forecasts of the rest. With two years of data, both span a whole year.
ORIGINS = 2 / 3, 5 / 6
# The first improvement must pass this many standard errors.
SIGNIFICANCE = 2.0
# The earlier slopes must be this share of the last, or a late step would pass.
EARLY_SHARE = 0.5
# With fewer distinct times than this, a step looks like a trend.
FEWEST_TIMES = 6
# A column whose bins explain more of the time's variance is another clock, such as a
# row number, and would hide the trend.
CLOCK_SHARE = 0.9
# The shrinkage of a bin's effect, in rows for each column: the more columns there are,
# the less each can matter.
PRIOR_ROWS = 0.2
# Growth in proportion needs to forecast this much better than the simpler, added kind.
PROPORTIONAL_GAIN = 1.05
# Dividing by a level near 0 would blow up the noise.
SMALLEST_FACTOR = 0.1
# A trend is followed for this many times the length of the data, so that a placeholder
# such as the year 9999 does not give an absurd prediction.
HORIZON = 10.0


class Trend(NamedTuple):
    """y is `level * (1 + rate * age) + slope * age`. In fit, age is within ±1/2."""

    column: int
    """Of a table's numbers."""
    start: float
    end: float
    slope: np.ndarray
    rate: np.ndarray
    """For each target, at most one of `slope` and `rate` is not 0."""

    def hold_time(self, table: Table) -> Table:
        """Stop the clock at the ends of the training rows, but not the calendar."""
        numbers, index = table.numbers, self.column
        times = np.clip(numbers[:, index : index + 1], self.start, self.end)
        parts = [numbers[:, :index], times, numbers[:, index + 1 :]]
        return table._replace(numbers=np.concatenate(parts, axis=1))

    def terms(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return what each level is multiplied by, and what is then added."""
        times = table.numbers[:, self.column : self.column + 1]
        age = (times - self.start) / (self.end - self.start) - 0.5
        age = np.where(np.isnan(age), 0.0, np.clip(age, -HORIZON - 0.5, HORIZON + 0.5))
        return np.maximum(1 + self.rate * age, SMALLEST_FACTOR), self.slope * age


def find_trend(data: Rows, columns: list[int], has_log_link: bool) -> Trend | None:
    """Return the steady trend in the one of the time `columns` where it gains most."""
    best, most_gain = None, 0.0
    for column in columns:
        all_times = data.table.numbers[:, column]
        rows = np.flatnonzero(~np.isnan(all_times))
        dated = data.take(sample(rows, FITTED_ROWS))
        if len(np.unique(times := dated.table.numbers[:, column])) < FEWEST_TIMES:
            continue
        start, end = float(all_times[rows].min()), float(all_times[rows].max())
        line = _Line((times - start) / (end - start), dated.table, dated.weights)
        gains, slopes, rates = np.transpose(
            [line.test(target, has_log_link) for target in dated.y.T]
        )
        if gains.sum() > most_gain:
            best, most_gain = Trend(column, start, end, slopes, rates), gains.sum()
    return best


class _Line:
    """Fits a line in time beside the other columns' effects, to tell them apart."""

    def __init__(self, times: np.ndarray, table: Table, weights: np.ndarray) -> None:
        """`times` run from 0 to 1."""
        self._times, self._weights = times, weights
        columns = [bins.cut(values) for values in table.numbers.T] + [
            bins.cut_levels(codes, bins.number_levels(codes)) for codes in table.codes.T
        ]
        # With too few rows for bins, these are one bin each, and do no harm.
        columns = [column for column in columns if not self._is_clock(column)]
        # The intercept and the slope are large, so that the penalty spares them.
        self._size = np.sqrt(len(columns) + 1) * 10
        line = self._size * np.column_stack([np.ones(len(times)), times - 0.5])
        indicators = [
            sparse.eye_array(len(column.knots) + 1, format="csr")[column.of_rows]
            for column in columns
        ]
        self._design = sparse.hstack([sparse.csr_array(line), *indicators], "csr")
        self._damping = np.sqrt(PRIOR_ROWS * len(columns))

    def _is_clock(self, column: bins.Bins) -> bool:
        explained = column.means(self._times, np.ones(len(self._times)))[column.of_rows]
        return bool(explained.var() > CLOCK_SHARE * self._times.var())

    def _fit(self, y: np.ndarray, is_used: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the slope that some rows give, and the fitted values of all."""
        roots = np.sqrt(self._weights * is_used)
        design = sparse.diags_array(roots) @ self._design
        coefficients = lsqr(design, roots * y, self._damping)[0]
        return self._size * coefficients[1], self._design @ coefficients

    def _gain(self, errors: np.ndarray, drift: np.ndarray, bar: float) -> float:
        """Return the squared error that a drift saves, or 0 if that may be luck."""
        savings = self._weights * (errors**2 - (errors - drift) ** 2)
        luck = bar * np.sqrt(np.sum(savings**2))
        return float(savings.sum()) if savings.sum() > luck else 0.0

    def test(self, y: np.ndarray, has_log_link: bool) -> tuple[float, float, float]:
        """Return what a target gains from its trend, and the trend's slope and rate."""
        if not (unit := np.ptp(y)):
            return 0, 0, 0
        is_positive, y = y.min() >= 0, y / unit
        mean = np.average(y, weights=self._weights)
        slopes, added, proportional = [], [], []
        for origin, bar in zip(ORIGINS, (SIGNIFICANCE, 0), strict=True):
            slope, fitted = self._fit(y - mean, self._times <= origin)
            slopes.append(slope)
            drift = slope * np.maximum(self._times - origin, 0)
            level = mean + fitted - drift
            added.append(self._gain(y - level, drift, bar))
            if is_positive and drift.any():
                sizes = level / (level[drift != 0].mean() or 1)
                proportional.append(self._gain(y - level, drift * sizes, bar))
        by_adding, in_proportion = (
            sum(gains) * all(gains) for gains in (added, proportional)
        )
        if not (gain := max(by_adding, in_proportion)):
            return 0, 0, 0
        slope, _ = self._fit(y - mean, np.ones(len(y), bool))
        if min(early * slope for early in slopes) <= EARLY_SHARE * slope**2:
            return 0, 0, 0
        level = mean - slope * np.average(self._times - 0.5, weights=self._weights)
        if has_log_link or in_proportion > PROPORTIONAL_GAIN * by_adding:
            return (gain, 0, slope / level) if level > 0 else (0, 0, 0)
        return gain, slope * unit, 0
