"""The kernels at every remainder of a tile, with guards around all that they touch."""

import ctypes
import mmap
import sys
from itertools import product

import numpy as np
import pytest
from backend_problems import (
    Problem,
    assert_close,
    check_explanations,
    check_training,
    csr,
)

from sknn._backends import cpu
from sknn._backends.cpu import buffers, layers, parameters
from sknn._backends.cpu.kernels.product import (
    GROUP_VECTORS,
    PACKING_ROWS,
    PANEL_DEPTH,
    STREAM_VECTORS,
)
from sknn._backends.interface import Inputs
from sknn._compiler.simd.target import TILE_ROWS, TILE_VECTORS, lanes_of
from sknn._compiler.simd.tile import ROW_TILE_VECTORS

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])
GUARD = 256


@pytest.fixture(autouse=True)
def guards(monkeypatch):
    """Put NaN around each buffer: a stray read spoils a result, a write the guard."""
    aligned_zeros, guarded = buffers.aligned_zeros, []

    def between_guards(size, dtype):
        guarded.append(memory := aligned_zeros(size + 2 * GUARD, dtype))
        memory[:GUARD] = memory[-GUARD:] = np.nan
        return memory[GUARD:-GUARD]

    for module in (buffers, parameters):
        monkeypatch.setattr(module, "aligned_zeros", between_guards)
    yield
    assert guarded
    for memory in guarded:
        assert np.isnan(memory[:GUARD]).all()
        assert np.isnan(memory[-GUARD:]).all()


def before_forbidden_page(array):
    """Copy an array to where reading one byte past its end stops the process."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    page = ctypes.c_void_p(memory.ctypes.data + size)
    if sys.platform == "win32":
        no_access, before = 1, ctypes.byref(ctypes.c_ulong())
        assert ctypes.windll.kernel32.VirtualProtect(page, 1, no_access, before)
    else:
        assert ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, 0) == 0
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def check(problem):
    """Predict and train, with each of the caller's arrays at the end of its memory."""
    X = problem.inputs.X
    if problem.plan.sparse:
        X = csr(X)
        for name in ("data", "indices", "indptr"):
            setattr(X, name, before_forbidden_page(getattr(X, name)))
    else:
        X = before_forbidden_page(X)
    problem.inputs, problem.y = Inputs(X), before_forbidden_page(problem.y)
    matrices = problem.network.split(problem.state[0])
    predictor = cpu.Predictor(problem.network, 1)
    predictor.bind(
        [before_forbidden_page(layer[1:]) for layer in matrices],
        [before_forbidden_page(layer[0]) for layer in matrices],
    )
    predicted = predictor.predict(problem.inputs, "identity")
    assert_close(predicted, problem.expected_outputs(), problem.dtype)
    check_explanations(cpu, problem, n_threads=1)
    trainer = cpu.Trainer(problem.plan._replace(n_threads=1))
    trainer.bind(problem.data)
    trainer.load(before_forbidden_page(problem.state))
    check_training(trainer, problem, before_forbidden_page(problem.order))
    saved = map(before_forbidden_page, (problem.state[0], problem.state[1:]))
    assert trainer.save(*saved)


def test_every_remainder_of_rows_and_columns(dtype):
    widths = range(1, (TILE_VECTORS + 1) * lanes_of(np.dtype(dtype)) + 2)
    for rows, width in product(range(1, 2 * TILE_ROWS + 2), widths):
        # Each number stands for m, n and k in one product or another.
        sizes = rows, width, width, 1 + width % 2 * rows
        check(Problem(sizes, rows, rows, activation="relu", dtype=dtype))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_one_row_and_deep_sums(activation, dtype):
    wide = ROW_TILE_VECTORS * lanes_of(np.dtype(dtype))
    sizes = wide - 1, wide, 2 * wide + 1, PANEL_DEPTH, PANEL_DEPTH + 1
    for (first, second), rows in product(product(sizes, repeat=2), (1, 25)):
        check(Problem((3, first, second, 1), rows, rows, activation, dtype=dtype))


@pytest.mark.parametrize("rows", [1, 7, PACKING_ROWS + 1])
def test_weights_that_are_streamed_or_copied_in_groups(rows, dtype):
    lanes = lanes_of(np.dtype(dtype))
    whole = (STREAM_VECTORS // GROUP_VECTORS + 1) * GROUP_VECTORS * lanes
    for width in (whole - 1, whole, whole + 1):
        sizes = PANEL_DEPTH + 3, width, 2
        check(Problem(sizes, rows, rows, activation="relu", dtype=dtype))


@pytest.mark.parametrize("seed", range(8))
def test_skipping_zeros_changes_no_bit(seed, dtype, monkeypatch):
    rng = np.random.default_rng(seed)
    lanes, n_rows = lanes_of(np.dtype(dtype)), int(rng.integers(64, 700))
    sizes = (
        int(rng.choice([32, 63, 64, 65, 300])),
        int(rng.integers(6 * lanes, 20 * lanes)),
        2,
    )
    activation = ["relu", "tanh"][seed % 2]
    problem = Problem(
        sizes, n_rows, int(rng.integers(1, n_rows)), activation, dtype=dtype
    )
    problem.X *= rng.random(problem.X.shape) < rng.uniform(0, 0.5)
    problem.X[0], problem.X[1] = 0, 0.1
    problem.inputs, states = Inputs(problem.X.astype(dtype)), {}
    for share in (layers.SKIPPING_SHARE, 0):
        monkeypatch.setattr(layers, "SKIPPING_SHARE", share)
        trainer = cpu.Trainer(problem.plan._replace(n_threads=1))
        trainer.bind(problem.data)
        trainer.load(problem.state)
        check_training(trainer, problem)
        states[trainer._pass.layers[0].method] = trainer.state()
    np.testing.assert_array_equal(states["skipping"], states["plain"])


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh", "weighted": True},
        {"activation": "gelu", "loss": "log_loss", "dropout": True},
        {"activation": "relu", "sparse": True},
    ],
    ids=["tanh", "softmax", "sparse"],
)
def test_other_stages_on_random_shapes(options, dtype):
    rng = np.random.default_rng(0)
    for _ in range(40):
        sizes = rng.integers(2, 40, rng.integers(2, 5)).tolist()
        rows = int(rng.choice([3, 17, 64, 65, 130, 210]))
        check(Problem(tuple(sizes), rows, min(rows, 200), dtype=dtype, **options))
