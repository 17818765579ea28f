"""A regressor's targets: wild values, the trend, the scale and the natural limits."""

from typing import NamedTuple

import numpy as np

from sknn._model.heads import Head
from sknn._tabular.outputs.trends import Trend, find_trend
from sknn._tabular.reading import Table
from sknn._tabular.rows import Rows

# Only a few distinct values, in a few rows, can be wild. More are part of the target.
MOST_WILD_VALUES, MOST_WILD_SHARE = 3, 0.005
# The tail's heaviness is measured on this many values, and on no fewer than the second.
# More would reach into the bulk, and make a skewed but bounded target look heavy.
TAIL_ROWS, FEWEST_TAIL_ROWS = 20, 10
# A Pareto tail, however heavy, leaves a gap of this many usual ones once in e**10.
# With the usual gap itself estimated, that is once in 2,000 targets.
WILD_GAP = 10.0
# A wild value is at least this many times as far from the median as any other.
WILD_RATIO = 3.0
# An extreme that this share of the rows holds, and this many, is a limit of the target.
LIMIT_SHARE, LIMIT_ROWS = 0.02, 5
# A mean that is off by more than this factor rests on one or two extreme rows.
MOST_STRETCH = 1.5


class Targets(NamedTuple):
    """Networks learn `(level - offset) / unit`. A level is y without its trend."""

    offset: np.ndarray
    unit: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The range of the levels in fit."""
    floor: np.ndarray
    ceiling: np.ndarray
    """What y cannot pass, or infinities."""
    trend: Trend | None
    quantiles: tuple[float, ...]
    """The level of each output, if there are several outputs for one target."""

    def network_table(self, table: Table) -> Table:
        return self.trend.hold_time(table) if self.trend else table

    def predictions(self, outputs: np.ndarray, table: Table) -> np.ndarray:
        """Turn an ensemble's outputs into targets in the user's units."""
        levels = self._clipped(outputs)
        if not self.trend:
            return levels
        factor, added = self.trend.terms(table)
        return np.maximum(levels * factor + added, self.floor)

    def unbiased(self, outputs: np.ndarray, held_out: Rows) -> "Targets":
        """Stretch the levels above their lowest, so that held-out means are right.

        Early stopping suits the bulk of a heavy tail, and leaves its mean too low.
        """
        table, y, weights = held_out
        wanted, found = (
            np.average((levels - self.low) / self.unit, axis=0, weights=weights)
            for levels in (_levels(y, table, self.trend), self._clipped(outputs))
        )
        stretch = np.divide(wanted, found, out=np.ones_like(found), where=found > 0)
        stretch = stretch.clip(1 / MOST_STRETCH, MOST_STRETCH)
        offset = self.offset + (self.offset - self.low) * (stretch - 1)
        return self._replace(offset=offset, unit=self.unit * stretch)

    def _clipped(self, outputs: np.ndarray) -> np.ndarray:
        return np.minimum(
            np.maximum(outputs * self.unit + self.offset, self.low), self.high
        )

    def central(self, outputs: np.ndarray) -> np.ndarray:
        """Keep one output for each target: of quantiles, that nearest the median."""
        if not self.quantiles:
            return outputs
        return outputs[..., [abs(np.subtract(self.quantiles, 0.5)).argmin()]]

    def scaled(self, y: np.ndarray, table: Table) -> np.ndarray:
        """Turn targets into what the networks learn."""
        return (_levels(y, table, self.trend) - self.offset) / self.unit

    def units(self, table: Table) -> np.ndarray:
        """Return what a scaled error of 1 is in the user's units."""
        return self.unit * self.trend.terms(table)[0] if self.trend else self.unit


def _levels(y: np.ndarray, table: Table, trend: Trend | None) -> np.ndarray:
    if not trend:
        return y
    factor, added = trend.terms(table)
    return (y - added) / factor


def learn_targets(data: Rows, time_columns: list[int], head: Head) -> Targets:
    """All the rows of `data` have weight."""
    has_log_link = head.link == "exp"
    trend = find_trend(data, time_columns, has_log_link)
    levels = _levels(data.y, data.table, trend)
    low, high = levels.min(axis=0), levels.max(axis=0)
    # Working within the range keeps squares from overflowing or vanishing.
    span = np.where(high > low, high - low, 1)
    places = (levels - low) / span
    mean = np.average(places, axis=0, weights=data.weights)
    variance = np.average((places - mean) ** 2, axis=0, weights=data.weights)
    offset, unit = low + span * mean, span * np.sqrt(np.where(variance, variance, 1))
    if has_log_link:
        offset, unit = np.zeros_like(offset), np.where(offset > 0, offset, 1)
    floor = np.where(data.y.min(axis=0) >= 0, 0, -np.inf)
    ceiling = np.full_like(floor, np.inf)
    if not trend:
        floor = np.where(is_limit(levels, low), low, floor)
        ceiling = np.where(is_limit(levels, high), high, ceiling)
    return Targets(offset, unit, low, high, floor, ceiling, trend, head.quantiles)


def is_limit(y: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    """Tell whether values pile up at an extreme, as at 0 or at a cap."""
    return np.sum(y == extreme, axis=0) >= max(LIMIT_SHARE * len(y), LIMIT_ROWS)


def find_wild(y: np.ndarray) -> np.ndarray:
    """Mark the few values of one target that even its own tail cannot account for.

    In a Pareto tail, k times the gap in logarithms below the k-th largest value has the
    same exponential distribution for every k (Rényi). So the gaps further in say how
    large the outer ones may be, and a heavy tail keeps its extremes.
    """
    distances = abs(y - np.median(y))
    ordered = np.sort(distances[distances > 0])[::-1]
    # The gap below a value that repeats is at its last row.
    ends = np.flatnonzero(ordered[:-1] > ordered[1:])[:MOST_WILD_VALUES] + 1
    for n_wild in ends[ends <= max(MOST_WILD_SHARE * len(y), 1)][::-1]:
        tail = np.log(ordered[n_wild : n_wild + min(TAIL_ROWS, len(y) // 4)])
        if len(tail) < FEWEST_TAIL_ROWS:
            continue
        usual_gap = np.mean(tail[:-1] - tail[-1])
        n_values = len(np.unique(ordered[:n_wild]))
        gap = np.log(ordered[n_wild - 1]) - tail[0]
        if gap > max(WILD_GAP * usual_gap / n_values, np.log(WILD_RATIO)):
            return distances > ordered[n_wild]
    return np.zeros(len(y), bool)
