"""Stages that move rows between the caller's arrays and the buffers."""

from collections.abc import Callable

import numba
import numpy as np

from sknn._backends.cpu.jit import Kernel, kernel
from sknn._backends.cpu.kernels.common import data_row, later_row
from sknn._backends.cpu.records import Block, Head, Job, Source
from sknn._backends.cpu.simd.integers import smaller
from sknn._backends.cpu.simd.pointers import address_of, pointer_to, prefetch
from sknn._backends.cpu.simd.vectors import (
    broadcast,
    lane_sum,
    lanes,
    load,
    load_doubles,
    store,
)

STRIPS_AHEAD = 4


@Kernel
def gather(dtype: str) -> Callable:
    """Write `rows = (X[order] - offset) * factor`, given the dtype of X."""
    number_type = numba.from_dtype(np.dtype(dtype))

    def stage(source: Source, job: Job, block: Block) -> None:
        values = pointer_to(number_type, source.values)
        n, across, down = source.n_columns, source.column_stride, source.row_stride
        offset, factor, step = source.offset, source.factor, lanes(source.rows)
        zero = check = broadcast(source.rows, 0)
        stride, start = source.stride, block.position
        # In Fortran order, go down a few columns at a time, and fetch the next few.
        by_columns = (down == 1) & (across > 1)
        strip = step if by_columns else n
        for left in range(0, n, strip):
            target, right = source.rows + block.row * stride, smaller(left + strip, n)
            for position in range(start, start + block.count):
                row = values + data_row(job, position) * down
                if by_columns:
                    later = (
                        row + (STRIPS_AHEAD * step + (position & (step - 1))) * across
                    )
                else:
                    later = values + later_row(job, position) * down
                    prefetch(later + (n - 1) * across)
                for j in range(left, right, step):
                    prefetch(later + j * across)
                    raw = load_doubles(row + j * across, across, n - j, target)
                    centred = raw - load_doubles(offset + j, 1, step, target)
                    store(
                        target + j, centred * load_doubles(factor + j, 1, step, target)
                    )
                    check = check + zero * load(target + j)
                target = target + stride
        if lane_sum(check) != 0:
            source.non_finite = 1

    return stage


@kernel
def gather_targets(head: Head, job: Job, block: Block) -> None:
    """Write `targets` and `weights`. Lanes that are no row's output get weight 0."""
    n, stride, weighted = head.n_outputs, head.stride, address_of(job.sample_weights)
    targets, weights = (
        head.targets + block.row * stride,
        head.weights + block.row * stride,
    )
    size = block.count * stride
    store(weights + ((size - 1) & -lanes(weights)), broadcast(weights, 0))
    all_targets, start = head.all_targets, block.position
    for i in range(block.count):
        row = data_row(job, start + i)
        prefetch(all_targets + later_row(job, start + i) * n)
        weight = job.sample_weights[row] if weighted else 1.0
        targets[i * stride], weights[i * stride] = all_targets[row * n], weight
        for j in range(1, n):
            targets[i * stride + j] = all_targets[row * n + j]
            weights[i * stride + j] = weight


@kernel
def emit(head: Head, job: Job, block: Block) -> None:
    """Copy `outputs` to `results`, without their padding."""
    n, stride = head.n_outputs, head.stride
    outputs, results = (
        head.outputs + block.row * stride,
        head.results + block.position * n,
    )
    n_rows = block.count
    if n == stride:
        n_rows, n = 1, n * n_rows
    for i in range(n_rows):
        for j in range(n):
            results[i * n + j] = outputs[i * stride + j]
