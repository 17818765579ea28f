"""Elementwise stages on a layer's outputs."""

from collections.abc import Callable

from sknn._backends.cpu.kernels.dense import STORED, times_slope
from sknn._backends.cpu.records import Block, Job, Layer
from sknn._compiler.jit import Kernel
from sknn._compiler.simd.pointers import address_of
from sknn._compiler.simd.vectors import (
    INTERLEAVE,
    broadcast,
    lane_numbers,
    lanes,
    load,
    load_many,
    store,
    traced,
)
from sknn._formulas import dropout
from sknn._formulas.activations import LINKS

_row_key = traced(dropout.row_key)
_mask = traced(lambda key, first, lane, rate: dropout.mask(key, first + lane, rate))


@Kernel
def activate(name: str, keeps_slopes: bool) -> Callable:
    """Apply an activation or a link to `outputs`, and perhaps write `slopes`.

    The block is taken as one run, padding and all, which may spill into the rows up
    to the next multiple of the job's `row_quantum`.
    """
    formula = traced(LINKS[name])

    def stage(layer: Layer, job: Job, block: Block) -> None:
        stride = layer.stride
        outputs, slopes = (
            layer.outputs + block.row * stride,
            layer.slopes + block.row * stride,
        )
        for j in range(0, block.count * stride, INTERLEAVE * lanes(outputs)):
            value, slope = formula(load_many(outputs + j))
            store(outputs + j, value)
            if keeps_slopes:
                store(slopes + j, slope)
        if address_of(layer.deltas):
            # The run went over the 1 that training keeps before each next row.
            for i in range(1, ((block.count + INTERLEAVE - 1) & -INTERLEAVE) + 1):
                outputs[i * stride - 1] = 1

    return stage


@Kernel
def drop(activation: str) -> Callable:
    """Multiply `outputs` by the dropout mask, and write `slopes` with it too."""
    chain, is_stored = traced(times_slope(activation)), activation == STORED

    def stage(layer: Layer, job: Job, block: Block) -> None:
        rate, lane = broadcast(layer.outputs, job.dropout), lane_numbers(layer.outputs)
        for i in range(block.count):
            row = block.position + i - job.batch_start
            key = _row_key(job.dropout_seed, job.step, layer.index, row)
            first = (block.row + i) * layer.stride
            outputs, slopes = layer.outputs + first, layer.slopes + first
            for j in range(0, layer.width, lanes(outputs)):
                mask, value = _mask(key, j, lane, rate), load(outputs + j)
                store(slopes + j, chain(mask, load(slopes + j) if is_stored else value))
                store(outputs + j, value * mask)

    return stage
