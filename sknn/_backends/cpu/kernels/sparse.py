"""A first layer on CSR data, at a cost in proportion to the stored values.

Centring would fill the matrix, so it goes through the bias on the way forward and
through a rank-one term in the gradient. `backlog` has the way back.
"""

from typing import Any

from sknn._backends.cpu.kernels.common import data_row
from sknn._backends.cpu.records import Block, Job, Layer
from sknn._compiler.jit import inline, kernel
from sknn._compiler.simd.integers import ceil_divide, divide, smaller
from sknn._compiler.simd.pointers import prefetch
from sknn._compiler.simd.vectors import (
    add_product,
    broadcast,
    lanes,
    load,
    load_first,
    store,
)

# Rows of weights are met in no order, so they are asked for this many values early.
LOOK_AHEAD = 4


@kernel
def centre_bias(layer: Layer, job: Job, block: Block) -> None:
    """Write `centred_bias = bias - centre @ weights`, shared out by columns."""
    bias, step = layer.centred_bias, lanes(layer.bias)
    vectors = ceil_divide(layer.n_units, step)
    first = divide(vectors * block.part, block.n_parts) * step
    stop = divide(vectors * (block.part + 1), block.n_parts) * step
    for j in range(first, stop, step):
        store(bias + j, load_first(layer.bias + j, layer.n_units - j))
    for i in range(layer.n_inputs):
        shift = broadcast(bias, -layer.centre[i])
        weights = layer.weights + i * layer.weight_stride
        for j in range(first, stop, step):
            weight = load_first(weights + j, layer.n_units - j)
            store(bias + j, add_product(load(bias + j), shift, weight))


@inline
def _term(layer: Layer, entry: int, stop: int) -> Any:
    """Return a stored value, its weights and some later ones. Past `stop` it is 0."""
    stored, later = smaller(entry, stop - 1), smaller(entry + LOOK_AHEAD, stop - 1)
    return (
        broadcast(layer.weights, layer.values[stored] * (entry < stop)),
        layer.weights + layer.indices[stored] * layer.weight_stride,
        layer.weights + layer.indices[later] * layer.weight_stride,
    )


@inline
def _add_term(total: Any, term: Any, j: int, n: int) -> Any:
    value, weights, later = term
    prefetch(later + j)
    return add_product(total, value, load_first(weights + j, n - j))


@kernel
def sparse_forward(layer: Layer, job: Job, block: Block) -> None:
    """Write `outputs = X @ weights + centred_bias`."""
    n, step = layer.n_units, lanes(layer.bias)
    for i in range(block.count):
        row = data_row(job, block.position + i)
        outputs = layer.outputs + (block.row + i) * layer.stride
        for j in range(0, n, step):
            store(outputs + j, load_first(layer.centred_bias + j, n - j))
        stop = layer.indptr[row + 1]
        # Four values at once share the load and the store of each sum.
        for entry in range(layer.indptr[row], stop, 4):
            a, b = _term(layer, entry, stop), _term(layer, entry + 1, stop)
            c, d = _term(layer, entry + 2, stop), _term(layer, entry + 3, stop)
            for j in range(0, n, step):
                total = _add_term(_add_term(load(outputs + j), a, j, n), b, j, n)
                store(outputs + j, _add_term(_add_term(total, c, j, n), d, j, n))
