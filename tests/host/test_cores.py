"""BLAS is held to one thread while we need that, and gets all its threads back."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from sknn import MLPRegressorXW
from sknn._host import cores
from sknn._host.cores import available_threads, serial_blas
from sknn._training import lbfgs

X = np.random.default_rng(0).normal(size=(50, 3))


def limits(pools):
    return {pool.num_threads for pool in pools.lib_controllers}


def require(**kind):
    pools = ThreadpoolController().select(**kind)
    if not pools.lib_controllers:
        pytest.skip(f"no library with {kind} is loaded")
    return pools


@pytest.fixture
def shared_pools():
    """The pools with one limit for the whole process, set to three threads."""
    pools = require(threading_layer="pthreads")
    before = {pool: pool.num_threads for pool in pools.lib_controllers}
    cores._set_limits(dict.fromkeys(before, 3))
    yield pools
    cores._set_limits(before)


@pytest.fixture
def two_threads():
    """Two functions, each of which runs a call on a lasting thread of its own."""
    with ExitStack() as stack:
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(2)]
        yield [lambda *call, on=on: on.submit(*call).result() for on in threads]


def test_the_cores_of_blas_are_lent_to_the_kernels_and_given_back(shared_pools):
    before = available_threads()
    with serial_blas:
        with serial_blas:
            assert available_threads() == before
        assert limits(shared_pools) == {1}
    assert limits(shared_pools) == {3}


def test_overlapping_fits_whose_first_ends_first(shared_pools, monkeypatch):
    started = [threading.Event() for _ in range(2)]
    may_go_on = [threading.Event() for _ in range(2)]
    minimize, turns, seen = lbfgs.minimize, iter(range(2)), []

    def minimize_when_told(*arguments, **options):
        started[turn := next(turns)].set()
        assert may_go_on[turn].wait(600)
        seen.append(limits(shared_pools))
        return minimize(*arguments, **options)

    monkeypatch.setattr(lbfgs, "minimize", minimize_when_told)
    model = {"hidden_layer_sizes": (), "solver": "lbfgs", "max_iter": 2}
    with ThreadPoolExecutor(2) as threads:
        fits = []
        for event in started:
            fits.append(threads.submit(MLPRegressorXW(**model).fit, X, X[:, 0]))
            assert event.wait(600)
        for event, fit in zip(may_go_on, fits, strict=True):
            event.set()
            fit.result()
        assert seen == [{1}, {1}]
        assert limits(shared_pools) == {3}
        with shared_pools.limit(limits=2):
            assert limits(shared_pools) == {2}


def test_a_limit_that_the_user_sets_meanwhile_stays(shared_pools):
    with serial_blas:
        shared_pools.limit(limits=2)
    assert limits(shared_pools) == {2}


def test_each_thread_gets_its_own_limit_back(two_threads, monkeypatch):
    """OpenMP, whose limit is each thread's own, stands in for MKL."""
    pools = require(prefix=["libgomp", "libomp"])
    for pool in pools.lib_controllers:
        monkeypatch.setattr(pool, "user_api", "blas")
    monkeypatch.setattr(cores, "_thread_pools", lambda: pools)
    first, second = two_threads
    first(lambda: pools.limit(limits=3))
    second(lambda: pools.limit(limits=4))
    first(serial_blas.__enter__)
    second(serial_blas.__enter__)
    first(serial_blas.__exit__)
    assert (first(limits, pools), second(limits, pools)) == ({3}, {1})
    second(serial_blas.__exit__)
    assert (first(limits, pools), second(limits, pools)) == ({3}, {4})
