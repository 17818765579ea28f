"""Shuffles and statistics, which stay on the processor whichever backend trains."""

import ctypes
from typing import Any

import numpy as np

from sknn._backends.cpu.buffers import address, stride_for
from sknn._backends.cpu.kernels import columns, shuffle
from sknn._backends.cpu.layout import round_up
from sknn._backends.cpu.records import Shuffle, Survey
from sknn._formulas.columns import EMPTY, Profile

N_SUMS = columns.N_SUMS
_WIDEST_VECTOR = 8
# Values in one call of a kernel, so that Ctrl-C gets through.
_CHUNK = 2**24


def shuffle_in_place(order: np.ndarray, stream: np.ndarray) -> None:
    """Permute contiguous int64 rows as `RandomState` would, and advance `stream`."""
    task = Shuffle(address(stream), address(order), len(order))
    shuffle.shuffle.function()(ctypes.addressof(task))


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
        tally = columns.tally_dense.function("float64", X.dtype.type.__name__)
    else:
        task.indptr, task.indices = address(X.indptr), address(X.indices)
        task.stored = address(X.data)
        table[N_SUMS] = 0
        tally = columns.tally_sparse.function(X.dtype.name)
    chunk = _CHUNK * n_rows // (X.size + 1) + 1
    for task.first_row in range(0, n_rows, chunk):
        task.stop_row = min(task.first_row + chunk, n_rows)
        tally(ctypes.addressof(task))
    if not is_dense:
        # Summed in the kernel's order, so that a full column leaves exactly 0.
        task.added_weight = n_rows if weights is None else weights.cumsum()[-1]
        columns.tally_unstored.function("float64")(ctypes.addressof(task))
    columns.describe.function("float64")(ctypes.addressof(task))
