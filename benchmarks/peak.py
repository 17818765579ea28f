"""One core's limit for multiply-adds, and how near sknn's register tile comes to it."""

import ctypes
from timeit import repeat

import numpy as np

from sknn._backends.cpu.kernels import dense
from sknn._backends.cpu.records import Block, Layer
from sknn._compiler.jit import kernel
from sknn._compiler.memory import address, aligned_zeros
from sknn._compiler.simd.target import TILE_ROWS, TILE_VECTORS, lanes_of
from sknn._compiler.simd.vectors import add_product, load, store

TURNS, CHAINS = 500_000, 12


@kernel
def multiply_add(layer: Layer) -> None:
    """Run independent chains of multiply-adds in registers, enough to fill any pipe."""
    start, x = layer.inputs, load(layer.inputs)
    a, b, c, d = load(start + 1), load(start + 2), load(start + 3), load(start + 4)
    e, f, g, h = load(start + 5), load(start + 6), load(start + 7), load(start + 8)
    i, j, k, m = load(start + 9), load(start + 10), load(start + 11), load(start + 12)
    for _ in range(TURNS):
        a, b, c = add_product(a, a, x), add_product(b, b, x), add_product(c, c, x)
        d, e, f = add_product(d, d, x), add_product(e, e, x), add_product(f, f, x)
        g, h, i = add_product(g, g, x), add_product(h, h, x), add_product(i, i, x)
        j, k, m = add_product(j, j, x), add_product(k, k, x), add_product(m, m, x)
    store(start, a + b + c + d + e + f + g + h + i + j + k + m)


def _gflops(multiply_adds, run):
    return 2e-9 * multiply_adds / min(repeat(run, number=1, repeat=200))


def peak_gflops(dtype):
    dtype = np.dtype(dtype)
    zeros = aligned_zeros(64, dtype)
    layer = Layer(inputs=address(zeros))
    function = multiply_add.function(dtype.name)
    count = TURNS * CHAINS * lanes_of(dtype)
    return _gflops(count, lambda: function(ctypes.byref(layer)))


def product_gflops(dtype):
    """Time a forward product whose weights are one panel in the first-level cache."""
    dtype = np.dtype(dtype)
    m, k, n = 128 * TILE_ROWS, 120, TILE_VECTORS * lanes_of(dtype)
    a, b, c = (aligned_zeros(size, dtype) for size in (m * k, k * n, m * n))
    layer = Layer(0, k, n, n, address(a), k, outputs=address(c), stride=n)
    layer.bias = layer.weights = address(b)
    layer.weight_stride = layer.weight_width = n
    stage = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)
    forward = stage(dense.forward.address(dtype.name, "identity", "plain"))
    arguments = ctypes.byref(layer), None, ctypes.byref(Block(count=m))

    def run(calls=20):
        for _ in range(calls):
            forward(*arguments)

    return _gflops(20 * m * k * n, run)
