"""Threads change no result, keep to their limits and leave nothing behind."""

import multiprocessing
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from backend_problems import Problem
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from sknn import MLPRegressorXW
from sknn._backends import cpu
from sknn._backends.cpu import layout, pace, passes, team
from sknn._backends.cpu.pace import TRIAL_CYCLES, Pace

X = np.random.default_rng(0).normal(size=(4000, 8))
y = np.tanh(X[:, 0] * X[:, 1])


@pytest.fixture
def sizes(monkeypatch):
    """Pretend to have 16 cores, and collect the sizes of the teams that work."""
    seen, rally = set(), team.Team.rally

    def recording_rally(self, job, size):
        seen.add(size)
        rally(self, job, size)

    monkeypatch.setattr(layout, "MAX_THREADS", 16)
    monkeypatch.setattr(team, "available_threads", lambda: 16)
    monkeypatch.setattr(team, "START_UP_CYCLES", 0)
    monkeypatch.setattr(Pace, "is_best_alone", lambda self: False)
    pace._remembered.cache_clear()
    monkeypatch.setattr(team.Team, "rally", recording_rally)
    return seen


def fit(**options):
    return MLPRegressorXW(max_iter=4, random_state=0, **options).fit(X, y).coefs_[0]


SHAPES = {
    "sharded": {"sizes": (8, 100, 1), "batch_size": 200, "activation": "relu"},
    "many shards": {"sizes": (9, 50, 3), "batch_size": 1700, "weighted": True},
    "pooled": {"sizes": (16, 130, 70, 1), "batch_size": 40, "dtype": "float32"},
    "pooled in rounds": {"sizes": (30, 300, 280, 2), "batch_size": 700},
    "softmax": {
        "sizes": (8, 120, 90, 7),
        "batch_size": 70,
        "activation": "gelu",
        "loss": "log_loss",
        "dropout": True,
    },
    "sparse": {"sizes": (300, 45, 1), "batch_size": 50, "sparse": True},
    "centred sparse": {"sizes": (300, 45, 1), "batch_size": 150, "sparse": True},
    "bfloat16": {
        "sizes": (70, 300, 90, 2),
        "batch_size": 600,
        "dtype": "float32",
        "bfloat16": True,
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_results_are_the_same_bits_as_the_team_changes(shape, sizes, monkeypatch):
    draw = random.Random(0).randint
    monkeypatch.setattr(Pace, "choose", lambda self, most: (draw(1, most), True))
    monkeypatch.setattr(passes, "TRIAL_CYCLES", 1)
    monkeypatch.setattr(layout, "CACHED_BYTES", 0)
    monkeypatch.setattr(layout, "LONGEST_WINDOW", 7)

    def train(n_threads):
        problem = Problem(n_rows=3601, n_threads=n_threads, **SHAPES[shape])
        if shape == "centred sparse":
            problem.inputs = problem.inputs._replace(offset=problem.X.mean(axis=0))
        trainer = cpu.Trainer(problem.plan)
        trainer.bind(problem.data)
        trainer.load(problem.state)
        epochs = [trainer.train(problem.order, problem.settings, 0) for _ in range(3)]
        outputs = trainer.outputs(problem.inputs, problem.order)
        trainer.release()
        return epochs, trainer.state(), outputs

    alone = train(1)
    assert sizes == {1}
    for ours, theirs in zip(train(None), alone, strict=True):
        assert_array_equal(ours, theirs)
    assert len(sizes) > 2


def test_n_threads_is_a_ceiling(sizes):
    fit(n_threads=2)
    assert max(sizes) == 2


def test_limits_of_the_process_hold(monkeypatch):
    with threadpool_limits(1):
        assert team.available_threads() == 1
    capped = joblib.Parallel(joblib.cpu_count() + 1)(
        [joblib.delayed(team.available_threads)()]
    )
    assert capped == [1]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert team.available_threads() == 1


def test_no_thread_outlives_a_call(sizes):
    before = set(threading.enumerate())
    model = MLPRegressorXW(max_iter=3).fit(X, y)
    model.partial_fit(np.tile(X, (3, 1)), np.tile(y, 3)).predict(np.tile(X, (20, 1)))
    assert max(sizes) > 1
    assert set(threading.enumerate()) <= before


def test_a_fit_goes_on_alone_where_no_thread_can_start(sizes, monkeypatch):
    """As under a container's limit on processes, or while Python shuts down."""

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(fit(), fit(n_threads=1))
    assert max(sizes) > 1


def test_fits_side_by_side(sizes):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fit(), range(8)))
    assert_array_equal(results, [fit(n_threads=1)] * 8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_in_a_child_forked_during_a_fit(sizes):
    expected = fit()
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(lambda: [fit() for _ in range(30)])
        with multiprocessing.get_context("fork").Pool(1) as children:
            assert_array_equal(children.apply_async(fit).get(timeout=60), expected)
        assert_array_equal(running.result()[-1], expected)


def settle(trials, speed_up, seconds):
    """Run a simulated fit, and return how long each size of team worked."""
    times = dict.fromkeys(speed_up, 0.0)
    while sum(times.values()) < seconds:
        size, is_trial = trials.choose(max(speed_up))
        cycles = TRIAL_CYCLES * (1 if is_trial else 5)
        times[size] += (spent := cycles / 3e9 / speed_up[size])
        trials.record(size, spent, cycles)
    return times


def test_the_pace_follows_the_fastest_team_as_that_changes():
    trials = Pace()
    for speed_up, best in [
        ({8: 6, 4: 3.5, 2: 1.9, 1: 1}, 8),
        ({8: 0.2, 4: 0.5, 2: 0.8, 1: 1}, 1),
        ({8: 1.2, 4: 2.5, 2: 1.8, 1: 1}, 4),
    ]:
        assert settle(trials, speed_up, 3)[best] > 2.5


def test_short_fits_share_what_they_find_out(monkeypatch):
    """Here a team is ten times slower than one thread, and each fit takes 3 ms."""
    monkeypatch.setattr(layout, "MAX_THREADS", 2)
    monkeypatch.setattr(team, "available_threads", lambda: counts.append(0) or 2)
    counts, problem = [], Problem((8, 100, 1), 200, 200)
    pace._remembered.cache_clear()
    sizes = []
    for _ in range(10):
        run, helpers = cpu.Trainer(problem.plan)._pass, team.Team()
        for _ in range(3):
            run.rally(helpers, 200, 1e8)
            run.note_pace(1e-3, 3e6 if run.job.n_members == 1 else 3e5)
            sizes.append(run.job.n_members)
        helpers.dismiss(run.job)
    pace._remembered.cache_clear()
    assert sizes[:3] == [2, 2, 2]
    assert set(sizes[15:]) == {1}
    assert len(counts) <= 5


def test_a_thread_with_a_small_stack_can_train():
    wide = np.tile(X[:200], 40)
    model = MLPRegressorXW(hidden_layer_sizes=(300, 300), max_iter=2, random_state=0)
    expected = model.fit(wide, y[:200]).predict(wide)
    least = os.sysconf("SC_THREAD_STACK_MIN") if hasattr(os, "sysconf") else 0
    # From version 3.14, Python itself keeps a margin that 64 KiB leaves no room for.
    size = 1024 * (64 if sys.version_info < (3, 14) else 192)
    usual = threading.stack_size(max(size, least))
    try:
        with ThreadPoolExecutor(1) as pool:
            task = pool.submit(lambda: model.fit(wide, y[:200]).predict(wide))
    finally:
        threading.stack_size(usual)
    assert_array_equal(task.result(), expected)
