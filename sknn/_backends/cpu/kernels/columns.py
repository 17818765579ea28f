"""Column statistics in one pass over the data, with no copy of it."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from sknn._backends.cpu.jit import Kernel, inline, kernel
from sknn._backends.cpu.records import Survey
from sknn._backends.cpu.simd.integers import smaller
from sknn._backends.cpu.simd.pointers import Doubles, address_of, pointer_to, prefetch
from sknn._backends.cpu.simd.vectors import (
    broadcast,
    lanes,
    load,
    load_doubles,
    store,
    traced,
)
from sknn._formulas import columns

_observe, _describe = traced(columns.observe), traced(columns.describe)
_observe_if_weighted = traced(columns.observe_if_weighted)
N_SUMS = len(columns.Tally._fields)
# Sums stay in registers for this many rows, which stay in cache for the next columns.
RUN_ROWS = 32
# That is more streams than the processor prefetches by itself.
COLUMNS_AHEAD = 32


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
