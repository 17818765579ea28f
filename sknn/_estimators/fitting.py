"""One call of `fit`: all the rows at once, a validation split, and any solver."""

from typing import Any

import numpy as np

from sknn._estimators import parameters, resuming
from sknn._estimators.call import Call
from sknn._estimators.problem import Problem
from sknn._training import randomness
from sknn._training.divergence import Alarm
from sknn._training.epochs import Epochs
from sknn._training.lbfgs import LBFGS
from sknn._training.run import Memory, Options
from sknn._training.validation import Validation


class Fit(Call):
    def __init__(self, model: Any, options: Options, problem: Problem) -> None:
        X, y, weights = problem.rows
        if weights is not None and not weights.any():
            raise ValueError(
                "Sample weights must contain at least one non-zero number."
            )
        is_lbfgs, fraction = options.solver == "lbfgs", float(model.validation_fraction)
        splits = options.early_stopping and not (is_lbfgs or problem.held_out)
        if splits:
            randomness.check_split(len(y), fraction, problem.strata())
        super().__init__(model, options, problem, is_stream=False)
        self._fingerprint = resuming.fingerprint(
            X,
            y,
            weights,
            splits and fraction,
            [parameters.plain(getattr(model, n, None)) for n in parameters.OBJECTIVE],
        )
        is_same_problem = self._weights is not None and self._old.fingerprint == (
            resuming.with_weights(self._fingerprint, self._weights)
        )
        state, memory = self._start(True, is_same_problem)
        if self._weights is None:
            self._standardizer.silence_constants(self.network.split(state[0]))
        self._validation, self._order = None, np.arange(len(y), dtype=np.int64)
        if splits:
            self._hold_out(fraction, memory)
        elif problem.held_out and not is_lbfgs:
            data = self._standardizer.dataset(problem.held_out, self.network.dtype)
            rows = np.arange(len(data.targets), dtype=np.int64)
            self._validation = Validation(data, rows, problem.loss)
        # Kernels trust the order, so a fingerprint alone is no proof that it fits.
        if memory.order is not None and memory.order.max() < len(y):
            self._order = np.array(memory.order)
        memory.order = self._order if model.warm_start else None
        batch_size = "full" if is_lbfgs else model.batch_size
        plan = self._plan(parameters.rows_per_batch(batch_size, len(self._order)))
        trainer, self.max_iter = (
            self._new_trainer(plan, state, memory),
            options.max_iter,
        )
        self.run = (LBFGS if is_lbfgs else Epochs)(trainer, plan, self.options, memory)

    def _hold_out(self, fraction: float, memory: Memory) -> None:
        problem, is_first = self.problem, self._split_stream is None
        if is_first:
            self._split_stream = memory.stream
        generator = randomness.generator_of(self._split_stream)
        self._order, rows = randomness.hold_out(
            len(self._order), fraction, problem.strata(), generator
        )
        if is_first:
            memory.stream = randomness.stream_of(generator)
        weights = self._data.weights
        if weights is not None and not weights[self._order].any():
            raise ValueError("The sample weights of the training rows are all zero.")
        self._validation = Validation(self._data, rows, problem.loss)

    def _solve(self) -> None:
        if isinstance(self.run, Epochs):
            standardizer, is_new = self._standardizer, self._weights is None
            usual = standardizer.untrained_loss if is_new else standardizer.usual_loss
            alarm = Alarm(self.options, self.run.plan, usual)
            self.run.fit(self._order, self._validation, alarm)
        elif isinstance(self.run, LBFGS):
            self.run.fit(self._order)
