"""An output layer of one unit. Its vectors run along the inputs, wasting no lanes."""

from collections.abc import Callable
from typing import Any

from sknn._backends.cpu.kernels.common import own_parameter_rows
from sknn._backends.cpu.kernels.dense import STORED, times_slope
from sknn._backends.cpu.records import Block, Job, Layer
from sknn._compiler.jit import Kernel, inline, kernel
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.vectors import (
    add_product,
    broadcast,
    lane_sum,
    lanes,
    load,
    load_first,
    store,
    traced,
)


@kernel
def single_forward(layer: Layer, job: Job, block: Block) -> None:
    """Write `outputs = inputs @ weights + bias`."""
    inputs, weights, outputs = layer.inputs, layer.weights, layer.outputs
    stride, step, bias = layer.input_stride, lanes(inputs), layer.bias[0]
    whole = (layer.n_inputs - 1) & -step
    tail = load_first(weights + whole, layer.n_inputs - whole)
    last = block.row + block.count - 1
    # Four rows at once hide the latency of the sums. The last row may repeat.
    for i0 in range(block.row, last + 1, 4):
        i1, i2, i3 = smaller(i0 + 1, last), smaller(i0 + 2, last), smaller(i0 + 3, last)
        x0, x1 = inputs + i0 * stride, inputs + i1 * stride
        x2, x3 = inputs + i2 * stride, inputs + i3 * stride
        sum0, sum1 = load(x0 + whole) * tail, load(x1 + whole) * tail
        sum2, sum3 = load(x2 + whole) * tail, load(x3 + whole) * tail
        for j in range(0, whole, step):
            weight = load(weights + j)
            sum0, sum1 = (
                add_product(sum0, load(x0 + j), weight),
                add_product(sum1, load(x1 + j), weight),
            )
            sum2, sum3 = (
                add_product(sum2, load(x2 + j), weight),
                add_product(sum3, load(x3 + j), weight),
            )
        outputs[i0], outputs[i1] = lane_sum(sum0) + bias, lane_sum(sum1) + bias
        outputs[i2], outputs[i3] = lane_sum(sum2) + bias, lane_sum(sum3) + bias


@Kernel
def single_backward(activation: str | None, takes_gradient: bool) -> Callable:
    """Do either or both halves of the way back, in one reading of the inputs.

    With an activation, write `input_deltas = outer(deltas, weights) * slope`. If
    `takes_gradient`, add `deltas @ [1, inputs]` to the shard's gradient.
    """
    goes_on, is_stored = activation is not None, activation == STORED
    chain = traced(times_slope(activation or STORED))

    @inline
    def visit(buffers: tuple, place: int, delta: Any, weight: Any, total: Any) -> Any:
        inputs, slopes, input_deltas = buffers
        value = load(inputs + place)
        if goes_on:
            saved = load(slopes + place) if is_stored else value
            store(input_deltas + place, chain(delta * weight, saved))
        return add_product(total, delta, value)

    def stage(layer: Layer, job: Job, block: Block) -> None:
        first, stop = own_parameter_rows(layer, block)
        if first == stop:
            return
        deltas, stride, width = layer.deltas, layer.input_stride, layer.weight_width
        buffers = layer.inputs, layer.input_slopes, layer.input_deltas
        weights, bias = layer.weights, layer.gradient + block.shard * layer.slot
        sums, step = bias + layer.weight_stride, lanes(bias)
        earlier = layer.zeros if block.is_first else sums
        i, end = block.row, block.row + block.count
        if takes_gradient:
            total = broadcast(sums, 0)
            for row in range(i, end, step):
                total = total + load_first(deltas + row, end - row)
            bias[0] = lane_sum(total) if block.is_first else bias[0] + lane_sum(total)
        while i < end:
            # Four rows at once share the loads and stores of the sums.
            has_four, top = i + 4 <= end, i * stride
            d0, d1 = broadcast(sums, deltas[i]), broadcast(sums, deltas[i + has_four])
            d2 = broadcast(sums, deltas[i + 2 * has_four])
            d3 = broadcast(sums, deltas[i + 3 * has_four])
            for j in range(0, width, step):
                weight = load(weights + j)
                total = visit(buffers, top + j, d0, weight, load(earlier + j))
                if has_four:
                    total = visit(buffers, top + stride + j, d1, weight, total)
                    total = visit(buffers, top + 2 * stride + j, d2, weight, total)
                    total = visit(buffers, top + 3 * stride + j, d3, weight, total)
                if takes_gradient:
                    store(sums + j, total)
            i, earlier = i + 1 + 3 * has_four, sums
        if takes_gradient:
            # Spare lanes hold the activation of 0, and must not learn from it.
            last = sums + (width - step)
            store(last, load_first(last, layer.n_inputs - (width - step)))

    return stage
