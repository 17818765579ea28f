"""Stages that move rows between the caller's arrays and the buffers."""

from collections.abc import Callable

import numba
import numpy as np

from sknn._backends.cpu.kernels.common import data_row, later_row
from sknn._backends.cpu.records import Block, Head, Job, Source
from sknn._compiler.jit import Kernel, kernel
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.pointers import (
    address_of,
    pointer_to,
    prefetch,
    stack_array,
)
from sknn._compiler.simd.vectors import (
    broadcast,
    lane_sum,
    lanes,
    load,
    load_doubles,
    store,
)

# Rows that are gathered side by side. Long rows must not crowd each other out of cache.
LONG_RUN, SHORT_RUN = 128, 8
RUN_BYTES = 8 * LONG_RUN
VECTORS_AHEAD = 4


@Kernel
def gather(dtype: str) -> Callable:
    """Write `rows = (X[order] - offset) * factor`, given the dtype of X."""
    number_type = numba.from_dtype(np.dtype(dtype))

    def stage(source: Source, job: Job, block: Block) -> None:
        values = pointer_to(number_type, source.values)
        n, across, down = source.n_columns, source.column_stride, source.row_stride
        offset, factor, step = source.offset, source.factor, lanes(source.rows)
        zero = check = broadcast(source.rows, 0)
        starts, laters = (
            stack_array(job.order, RUN_BYTES),
            stack_array(job.order, RUN_BYTES),
        )
        # In Fortran order, go far down a few columns at a time, and fetch the next few.
        by_columns, stride = (down == 1) & (across > 1), source.stride
        run = LONG_RUN if by_columns | (n <= 4 * step) else SHORT_RUN
        top = 0
        while top < block.count:
            count = smaller(run, block.count - top)
            for i in range(count):
                position = block.position + top + i
                starts[i] = data_row(job, position) * down
                if by_columns:
                    laters[i] = (
                        starts[i] + (VECTORS_AHEAD * step + (i & (step - 1))) * across
                    )
                else:
                    laters[i] = later_row(job, position) * down
                    prefetch(values + (laters[i] + (n - 1) * across))
            for j in range(0, n, step):
                columns, target = (
                    values + j * across,
                    source.rows + ((block.row + top) * stride + j),
                )
                shift = load_doubles(offset + j, 1, step, target)
                scale = load_doubles(factor + j, 1, step, target)
                for i in range(count):
                    prefetch(columns + laters[i])
                    raw = load_doubles(columns + starts[i], across, n - j, target)
                    store(target, (raw - shift) * scale)
                    check = check + zero * load(target)
                    target = target + stride
            top += count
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
