"""The three products of a dense layer."""

from collections.abc import Callable

import numpy as np

from sknn._backends.cpu.kernels.common import own_parameter_rows
from sknn._backends.cpu.kernels.paired import A_ROWS, make_paired_product
from sknn._backends.cpu.kernels.product import make_product
from sknn._backends.cpu.kernels.skipping import make_skipping_product
from sknn._backends.cpu.records import Block, Job, Layer
from sknn._compiler.jit import Kernel, inline
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.pointers import Reals
from sknn._formulas import Operand
from sknn._formulas.activations import ACTIVATIONS

STORED = "stored"
"""Stands for an activation whose slopes the forward pass has stored."""
# The inputs that one product of the gradient reads stay in the second-level cache.
GRADIENT_ROWS = 192
PRODUCTS: dict[str, Callable[..., Callable]] = {
    "plain": make_product,
    "paired": make_paired_product,
    "skipping": make_skipping_product,
}


@inline
def _own_scratch(layer: Layer, block: Block) -> Reals:
    return layer.scratch + block.member * layer.scratch_size


def times_slope(activation: str) -> Callable[[Operand, Operand], Operand]:
    """Return the chain rule, given what the forward pass saved: a slope or a value."""
    if activation == STORED:
        return lambda delta, slope: delta * slope
    _, is_piecewise_linear, slope_of_value, _ = ACTIVATIONS[activation]
    assert slope_of_value is not None

    def chain(delta: Operand, value: Operand) -> Operand:
        slope = slope_of_value(value)
        # Said this way, LLVM makes one mask of it for ReLU.
        return (
            np.where(slope == 0, 0, delta * slope)
            if is_piecewise_linear
            else delta * slope
        )

    return chain


@Kernel
def forward(activation: str, method: str) -> Callable:
    """Write `outputs = activation(inputs @ weights + bias)`."""
    formula = ACTIVATIONS[activation].formula
    is_linear = activation == "identity"
    product = PRODUCTS[method](None if is_linear else lambda u, _: formula(u)[0])

    def stage(layer: Layer, job: Job, block: Block) -> None:
        outputs = layer.outputs + block.row * layer.stride
        product(
            block.count,
            layer.weight_width,
            layer.n_inputs,
            layer.inputs + block.row * layer.input_stride,
            layer.input_stride,
            1,
            layer.weights,
            layer.weight_stride,
            layer.bias,
            outputs,
            layer.stride,
            outputs,
            _own_scratch(layer, block),
        )

    return stage


@Kernel
def backward(activation: str, method: str) -> Callable:
    """Write `input_deltas = (deltas @ weights.T) * slope`."""
    product = PRODUCTS[method](times_slope(activation), transposed=True)

    def stage(layer: Layer, job: Job, block: Block) -> None:
        first = block.row * layer.input_stride
        product(
            block.count,
            layer.n_inputs,
            layer.n_units,
            layer.deltas + block.row * layer.stride,
            layer.stride,
            1,
            layer.weights,
            layer.weight_stride,
            layer.zeros,
            layer.input_deltas + first,
            layer.input_stride,
            layer.input_slopes + first,
            _own_scratch(layer, block),
        )

    return stage


@Kernel
def gradient(method: str) -> Callable:
    """Add `[1, inputs].T @ deltas` to the shard's gradient."""
    product = PRODUCTS[method](None, by_columns=True)
    height = A_ROWS if method == "paired" else GRADIENT_ROWS

    def stage(layer: Layer, job: Job, block: Block) -> None:
        first, stop = own_parameter_rows(layer, block)
        inputs = layer.inputs + (block.row * layer.input_stride - 1)
        sums = layer.gradient + block.shard * layer.slot
        for top in range(first, stop, height):
            target = sums + top * layer.weight_stride
            product(
                smaller(height, stop - top),
                layer.width,
                block.count,
                inputs + top,
                1,
                layer.input_stride,
                layer.deltas + block.row * layer.stride,
                layer.stride,
                layer.zeros if block.is_first else target,
                target,
                layer.weight_stride,
                target,
                _own_scratch(layer, block),
            )

    return stage
