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
# A trend is steady if the forecasts that it gives from two points in time come true.
# Each test has that point, as a share of the time; the share of the forecast change
# that must be seen; and by how many standard errors. With two years of data, both learn
# from a whole year. The second has a short future, and only asks that it does not turn.
ORIGINS = (2 / 3, 0.5, 2.0), (5 / 6, 0.25, 0.0)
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
# Growth in proportion must cut the error of the simpler, added kind to this share.
PROPORTIONAL_ERROR = 0.9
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
        times = numbers[:, index : index + 1]
        times = np.minimum(np.maximum(times, self.start), self.end)
        parts = [numbers[:, :index], times, numbers[:, index + 1 :]]
        return Table(np.concatenate(parts, axis=1), table.codes)

    def terms(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return what each level is multiplied by, and what is then added."""
        times = table.numbers[:, self.column : self.column + 1]
        age = (times - self.start) / (self.end - self.start) - 0.5
        age = np.where(np.isnan(age), 0.0, np.clip(age, -HORIZON - 0.5, HORIZON + 0.5))
        return _factor(self.rate, age), self.slope * age


def _factor(rate: np.ndarray | float, age: np.ndarray) -> np.ndarray:
    return np.maximum(1 + rate * age, SMALLEST_FACTOR)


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


class _Evidence(NamedTuple):
    error: float
    """Of the trend's forecasts, or infinite if it is not steady."""
    gain: float
    size: float
    """The slope or the rate."""


class _Line:
    """Fits a line in time beside the other columns' effects, to tell them apart."""

    def __init__(self, times: np.ndarray, table: Table, weights: np.ndarray) -> None:
        """`times` run from 0 to 1."""
        self._ages, self._weights = times - 0.5, weights
        columns = [bins.cut(values) for values in table.numbers.T] + [
            bins.cut_levels(codes, bins.number_levels(codes)) for codes in table.codes.T
        ]
        # With too few rows for bins, these are one bin each, and do no harm.
        columns = [column for column in columns if not self._is_clock(column)]
        # The intercept and the slope are large, so that the penalty spares them.
        self._size = np.sqrt(len(columns) + 1) * 10
        line = self._size * np.column_stack([np.ones(len(times)), self._ages])
        indicators = [
            sparse.eye_array(len(column.knots) + 1, format="csr")[column.of_rows]
            for column in columns
        ]
        self._design = sparse.hstack([sparse.csr_array(line), *indicators], "csr")
        self._damping = np.sqrt(PRIOR_ROWS * len(columns))

    def _is_clock(self, column: bins.Bins) -> bool:
        explained = column.means(self._ages, np.ones(len(self._ages)))[column.of_rows]
        return bool(explained.var() > CLOCK_SHARE * self._ages.var())

    def _fit(self, y: np.ndarray, is_used: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the slope that some rows give, and the fitted values of all."""
        roots = np.sqrt(self._weights * is_used)
        design = sparse.diags_array(roots) @ self._design
        mean = np.average(y, weights=roots**2)
        coefficients = lsqr(design, roots * (y - mean), self._damping)[0]
        return self._size * coefficients[1], mean + self._design @ coefficients

    def _growth(self, y: np.ndarray, is_used: np.ndarray) -> float:
        """Return the slope as a share of the level at mid-time, if that is above 0."""
        slope, _ = self._fit(y, is_used)
        level = np.average(y - slope * self._ages, weights=self._weights * is_used)
        return slope / level if level > 0 else 0.0

    def _backtest(self, y: np.ndarray, is_proportional: bool) -> _Evidence:
        """Forecast from each origin, with the trend going on and with it stopped."""
        ages, weights = self._ages, self._weights
        is_steady, sizes, error, gain = True, [], 0.0, 0.0
        for origin, least_share, bar in ORIGINS:
            is_past, stopped = ages <= origin - 0.5, np.minimum(ages, origin - 0.5)
            rate = self._growth(y, is_past) if is_proportional else 0.0
            slope, levels = self._fit(y / _factor(rate, ages), is_past)
            staying = (levels - slope * (ages - stopped)) * _factor(rate, stopped)
            drift, change = levels * _factor(rate, ages) - staying, y - staying
            surplus = (weights * drift) @ (change - least_share * drift)
            luck = np.linalg.norm(weights * drift * (change - drift))
            is_steady &= surplus > bar * luck
            sizes.append(rate if is_proportional else slope)
            error += (weights * ~is_past) @ (change - drift) ** 2
            gain += weights @ (change**2 - (change - drift) ** 2)
        if not is_steady:
            return _Evidence(np.inf, 0, 0)
        everything = np.ones(len(y), bool)
        size = (
            self._growth(y, everything)
            if is_proportional
            else self._fit(y, everything)[0]
        )
        if min(early * size for early in sizes) <= EARLY_SHARE * size**2:
            return _Evidence(np.inf, 0, 0)
        return _Evidence(error, gain, size)

    def test(self, y: np.ndarray, has_log_link: bool) -> tuple[float, float, float]:
        """Return what a target gains from its trend, and the trend's slope and rate."""
        if not (unit := np.ptp(y)):
            return 0, 0, 0
        added = proportional = _Evidence(np.inf, 0, 0)
        if not has_log_link:
            added = self._backtest(y / unit, is_proportional=False)
        if y.min() >= 0:
            proportional = self._backtest(y / unit, is_proportional=True)
        if proportional.error < PROPORTIONAL_ERROR * added.error:
            return proportional.gain, 0, proportional.size
        return added.gain, added.size * unit, 0
