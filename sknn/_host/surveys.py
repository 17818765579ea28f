"""Column statistics in one pass over the data, with no copy of it."""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from sknn._compiler.jit import Kernel, inline, kernel
from sknn._compiler.memory import address, round_up, stride_for
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.pointers import (
    Doubles,
    Ints,
    Longs,
    Reals,
    Struct,
    address_of,
    pointer_to,
    prefetch,
    struct,
)
from sknn._compiler.simd.vectors import (
    broadcast,
    lanes,
    load,
    load_doubles,
    store,
    traced,
)
from sknn._formulas import columns
from sknn._formulas.columns import EMPTY, Profile

_observe, _describe = traced(columns.observe), traced(columns.describe)
_observe_if_weighted = traced(columns.observe_if_weighted)
N_SUMS = len(columns.Tally._fields)
# Sums stay in registers for this many rows, which stay in cache for the next columns.
RUN_ROWS = 32
# That is more streams than the processor prefetches by itself.
COLUMNS_AHEAD = 32
_WIDEST_VECTOR = 8
# Values in one call of a kernel, so that Ctrl-C gets through.
_CHUNK = 2**24


@struct
class Survey(Struct):
    """Data to take column statistics of, and the table that receives them."""

    table: Doubles
    table_stride: int
    n_columns: int
    total_weight: float
    weights: Doubles
    first_row: int
    stop_row: int
    values: int
    row_stride: int
    column_stride: int
    indptr: Longs
    indices: Ints
    stored: Reals
    added_weight: float
    """The weight of all the rows of a sparse matrix."""


@inline
def _load_sums(t: Doubles, n: int) -> Any:
    return (
        load(t), load(t + n), load(t + 2 * n),
        load(t + 3 * n), load(t + 4 * n), load(t + 5 * n),
        load(t + 6 * n), load(t + 7 * n), load(t + 8 * n),
    )  # fmt: skip


@Kernel
def tally_dense(dtype: str) -> Callable:
    """Add rows to the table's tallies, given the dtype of X."""
    number_type = numba.from_dtype(np.dtype(dtype))

    def tally(survey: Survey) -> None:
        values, n = pointer_to(number_type, survey.values), survey.table_stride
        across, weighted = survey.column_stride, address_of(survey.weights)
        for first in range(survey.first_row, survey.stop_row, RUN_ROWS):
            for j in range(0, survey.n_columns, lanes(survey.table)):
                t = survey.table + j
                sums = _load_sums(t, n)
                for i in range(first, smaller(first + RUN_ROWS, survey.stop_row)):
                    weight = survey.weights[i] if weighted else 1.0
                    if weight > 0:
                        place = values + (i * survey.row_stride + j * across)
                        prefetch(place + COLUMNS_AHEAD * across)
                        value = load_doubles(place, across, survey.n_columns - j, t)
                        sums = _observe(value, weight, *sums)
                for row in range(N_SUMS):
                    store(t + row * n, sums[row])

    return tally


@kernel
def tally_sparse(survey: Survey) -> None:
    """Add stored values to the tallies, and their weights to the row after those."""
    n, weighted = survey.table_stride, address_of(survey.weights)
    for i in range(survey.first_row, survey.stop_row):
        weight = survey.weights[i] if weighted else 1.0
        if weight > 0:
            for entry in range(survey.indptr[i], survey.indptr[i + 1]):
                t = survey.table + survey.indices[entry]
                sums = _observe(
                    np.float64(survey.stored[entry]), weight,
                    t[0], t[n], t[2 * n], t[3 * n], t[4 * n],
                    t[5 * n], t[6 * n], t[7 * n], t[8 * n],
                )  # fmt: skip
                for row in range(N_SUMS):
                    t[row * n] = sums[row]
                t[N_SUMS * n] += weight


@kernel
def tally_unstored(survey: Survey) -> None:
    """Add the zeros that `tally_sparse` has not met."""
    n = survey.table_stride
    for j in range(0, survey.n_columns, lanes(survey.table)):
        t = survey.table + j
        unstored = broadcast(t, survey.added_weight) - load(t + N_SUMS * n)
        sums = _observe_if_weighted(0.0, unstored, *_load_sums(t, n))
        for row in range(N_SUMS):
            store(t + row * n, sums[row])


@kernel
def describe(survey: Survey) -> None:
    """Write each column's profile below its tally."""
    n = survey.table_stride
    for j in range(0, survey.n_columns, lanes(survey.table)):
        t = survey.table + j
        profile = _describe(survey.total_weight, *_load_sums(t, n))
        for row in range(len(profile)):
            store(t + (N_SUMS + row) * n, profile[row])


def new_table(first_row: np.ndarray) -> np.ndarray:
    """Return room for the fields of a `Tally` and then of a `Profile`, one a row."""
    width = stride_for(round_up(len(first_row), _WIDEST_VECTOR), np.dtype(float))
    table = np.zeros((N_SUMS + len(Profile._fields), width))
    table[:N_SUMS] = np.array(EMPTY)[:, np.newaxis]
    table[0, : len(first_row)] = first_row
    return table


def survey(
    table: np.ndarray, X: Any, weights: np.ndarray | None, total_weight: float
) -> None:
    """Add X to a table, and renew its profile. `total_weight` counts all rows."""
    n_rows, n_columns = X.shape
    task = Survey(address(table), table.shape[1], n_columns, total_weight)
    if weights is not None:
        task.weights = address(weights)
    is_dense = isinstance(X, np.ndarray)
    if is_dense:
        task.values, (down, across) = address(X), X.strides
        task.row_stride, task.column_stride = down // X.itemsize, across // X.itemsize
        tally = tally_dense.function("float64", X.dtype.type.__name__)
    else:
        task.indptr, task.indices = address(X.indptr), address(X.indices)
        task.stored = address(X.data)
        table[N_SUMS] = 0
        tally = tally_sparse.function(X.dtype.name)
    chunk = _CHUNK * n_rows // (X.size + 1) + 1
    for task.first_row in range(0, n_rows, chunk):
        task.stop_row = min(task.first_row + chunk, n_rows)
        tally(ctypes.addressof(task))
    if not is_dense:
        # Summed in the kernel's order, so that a full column leaves exactly 0.
        task.added_weight = n_rows if weights is None else weights.cumsum()[-1]
        tally_unstored.function("float64")(ctypes.addressof(task))
    describe.function("float64")(ctypes.addressof(task))
