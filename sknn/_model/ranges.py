"""The ranges that columns were scaled for, and widening those that rows keep leaving.

One bad cell must move no scale. A clock, a sorted stream or a column that was constant
at first must, or its inputs would grow without bound.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sknn._data.sparse import csr_like
from sknn._formulas.columns import Profile

# A value is outside if it is beyond all those seen, and this many spreads from their
# mean. By Chebyshev's inequality at most 5% of rows are, unless the column has changed.
REACH = 4.5
# A column is drifting once more than FEW_OUTSIDE of at least WINDOW rows lie outside.
# Its scale then follows its rows, but counts those outside as if they were at the edge,
# as they may be bad. They are believed if that happens again in a later window, or at
# once if more than MANY_OUTSIDE are.
FEW_OUTSIDE, MANY_OUTSIDE, WINDOW = 1 / 128, 1 / 8, 256
# Following takes as long as five short calls, so it may sample one call in this many.
SAMPLED_CALLS = 32
# A stream trains on no input further out than this many times the range's half-width.
TAME = 3
# A constant column takes its scale from this many rows that differ, without waiting.
WAKING_ROWS = 8
# A drifting column's scale is renewed once it is this share of a spread out of date.
STALE = 0.02
# A clock's range grows about fivefold when it is found to drift. This is far more.
LEAP = 10
_BLOCK_CELLS = 2**18


class Ranges(NamedTuple):
    """Of the columns of X, or of y, in raw units. Its arrays are never edited."""

    is_standardized: bool
    centre: np.ndarray
    spread: np.ndarray
    """The columns' scales: 0 and 1 while they are left alone."""
    low: np.ndarray
    high: np.ndarray
    """The extremes of the rows that chose the scales."""
    floor: np.ndarray
    ceiling: np.ndarray
    """Beyond these a value is outside."""
    waking: np.ndarray
    """How many more outside rows a column that was constant follows at once."""
    window_start: int = -WINDOW
    outside: np.ndarray | None = None
    """(3, columns), since row `window_start`: the count of values below the floor, of
    those above the ceiling, and the sum of their log distances from the centre."""
    drift: np.ndarray | None = None
    """(4, columns): the running count, mean and standard deviation that a drifting
    column's scale follows, and the row at which it began to. 0 for other columns."""
    followed_until: int = 0
    """The row up to which `drift` accounts for the stream."""

    @classmethod
    def of(cls, profile: Profile, scales: tuple[Any, Any] | None) -> "Ranges":
        mean, deviation, low, high = profile[:4]
        centre, spread = scales or (np.zeros_like(mean), np.ones_like(mean))
        reach, is_constant = REACH * np.maximum(deviation, spread), deviation == 0
        if scales:
            # The slack is float32's round-off.
            reach = np.where(is_constant, 1e-6 * abs(mean), reach)
        bounds = np.minimum(low, mean - reach), np.maximum(high, mean + reach)
        # Copies, or the survey's whole table would be kept alive.
        centre, spread, low, high = map(np.array, (centre, spread, low, high))
        waking = is_constant * np.int8(WAKING_ROWS)
        return cls(bool(scales), centre, spread, low, high, *bounds, waking)

    def at_row(self, n_rows: int) -> "Ranges":
        """Forget where in a stream these were, and go on from this row."""
        return self._replace(window_start=-WINDOW, outside=None, followed_until=n_rows)

    def must_follow(self, start: int, stop: int) -> bool:
        """Whether drifting columns are due to take in the rows up to `stop`."""
        last = self.followed_until
        wait = min(last / SAMPLED_CALLS, SAMPLED_CALLS * (stop - start))
        return self.drift is not None and start < stop and stop - last >= wait

    def contain(self, values: Any) -> bool:
        bounds = self.floor, self.ceiling
        if type(values) is np.ndarray and values.size <= _BLOCK_CELLS:
            return not np.count_nonzero((values < bounds[0]) | (values > bounds[1]))
        return not any(len(columns) for columns, _ in _beyond(values, None, *bounds))

    def mostly_miss(self, values: Any, weights: np.ndarray | None) -> bool:
        """Whether, in some column, most rows lie beyond all that was seen."""
        counts = np.zeros(len(self.low))
        # Round-off must not count, as when a column is passed again in float32.
        slack = 1e-6 * np.maximum(abs(self.low), abs(self.high))
        slack = np.minimum(slack, np.where(self.waking, np.inf, 0.01 * self.spread))
        for columns, _ in _beyond(values, weights, self.low - slack, self.high + slack):
            counts += np.bincount(columns, minlength=len(counts))
        n_rows = values.shape[0] if weights is None else np.count_nonzero(weights)
        # A handful of rows could all be bad, or just past the edge by chance.
        return bool(counts.max() > max(n_rows / 2, WAKING_ROWS))

    def tamed(self, values: Any) -> Any:
        """Return an array or a CSR matrix with its wildest values pulled in.

        One input thousands of spreads out would wreck SGD's weights or Adam's moments.
        """
        margin = (TAME - 1) / 2 * (self.ceiling - self.floor)
        low, high = self.floor - margin, self.ceiling + margin
        # Until a waking column has a range, its scale covers each value that it meets.
        low, high = np.where(self.waking, [[-np.inf], [np.inf]], [low, high])
        if not any(len(columns) for columns, _ in _beyond(values, None, low, high)):
            return values
        if isinstance(values, np.ndarray):
            return values.clip(low, high)
        # Zeros that are not stored stay as they are.
        columns = values.indices
        return csr_like(values, values.data.clip(low[columns], high[columns]))

    def including(self, values: Any, weights: Any, start: int, stop: int) -> "Ranges":
        """Take in the rows from `start` to `stop`, and widen what they keep leaving."""
        ranges = self
        if not self.contain(values):
            ranges = self._counting(values, weights, start, stop)
        if ranges.drift is not self.drift:
            ranges = ranges._replace(followed_until=start)
        elif not ranges.must_follow(start, stop):
            return ranges
        # These rows stand for those that were skipped.
        gain = (stop - ranges.followed_until) / (stop - start)
        return ranges._following(values, weights, gain)._replace(followed_until=stop)

    def _counting(self, values: Any, weights: Any, start: int, stop: int) -> "Ranges":
        width = len(self.centre)
        found, total = np.zeros((3, width)), np.zeros(width)
        for columns, cells in _beyond(values, weights, self.floor, self.ceiling):
            is_above = cells > self.ceiling[columns]
            origins = np.where(self.waking, self.low, self.centre)[columns]
            distances = abs(cells - origins)
            for row, terms in enumerate((~is_above, is_above, np.log(distances))):
                found[row] += np.bincount(columns, terms, width)
            total += np.bincount(columns, distances, width)
        if not total.any():
            return self
        ranges, wakes = self, (total > 0) & (self.waking > 0)
        if wakes.any():
            ranges = self._woken(wakes, found[0] + found[1], total)
            found *= ~wakes
        window_start, earlier = start, np.zeros_like(found)
        if self.outside is not None and start - self.window_start < WINDOW:
            window_start, earlier = self.window_start, self.outside
        found += earlier
        shares = (found[0] + found[1]) / max(stop - window_start, WINDOW)
        # Rows that are left alone get scikit-learn's numbers for as long as possible.
        drifts = shares > (FEW_OUTSIDE if self.is_standardized else MANY_OUTSIDE)
        if drifts.any():
            drift = np.zeros((4, width)) if self.drift is None else self.drift
            recurs = drifts & (drift[0] > 0) & (drift[3] < window_start)
            fresh = np.broadcast_arrays(max(start, 1), self.centre, self.spread, start)
            drift = np.where(drifts & (drift[0] == 0), fresh, drift)
            ranges = ranges._replace(drift=drift)
            if (is_real := recurs | (shares > MANY_OUTSIDE)).any():
                # Unlike their mean distance, this is hardly moved by one bad cell.
                distance = np.exp(found[2] / np.maximum(found[0] + found[1], 1))
                clipped_share = is_real * (earlier[0] + earlier[1]) / max(start, 1)
                drift[2] = np.hypot(drift[2], np.sqrt(clipped_share) * distance)
                ranges, found = ranges._reaching(is_real, distance), found * ~is_real
        return ranges._replace(window_start=window_start, outside=found)

    def _woken(self, wakes: np.ndarray, counts: Any, total_distance: Any) -> "Ranges":
        """Scale columns that were constant by how far they have left their value."""
        known = np.where(self.waking < WAKING_ROWS, self.spread, 0)
        distance = total_distance / np.maximum(counts, 1)
        spread = np.where(wakes, np.maximum(known, distance), self.spread)
        centre = np.where(wakes, self.low, self.centre)
        waking = np.maximum(self.waking - counts * wakes, 0).astype(np.int8)
        ranges = self._replace(waking=waking)
        if (spread != self.spread).any() or (centre != self.centre).any():
            ranges = ranges._replace(is_standardized=True, centre=centre, spread=spread)
        return ranges._reaching(wakes & (waking == 0), spread)

    def _following(self, values: Any, weights: Any, gain: float) -> "Ranges":
        assert self.drift is not None
        drift = self.drift.copy()
        columns = np.flatnonzero(drift[0])
        unit, step = self.spread[columns], _BLOCK_CELLS // len(columns) + 1
        for start in range(0, values.shape[0], step):
            block = values[start : start + step][:, columns]
            block = block if isinstance(block, np.ndarray) else block.toarray()
            block = (
                block if weights is None else block[weights[start : start + step] > 0]
            )
            count, mean, deviation = drift[:3, columns]
            # Clipped, a bad cell counts no more than a row at the edge.
            steps = (
                block.clip(self.floor[columns], self.ceiling[columns]) - mean
            ) / unit
            total = count + gain * len(block)
            shift = gain * steps.sum(axis=0) / total
            squares = count * (deviation / unit) ** 2 + gain * (steps * steps).sum(
                axis=0
            )
            deviation = unit * np.sqrt(squares / total - shift * shift)
            drift[:3, columns] = total, mean + unit * shift, deviation
        drifts, mean, deviation = drift[0] > 0, drift[1], drift[2]
        lag = np.maximum(abs(mean - self.centre), deviation - self.spread)
        if not (drifts & (lag > STALE * self.spread)).any():
            return self._replace(drift=drift)
        centre = np.where(drifts, mean, self.centre)
        spread = np.maximum(self.spread, deviation)
        return self._replace(
            is_standardized=True, centre=centre, spread=spread, drift=drift
        )._reaching(drifts, spread)

    def _reaching(self, columns: np.ndarray, distance: np.ndarray) -> "Ranges":
        """Stretch some columns' ranges for values at `distance` from the centre."""

        def stretch(bound: np.ndarray, times: float) -> np.ndarray:
            further = np.maximum if times > 0 else np.minimum
            return np.where(
                columns, further(bound, self.centre + times * distance), bound
            )

        return self._replace(
            low=stretch(self.low, -1),
            high=stretch(self.high, 1),
            floor=stretch(self.floor, -REACH),
            ceiling=stretch(self.ceiling, REACH),
        )

    def has_leapt(self, old: "Ranges") -> bool:
        """Whether some column's rows have proved to lie far outside of `old`."""
        if self.drift is None or self.floor is old.floor:
            return False
        growth = (self.ceiling - self.floor) - LEAP * (old.ceiling - old.floor)
        return bool((growth[old.waking == 0] > 0).any())


def _beyond(
    values: Any, weights: np.ndarray | None, low: np.ndarray, high: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the columns and the values of cells beyond bounds, in rows with weight."""
    if not isinstance(values, np.ndarray):
        columns, cells = values.indices, values.data
        is_beyond = (cells < low[columns]) | (cells > high[columns])
        counts = np.ones(len(cells), bool)
        if weights is not None:
            counts = np.repeat(weights > 0, np.diff(values.indptr))
        yield columns[is_beyond & counts], cells[is_beyond & counts]
        n_rows = values.shape[0] if weights is None else np.count_nonzero(weights)
        unstored = n_rows - np.bincount(columns[counts], minlength=len(low))
        columns = np.repeat(np.arange(len(low)), unstored * ((low > 0) | (high < 0)))
        yield columns, np.zeros(len(columns))
        return
    step = _BLOCK_CELLS // values.shape[1] + 1
    for start in range(0, len(values), step):
        block = values[start : start + step]
        is_beyond = (block < low) | (block > high)
        if weights is not None:
            is_beyond &= weights[start : start + step, np.newaxis] > 0
        places = np.flatnonzero(is_beyond)
        rows, columns = np.divmod(places, values.shape[1])
        yield columns, block[rows, columns]
