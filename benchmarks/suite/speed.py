"""Times of whole calls, each beside the error that the call reached."""

import os
import sys
from functools import cache

import sklearn.neural_network  # noqa: F401  (asv imports once, then forks each case)

from benchmarks import calls, cases, untuned
from benchmarks.peers import SKNN


def _by_name(group):
    return {case.name: case for case in group}


def _swept(shapes):
    return _by_name(
        case
        for name, workload in shapes.items()
        for case in untuned.timed_calls(name, workload).values()
    )


class _Timed:
    """A run of `predict 1 row` or `partial_fit` is a stream of calls, timed whole."""

    param_names = ("case",)
    rounds, number, warmup_time = 1, 1, 0  # preparing a job has warmed it up
    repeat = (5, 50, 1.0)  # at least, at most, seconds

    def __init__(self):
        self.params = [list(self.cases)]
        self._prepare = cache(self._prepare)  # asv sets up before every sample

    def _prepare(self, name):
        case = self.cases[name]
        return case.call(SKNN, case.workload)

    def setup(self, name):
        self.job = self._prepare(name)

    def time_call(self, name):
        self.job.run()

    def track_error(self, name):
        return self.job.score(self.job.run())

    track_error.unit = "error"


class Fit(_Timed):
    cases = _by_name(cases.FITS)


class Jobs(_Timed):
    cases = _by_name(cases.JOBS)


class Precisions(_Timed):
    cases = _by_name(cases.PRECISIONS)


class Predict(_Timed):
    cases = _by_name(cases.PREDICTS)


class OtherCalls(_Timed):
    cases = _by_name(cases.PARTIAL_FITS + cases.SEARCHES + cases.OTHER_FITS)


class Options(_Timed):
    cases = _by_name(
        cases.Case(name, calls.fit, workload)
        for name, workload in {"relu": cases.DEFAULT, **cases.OPTIONS}.items()
    )


class Sweep(_Timed):
    cases = _swept(untuned.SHAPES)


class _Build(_Timed):
    cases = _swept(untuned.BUILD_SHAPES)

    def _prepare(self, name):
        if self.build not in untuned.BUILDS:
            raise NotImplementedError("not for this processor")  # asv's way to skip
        if "numba" in sys.modules:
            raise RuntimeError("Numba has already chosen its processor")
        os.environ.update(untuned.BUILDS[self.build])
        return super()._prepare(name)


class SweepAVX2(_Build):
    build = "AVX2"


class SweepSSE2(_Build):
    build = "SSE2"
