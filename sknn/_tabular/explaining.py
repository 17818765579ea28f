"""Gradients, contributions and importances of a tabular model, for the user's columns.

A row is explained as a *point*: its encoding, and last its time if the targets have a
trend. Each coordinate of a point is credited to one column.

The arithmetic before and after the networks is not described a second time to get its
slopes. Given `x + ih` it returns `f(x) + ih f'(x)`, which is called the complex step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sknn._explaining import paths
from sknn._explaining.importances import as_shares, sample_rows
from sknn._explaining.links import Pair
from sknn._explaining.methods import ExplainingMixin, as_row, check_one_row
from sknn._tabular.ensemble.slopes import EnsembleSlopes, inputs_read
from sknn._tabular.model import Predictor, in_blocks
from sknn._tabular.outputs.classes import Classes
from sknn._tabular.reading import Reader, Table
from sknn._tabular.rows import Rows, sample
from sknn._tabular.threads import count_threads, make_workers

# An imaginary step takes no difference, so it can be far below the rounding. The first
# is for outputs of unit size and for seconds, and the second for columns in any units.
STEP, RAW_STEP = 1e-20, 1e-200
# The importances look at this many rows times outputs, but at no fewer rows than this.
PROBES, FEWEST_PROBED_ROWS = 256, 32
# Each of those rows is compared with this many of the others.
N_PARTNERS = 4
# This many rows tell the share of each level to within about 1%.
MEAN_ROWS = 2048


class Reference(NamedTuple):
    """What `fit` leaves for contributions. It holds no training row."""

    point: np.ndarray
    """The training mean."""
    spread: np.ndarray
    """The standard deviation of each output's predictions."""


class Explainer:
    """Any thread may use it."""

    def __init__(
        self, reader: Reader, predictor: Predictor, reference: Reference | None = None
    ) -> None:
        self._reader, self._predictor, self.reference = reader, predictor, reference
        self._ensemble: Any = predictor.ensemble
        self._trend: Any = getattr(predictor.outputs, "trend", None)
        self._idle: list[EnsembleSlopes] = []

    @cached_property
    def _coordinates(self) -> np.ndarray:
        """Those of a point that are read, once for each stack that reads them."""
        read = inputs_read(self._ensemble)
        return np.append(read, -1) if self._trend else read

    @cached_property
    def _adder(self) -> sparse.csr_array:
        """Sums `_coordinates` by the user's columns."""
        reader, owners = self._reader, self._ensemble.encoding.owners()
        owners = np.append(owners, self._trend.column) if self._trend else owners
        sources = np.array(
            [s.column for s in reader.number_sources + reader.code_sources]
        )
        columns = sources[owners[self._coordinates]]
        entries = np.ones(len(columns)), (columns, np.arange(len(columns)))
        return sparse.csr_array(entries, shape=(reader.n_columns, len(columns)))

    def _by_column(self, jacobians: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Return (rows, outputs, columns): what the moves do, to first order."""
        parts = (jacobians * moves[:, np.newaxis]).reshape(-1, moves.shape[1])
        return (self._adder @ parts.T).T.reshape(*jacobians.shape[:2], -1)

    def _points(self, table: Table) -> np.ndarray:
        seen = self._predictor.outputs.network_table(table)
        inputs, trend = self._ensemble.encoding.encode(seen), self._trend
        if not trend:
            return inputs
        # A trend takes a missing time to be the middle of those in fit.
        times, middle = table.numbers[:, trend.column], (trend.start + trend.end) / 2
        return np.column_stack([inputs, np.where(np.isnan(times), middle, times)])

    def _finished(self, outputs: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Turn the ensemble's outputs into predictions. A trend reads the times."""
        shape = len(times), self._trend.column + 1 if self._trend else 1
        numbers = np.broadcast_to(times[:, np.newaxis], shape)
        return self._predictor.outputs.predictions(outputs, Table(numbers, numbers))

    @contextmanager
    def _slopes(self) -> Iterator[EnsembleSlopes]:
        try:
            slopes = self._idle.pop()
        except IndexError:
            slopes = EnsembleSlopes(self._ensemble)
        yield slopes
        self._idle.append(slopes)

    def _values_and_jacobians(self, coordinates: np.ndarray) -> Pair:
        with self._slopes() as slopes:
            outputs, inner = slopes(coordinates[:, : -1 if self._trend else None])
        times, units = coordinates[:, -1], np.eye(outputs.shape[1])
        moved = [self._finished(outputs + STEP * 1j * unit, times) for unit in units]
        jacobians = np.stack(moved, axis=2).imag / STEP @ inner
        if self._trend:
            later = self._finished(outputs, times + STEP * 1j)
            jacobians = np.dstack([jacobians, later.imag / STEP])
        return moved[0].real, jacobians

    def gradients(self, table: Table) -> np.ndarray:
        numbers, codes = table
        # At the edge of a bin, where training values often lie, both sides count.
        both = np.concatenate([numbers + RAW_STEP * 1j, numbers - RAW_STEP * 1j])
        points = self._points(Table(both, np.concatenate([codes, codes])))
        above, below = points[:, self._coordinates].reshape(2, len(numbers), -1)
        _, jacobians = self._values_and_jacobians(above.real)
        gradients = self._by_column(jacobians, (above - below).imag / (2 * RAW_STEP))
        columns, places = self._number_columns
        is_number = np.tile(self._is_ignored, (len(numbers), 1))
        is_number[:, columns] = ~np.isnan(numbers[:, places])
        return np.where(is_number[:, np.newaxis], gradients, np.nan)

    @cached_property
    def _number_columns(self) -> np.ndarray:
        """The user's columns that hold numbers, above their places in a table."""
        sources = enumerate(self._reader.number_sources)
        pairs = [(column, at) for at, (column, role) in sources if role == "number"]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    @cached_property
    def _is_ignored(self) -> np.ndarray:
        """Columns that were constant or empty. Their slope is 0, whatever they hold."""
        return np.array(
            [entry["read_as"] == "ignored" for entry in self._reader.report]
        )

    def contributions(
        self, table: Table, baseline: Table | None, n_threads: int | None
    ) -> np.ndarray:
        assert self.reference is not None
        point, spread = self.reference
        point = point if baseline is None else self._points(baseline)[0]
        outputs = self._ensemble.predict_inputs(point[np.newaxis])
        at_start, start = self._finished(outputs, point[-1:]), point[self._coordinates]
        results = np.empty(
            (len(table.numbers), len(spread), self._reader.n_columns + 1)
        )

        def fill(rows: slice) -> None:
            block = table.take(rows)
            steps = self._points(block)[:, self._coordinates] - start
            means = paths.mean_jacobians(
                self._values_and_jacobians, start, steps, spread
            )
            results[rows, :, :-1] = self._by_column(means, steps)
            paths.complete(results[rows], at_start, self._predictor.predict(block))

        blocks = paths.blocks(*results.shape[:2], len(start), self._reader.n_columns)
        make_workers(count_threads(n_threads) if blocks[1:] else 1).map(fill, blocks)
        return results

    def _mean_point(self, data: Rows) -> np.ndarray:
        """Encode the mean of each number, and average the encodings of the levels."""
        table, _, weights = data
        means = [_mean(values, weights) for values in table.numbers.T]
        rows = sample(np.flatnonzero(weights), MEAN_ROWS if table.codes.size else 1)
        points = self._points(Table(np.tile(means, (len(rows), 1)), table.codes[rows]))
        # Taking off the first leaves the numbers' own coordinates exact.
        return points[0] + np.average(points - points[0], axis=0, weights=weights[rows])

    def summarize(self, data: Rows) -> tuple[Reference, np.ndarray]:
        """Return what to keep of the training rows, and the columns' importances."""
        table, y, weights = data
        outputs = self._predictor.outputs
        n_outputs = len(
            outputs.labels if isinstance(outputs, Classes) else outputs.unit
        )
        n_rows = max(min(PROBES // n_outputs, len(y) // 2), FEWEST_PROBED_ROWS)
        rows = table.take(sample_rows(len(y), weights, n_rows))
        coordinates = self._points(rows)[:, self._coordinates]
        values, jacobians = self._values_and_jacobians(coordinates)
        if isinstance(outputs, Classes):
            # In log-odds every row has a say, and not only the few near a boundary.
            jacobians /= np.maximum(values, 1e-30)[..., np.newaxis]
            jacobians -= jacobians.mean(axis=1, keepdims=True)
            units = np.ones(1)
        else:
            jacobians /= (units := outputs.unit)[:, np.newaxis]
        squares = np.zeros(self._reader.n_columns)
        for shift in range(1, 1 + N_PARTNERS):
            moves = np.roll(coordinates, shift, axis=0) - coordinates
            squares += (self._by_column(jacobians, moves) ** 2).sum(axis=(0, 1))
        # Squares of the raw predictions could overflow.
        spread = (values / units).std(axis=0) * units
        return Reference(self._mean_point(data), spread), as_shares(np.sqrt(squares))


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted mean of those that are present, or NaN."""
    present = np.flatnonzero(~np.isnan(values) & (weights > 0))
    if not len(present):
        return np.nan
    return float(values[present] @ (weights[present] / weights[present].sum()))


def summarize(
    reader: Reader, predictor: Predictor, data: Rows
) -> tuple[Explainer, np.ndarray]:
    """Return a new model's explainer, as yet without buffers, and its importances."""
    reference, importances = Explainer(reader, predictor).summarize(data)
    return Explainer(reader, predictor, reference), importances


class ExplainingTabular(ExplainingMixin):
    """`BaseTabular` gives the method that reads X."""

    _read: Any
    n_threads: int | None

    def _jacobians(self, X: Any) -> np.ndarray:
        model, table = self._read(X)
        return in_blocks(_explainer_of(model).gradients, table, self.n_threads)

    def _contributions(self, X: Any, baseline: Any) -> np.ndarray:
        model, table = self._read(X)
        if baseline is not None:
            baseline = model.reader.read(as_row(baseline))
            check_one_row(len(baseline.numbers))
        return _explainer_of(model).contributions(table, baseline, self.n_threads)


def _explainer_of(model: Any) -> Explainer:
    if model.explainer is None:
        raise ValueError(
            "This model was stored by sknn 0.1. Fit it again to explain it."
        )
    return model.explainer
