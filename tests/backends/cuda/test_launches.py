"""However the CUDA backend cuts up and feeds the work, the results are the oracle's."""

import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from backend_problems import (
    Problem,
    assert_close,
    check_explanations,
    check_training,
    csr,
)

pytest.importorskip("numba_cuda")

from sknn._backends.cuda import device, kernels, program, workspace
from sknn._backends.cuda.program import NARROW, WIDE
from sknn._backends.cuda.staging import dense_rows
from sknn._backends.interface import Inputs, Network

pytestmark = pytest.mark.cuda

EVERYTHING = {
    "activation": "gelu",
    "loss": "log_loss",
    "weighted": True,
    "dropout": True,
}


def check(start, problem):
    trainer = start(problem)
    outputs = trainer.outputs(problem.inputs, problem.order)
    assert_close(outputs, problem.expected_outputs()[problem.order], problem.dtype)
    check_training(trainer, problem)
    return trainer


@pytest.fixture
def traffic(monkeypatch):
    """Count launches, allocations, waits for a chunk, and the bytes sent to the GPU."""
    counts = Counter()

    def count(owner, name, amount):
        original = getattr(owner, name)

        def counted(*arguments):
            counts[name] += amount(*arguments)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(device, "launch", lambda *_: 1)
    count(device, "allocate", lambda *_: 1)
    count(device, "write", lambda array, start, values: values.nbytes)
    count(workspace.Workspace, "tallies", lambda _: 1)
    return counts


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("free_bytes", [100, 10**9], ids=["streamed", "resident"])
def test_minibatches_that_span_slabs_and_chunks(
    backend, start, monkeypatch, free_bytes, fused
):
    monkeypatch.setattr(device, "free_bytes", lambda: free_bytes)
    if not fused:
        monkeypatch.setattr(device, "has_grid_barrier", lambda: False)
    monkeypatch.setattr(workspace, "MAX_SLAB_ROWS", 5)
    monkeypatch.setattr(workspace, "MAX_CHUNK_SLABS", 2)
    problem = Problem((3, 5, 3), 40, 11, **EVERYTHING)
    problem.weights[problem.order[11:22]] = 0
    predicted = problem.bound_predictor(backend).predict(problem.inputs, "identity")
    assert_close(predicted, problem.expected_outputs(), problem.dtype)
    check_explanations(backend, problem)
    trainer = check(start, problem)
    assert (trainer._resident is None) == (free_bytes == 100)


@pytest.mark.parametrize("tiling", [NARROW, WIDE], ids=["narrow", "wide"])
def test_full_size_blocks_across_their_edges(start, monkeypatch, tiling):
    monkeypatch.setattr(program, "NARROW", tiling)
    sys.setswitchinterval(5e-3)  # Python's default: 256 simulated threads would thrash.
    past_edge = tiling.width + 1
    problem = Problem((2, past_edge, 1), past_edge, past_edge, dtype="float32")
    check_training(start(problem), problem)


def test_an_epoch_takes_two_launches_and_sends_no_data(start, traffic):
    if not device.has_grid_barrier():
        pytest.skip("this GPU needs a launch for each phase")
    problem = Problem((40, 1), 24, 4)
    trainer = start(problem)
    traffic.clear()
    assert trainer.train(problem.order, problem.settings, 0).step == 6
    assert (traffic["launch"], traffic["tallies"]) == (2, 1)
    assert 0 < traffic["write"] < problem.X.nbytes / 5


def test_validating_again_allocates_nothing_and_sends_no_weights(start, traffic):
    problem = Problem((40, 1), 4)
    trainer = start(problem)
    trainer.outputs(problem.inputs, problem.order)
    trainer.train(problem.order, problem.settings, 0)
    problem.state = trainer.state()
    traffic.clear()
    outputs = trainer.outputs(problem.inputs, problem.order)
    assert_close(outputs, problem.expected_outputs()[problem.order], problem.dtype)
    assert traffic["allocate"] == 0
    assert 0 < traffic["write"] < problem.state[0].nbytes


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arguments_have_the_types_that_were_compiled(start, monkeypatch, dtype):
    """A GPU would take the bytes of any other type without a word."""
    dtype, seen, launch = np.dtype(dtype), set(), device.launch

    def watched(kernel, n_blocks, n_threads, *arguments):
        assert type(n_blocks) is type(n_threads) is int
        arrays = [array for array in arguments if type(array) is not int]
        assert all(array.ndim == 1 for array in arrays)
        dtypes = [array.dtype for array in arrays]
        seen.add(kernels._signature(dtypes, len(arguments) - len(arrays)))
        launch(kernel, n_blocks, n_threads, *arguments)

    monkeypatch.setattr(device, "launch", watched)
    check(start, Problem((2, 2), 3, dtype=dtype))
    assert seen == {kernels.run_signature(dtype), kernels.gather_signature(dtype)}


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_sample_weights_beyond_the_range_of_float32(start, scale):
    problem = Problem((3, 2), dtype="float32", weighted=True)
    problem.weights *= scale
    problem.settings = problem.settings._replace(alpha=0.3 * scale)
    check(start, problem)


def test_a_trainer_holds_no_more_than_its_data_needs(start):
    problem = Problem((3, 2), 12, 4)
    trainer = start(problem)
    idle_length = len(trainer._workspace.memory)
    check_training(trainer, problem)
    assert len(trainer._workspace.memory) == idle_length + 2 * 4 * (3 + 2)
    state = trainer.state()
    trainer.release()
    assert len(trainer._workspace.memory) == idle_length
    np.testing.assert_array_equal(trainer.state(), state)


def test_buffers_do_not_grow_with_a_huge_batch():
    network = Network.dense((100, 2000, 2000, 10), "relu", np.dtype("float64"))
    slab_rows = workspace.slab_rows_for(network, 10**9)
    plan = program.TrainingProgram(network, slab_rows, "log_loss", "record")
    staged = workspace.chunk_slabs_for(plan) * slab_rows * plan.row_width
    beyond_state = plan.staged + staged - plan.one
    assert beyond_state * 8 <= 2 * workspace.BUFFER_BYTES


@pytest.mark.parametrize("rows", [np.array([7, 1, 7]), slice(49_998, 50_005)], ids=str)
def test_densifying_reads_only_the_rows_asked_for(rows):
    X = np.random.default_rng(0).normal(size=(50_000, 8)).clip(min=0)
    inputs = Inputs(csr(X))
    tracemalloc.start()
    dense = dense_rows(inputs, rows, X.dtype)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(dense, X[rows])
    assert peak < inputs.X.indices.nbytes / 10
