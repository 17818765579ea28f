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
_EMPTY_SUMS = np.array(EMPTY)[:, np.newaxis]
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

    def tally(task: Survey) -> None:
        values, n = pointer_to(number_type, task.values), task.table_stride
        across, weighted = task.column_stride, address_of(task.weights)
        for first in range(task.first_row, task.stop_row, RUN_ROWS):
            for j in range(0, task.n_columns, lanes(task.table)):
                t = task.table + j
                sums = _load_sums(t, n)
                for i in range(first, smaller(first + RUN_ROWS, task.stop_row)):
                    weight = task.weights[i] if weighted else 1.0
                    if weight > 0:
                        place = values + (i * task.row_stride + j * across)
                        prefetch(place + COLUMNS_AHEAD * across)
                        value = load_doubles(place, across, task.n_columns - j, t)
                        sums = _observe(value, weight, *sums)
                for row in range(N_SUMS):
                    store(t + row * n, sums[row])

    return tally


@kernel
def tally_sparse(task: Survey) -> None:
    """Add stored values to the tallies, and their weights to the row after those."""
    n, weighted = task.table_stride, address_of(task.weights)
    for i in range(task.first_row, task.stop_row):
        weight = task.weights[i] if weighted else 1.0
        if weight > 0:
            for entry in range(task.indptr[i], task.indptr[i + 1]):
                t = task.table + task.indices[entry]
                sums = _observe(
                    np.float64(task.stored[entry]), weight,
                    t[0], t[n], t[2 * n], t[3 * n], t[4 * n],
                    t[5 * n], t[6 * n], t[7 * n], t[8 * n],
                )  # fmt: skip
                for row in range(N_SUMS):
                    t[row * n] = sums[row]
                t[N_SUMS * n] += weight


@kernel
def tally_unstored(task: Survey) -> None:
    """Add the zeros that `tally_sparse` has not met."""
    n = task.table_stride
    for j in range(0, task.n_columns, lanes(task.table)):
        t = task.table + j
        unstored = broadcast(t, task.total_weight) - load(t + N_SUMS * n)
        sums = _observe_if_weighted(0.0, unstored, *_load_sums(t, n))
        for row in range(N_SUMS):
            store(t + row * n, sums[row])


@kernel
def describe(task: Survey) -> None:
    """Write each column's profile below its tally."""
    n = task.table_stride
    for j in range(0, task.n_columns, lanes(task.table)):
        t = task.table + j
        profile = _describe(task.total_weight, *_load_sums(t, n))
        for row in range(len(profile)):
            store(t + (N_SUMS + row) * n, profile[row])


def survey(X: Any, weights: np.ndarray | None) -> Profile:
    """Describe each column of an array or a CSR matrix. Some row must have weight."""
    n_rows, n_columns = X.shape
    # The table has a row for each field of a `Tally`, and then of a `Profile`.
    width = stride_for(round_up(n_columns, _WIDEST_VECTOR), np.dtype(float))
    table = np.zeros((N_SUMS + len(Profile._fields), width))
    table[:N_SUMS] = _EMPTY_SUMS
    first = 0 if weights is None else int(weights.argmax())
    if isinstance(X, np.ndarray):
        table[0, :n_columns] = X[first]
    else:
        stored = slice(X.indptr[first], X.indptr[first + 1])
        table[0, X.indices[stored]] = X.data[stored]
    # Summed in the kernels' order, so that a full sparse column leaves exactly 0.
    total_weight = n_rows if weights is None else weights.cumsum()[-1]
    task = Survey(address(table), width, n_columns, total_weight)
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
        tally = tally_sparse.function(X.dtype.name)
    chunk = _CHUNK * n_rows // (X.size + 1) + 1
    for task.first_row in range(0, n_rows, chunk):
        task.stop_row = min(task.first_row + chunk, n_rows)
        tally(ctypes.addressof(task))
    if not is_dense:
        tally_unstored.function("float64")(ctypes.addressof(task))
    describe.function("float64")(ctypes.addressof(task))
    return Profile(*table[N_SUMS:, :n_columns])
