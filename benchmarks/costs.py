"""Costs that sknn holds under a limit: start-up, memory, contention, options, size."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from time import perf_counter
from timeit import repeat, timeit

import joblib

from benchmarks import calls
from benchmarks.peers import SKNN
from benchmarks.workloads import DEFAULT, make_data

FIRST_USE = """
import time
import numpy as np
from {module} import {name} as Model
X = np.random.default_rng(0).standard_normal((1_000, 8))
start = time.perf_counter()
Model(max_iter=1).fit(X, X[:, 0]).predict(X)
print(time.perf_counter() - start)
"""
SKNN_USE = FIRST_USE.format(module="sknn", name="MLPRegressorXW")
SKLEARN_USE = FIRST_USE.format(module="sklearn.neural_network", name="MLPRegressor")

# Ends with its parent, so that a killed benchmark leaves nothing spinning.
BUSY_LOOP = "import os\nprint(flush=True)\nwhile os.getppid() == {parent}: pass"


def cold_compile():
    """Return the seconds of a first fit and predict with an empty cache."""
    with tempfile.TemporaryDirectory() as empty:
        return float(_python(SKNN_USE, SKNN_CACHE_DIR=empty))


def warm_start_up():
    """Return the seconds that a short script takes beyond scikit-learn's."""

    def whole_process(script):
        return min(repeat(lambda: _python(script), number=1, repeat=3))

    return whole_process(SKNN_USE) - whole_process(SKLEARN_USE)


def extra_memory(call, workload):
    """Return the peak of what a call allocates, in per cent of X's size."""
    job = call(SKNN, workload)
    job.run()  # keeps the compiler out of the trace
    tracemalloc.start()  # sees Numba's allocations as well as NumPy's
    job.run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    X, _ = make_data(workload)
    return 100 * peak / X.nbytes


def slowdown_on_busy_cores(workload):
    """Return default threads' time over one thread's, beside a busy process a core."""
    command = [sys.executable, "-c", BUSY_LOOP.format(parent=os.getpid())]
    with ExitStack() as stack:
        for _ in range(joblib.cpu_count()):
            busy = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE)
            )
            stack.callback(busy.kill)
            busy.stdout.readline()
        return _over_one_thread(workload, lambda job: job.run())


def slowdown_side_by_side(workload):
    """Return default threads' time over one thread's, with two fits a core at once."""
    fits = 2 * joblib.cpu_count()
    with ThreadPoolExecutor(fits) as pool:
        return _over_one_thread(
            workload, lambda job: list(pool.map(lambda _: job.run(), range(fits)))
        )


def step_over_relu(workload):
    """Return a fit's time over that of ReLU with squared error."""
    return _time_ratio(calls.fit, workload, DEFAULT)


def growth(call, workload, dimension):
    """Return the time for ten times the "rows" or "epochs", over that for once."""
    larger = workload.but(**{dimension: 10 * getattr(workload, dimension)})
    return _time_ratio(call, larger, workload)


def _time_ratio(call, workload, baseline):
    """Take turns, so that both meet the same noise."""
    jobs = [call(SKNN, each) for each in (workload, baseline)]
    rounds = [[timeit(job.run, number=1) for job in jobs] for _ in range(4)]
    measured, base = map(min, zip(*rounds, strict=True))
    return measured / base


def _over_one_thread(workload, run):
    """Compare total times, as the best run would be the one that met no contention."""
    alone = workload.but(options={"n_threads": 1})
    jobs = [calls.fit(SKNN, each) for each in (workload, alone)]
    totals = [0.0, 0.0]
    while sum(totals) < 2:
        for i, job in enumerate(jobs):
            start = perf_counter()
            run(job)
            totals[i] += perf_counter() - start
    return totals[0] / totals[1]


def _python(script, **environment):
    command = [sys.executable, "-W", "ignore", "-c", script]
    return subprocess.check_output(command, env=os.environ | environment, text=True)
