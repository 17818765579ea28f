"""Look for races, which the simulator's gentle scheduling would otherwise hide.

Every access to global and shared memory is logged. Within a launch, two accesses are
in order only if a grid barrier lies between them, or if one block made both: in one
thread, or with a barrier between. The simulator runs a fused kernel on one block, but
a GPU may give each tile to another, so in `memory` each tile counts as its own block.
"""

import threading
from collections import Counter, defaultdict
from inspect import signature
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from backend_problems import Problem, check_training

pytest.importorskip("numba_cuda")

from numba import cuda

from sknn._backends.cuda import device, program

pytestmark = [pytest.mark.cuda, pytest.mark.simulator]


class Access(NamedTuple):
    phase: int
    block: int
    thread: int
    barriers_passed: int
    writes: bool


def conflict(a, b):
    in_order = a.phase != b.phase or (
        a.block == b.block
        and (a.thread == b.thread or a.barriers_passed != b.barriers_passed)
    )
    return (a.writes or b.writes) and not in_order


def progress():
    """Return this simulated thread's counts of barriers, and the tile it is at."""
    return vars(threading.current_thread()).setdefault("progress", Counter())


class Watched:
    """Stands in for an array of floats, and logs who touches which element."""

    def __init__(self, array, log, name):
        self.array, self.log, self.name, self.dtype = array, log, name, array.dtype

    def note(self, index, writes):
        assert index >= 0, "NumPy would wrap this index, and the GPU would not"
        me, done = threading.current_thread(), progress()
        block = me.blockIdx.x
        owner = block if self.name == "shared" else None
        if self.name == "memory":
            block = done.get("tile", block)
        access = Access(done["sync"], block, me.threadIdx.x, done["barrier"], writes)
        self.log[self.name, owner, int(index)].add(access)

    def __getitem__(self, index):
        self.note(index, writes=False)
        return self.array[index]

    def __setitem__(self, index, value):
        self.note(index, writes=True)
        self.array[index] = value


class WatchedTiles(list):
    def __getitem__(self, index):
        progress()["tile"] = index
        return super().__getitem__(index)


@pytest.fixture
def races(monkeypatch):
    """Watch every launch, and collect the names of the arrays that had a race."""
    from numba.cuda.simulator.kernelapi import FakeCUDAModule, FakeCUDAShared, GridGroup

    found, log, shared = set(), defaultdict(set), {}
    launch, allocate = device.launch, device.allocate

    def counted(name):
        def wait(_):
            threading.current_thread().syncthreads()
            progress()[name] += 1

        return wait

    # Fresh memory holds NaN, so that using it before it is written spoils the result.
    def watched_shared(_, length, dtype, alignment):
        fresh = Watched(np.full(length, np.nan, dtype), log, "shared")
        return shared.setdefault(threading.current_thread().blockIdx.x, fresh)

    def poisoned(length, dtype):
        if np.dtype(dtype).kind != "f":
            return allocate(length, dtype)
        return cuda.to_device(np.full(length, np.nan, dtype))

    def watch(name, argument):
        if name == "tiles":
            return WatchedTiles(argument.copy_to_host().view(np.recarray))
        is_floats = hasattr(argument, "dtype") and argument.dtype.kind == "f"
        return Watched(argument, log, name) if is_floats else argument

    def watched_launch(kernel, n_blocks, n_threads, *arguments):
        names = signature(kernel.py_func).parameters
        launch(kernel, n_blocks, n_threads, *map(watch, names, arguments))
        for (name, _, _), accesses in log.items():
            if any(conflict(*pair) for pair in combinations(accesses, 2)):
                found.add(name)
        log.clear()
        shared.clear()

    monkeypatch.setattr(FakeCUDAModule, "syncthreads", counted("barrier"))
    monkeypatch.setattr(GridGroup, "sync", counted("sync"))
    monkeypatch.setattr(FakeCUDAShared, "array", watched_shared)
    monkeypatch.setattr(device, "allocate", poisoned)
    monkeypatch.setattr(device, "launch", watched_launch)
    return found


def make_problem(loss="log_loss"):
    return Problem((5, 6, 5, 5), 9, 6, "gelu", loss, weighted=True, dropout=True)


def train_one_batch(start):
    problem = make_problem()
    start(problem).train(problem.order[:6], problem.settings, 0)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("loss", ["log_loss", "huber"])
def test_no_races(start, races, monkeypatch, loss, fused):
    monkeypatch.setattr(device, "has_grid_barrier", lambda: fused)
    problem = make_problem(loss)
    trainer = start(problem)
    check_training(trainer, problem)
    assert np.isfinite(trainer.outputs(problem.inputs, problem.order)).all()
    assert not races


@pytest.mark.parametrize(
    ("stand_in", "barrier", "array"),
    [("FakeCUDAModule", "syncthreads", "shared"), ("GridGroup", "sync", "memory")],
)
def test_a_missing_barrier_is_found(
    start, races, monkeypatch, stand_in, barrier, array
):
    from numba.cuda.simulator import kernelapi

    monkeypatch.setattr(getattr(kernelapi, stand_in), barrier, lambda _: None)
    train_one_batch(start)
    assert array in races


def test_a_phase_that_needs_its_own_results_is_found(start, races, monkeypatch):
    original = program.TrainingProgram._training

    def update_while_going_back(*arguments):
        phases = original(*arguments)
        return [*phases[:-2], np.concatenate(phases[-2:])]

    monkeypatch.setattr(program.TrainingProgram, "_training", update_while_going_back)
    train_one_batch(start)
    assert races == {"memory"}
