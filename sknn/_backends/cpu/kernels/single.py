"""An output layer of one unit. Its vectors run along the inputs, wasting no lanes."""

from collections.abc import Callable

from sknn._backends.cpu.jit import Kernel, kernel
from sknn._backends.cpu.kernels.common import own_parameter_rows
from sknn._backends.cpu.kernels.dense import times_slope
from sknn._backends.cpu.records import Block, Job, Layer
from sknn._backends.cpu.simd.integers import smaller
from sknn._backends.cpu.simd.vectors import (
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
def single_backward(activation: str) -> Callable:
    """Write `input_deltas = outer(deltas, weights) * slope`."""
    chain = traced(times_slope(activation))

    def stage(layer: Layer, job: Job, block: Block) -> None:
        weights, width, stride = layer.weights, layer.weight_width, layer.input_stride
        for i in range(block.row, block.row + block.count):
            delta = broadcast(weights, layer.deltas[i])
            saved, target = (
                layer.input_slopes + i * stride,
                layer.input_deltas + i * stride,
            )
            for j in range(0, width, lanes(weights)):
                store(target + j, chain(delta * load(weights + j), load(saved + j)))

    return stage


@kernel
def single_gradient(layer: Layer, job: Job, block: Block) -> None:
    """Add `deltas @ [1, inputs]` to the shard's gradient."""
    first, stop = own_parameter_rows(layer, block)
    if first == stop:
        return
    deltas, stride, width = layer.deltas, layer.input_stride, layer.weight_width
    bias = layer.gradient + block.shard * layer.slot
    sums, step, end = bias + layer.weight_stride, lanes(bias), block.row + block.count
    if block.is_first:
        bias[0] = 0
        for j in range(0, width, step):
            store(sums + j, broadcast(sums, 0))
    i = block.row
    while i + 4 <= end:
        x0, x2 = layer.inputs + i * stride, layer.inputs + (i + 2) * stride
        x1, x3 = x0 + stride, x2 + stride
        d0, d1 = broadcast(sums, deltas[i]), broadcast(sums, deltas[i + 1])
        d2, d3 = broadcast(sums, deltas[i + 2]), broadcast(sums, deltas[i + 3])
        bias[0] += (deltas[i] + deltas[i + 1]) + (deltas[i + 2] + deltas[i + 3])
        for j in range(0, width, step):
            total = add_product(
                add_product(load(sums + j), d0, load(x0 + j)), d1, load(x1 + j)
            )
            store(
                sums + j,
                add_product(add_product(total, d2, load(x2 + j)), d3, load(x3 + j)),
            )
        i += 4
    while i < end:
        x0, d0 = layer.inputs + i * stride, broadcast(sums, deltas[i])
        bias[0] += deltas[i]
        for j in range(0, width, step):
            store(sums + j, add_product(load(sums + j), d0, load(x0 + j)))
        i += 1
    # Spare lanes hold the activation of 0, and must not learn from it.
    last = sums + (width - step)
    store(last, load_first(last, layer.n_inputs - (width - step)))
