"""One call of `partial_fit`. It may bring one row, so its set-up is kept short."""

from operator import is_
from typing import Any, NamedTuple

import numpy as np

from sknn._backends.interface import Plan, Trainer
from sknn._estimators import parameters
from sknn._estimators.call import Call
from sknn._estimators.problem import Problem
from sknn._estimators.scaling import Weights
from sknn._training.divergence import Alarm
from sknn._training.epochs import Epochs
from sknn._training.run import Options

# Before this many rows, a change of scaling is noise that the model should ignore.
SETTLED_ROWS = 200
# Calls of up to this many rows share a trainer, whatever their sizes.
SHORT_CALL = 256


class Spare(NamedTuple):
    """The last call's trainer, whose buffers are slow to set up, and what it knew."""

    trainer: Trainer
    plan: Plan
    device: str
    weights: Weights
    marks: tuple


def _marks(model: Any, options: Options) -> tuple:
    """Objects of which one is replaced if a user changes parameters or layers."""
    return (
        options,
        model._state,
        model.out_activation_,
        *model.coefs_,
        *model.intercepts_,
    )


class PartialFit(Call):
    run: Epochs

    def __init__(
        self, model: Any, options: Options, problem: Problem, spare: Spare | None
    ) -> None:
        X, n_rows = problem.rows.X, len(problem.rows.y)
        self._given_options, self.max_iter = options, 1
        known = None
        if spare is not None and "coefs_" in model.__dict__:
            marks, (n_features, *_, n_outputs) = (
                _marks(model, options),
                spare.plan.network.sizes,
            )
            if (
                len(marks) == len(spare.marks)
                and all(map(is_, marks, spare.marks))
                and (X.shape[1], problem.n_outputs) == (n_features, n_outputs)
                and problem.loss == spare.plan.loss
            ):
                known = spare.plan.network, spare.weights
        super().__init__(model, options, problem, True, known)
        old = self._old
        # Otherwise the network keeps its weights, as it would behind a running scaler.
        flips = old.scaling.standardized != self._standardizer.scaling.standardized
        is_settled = not 0 < old.statistics.n_rows < SETTLED_ROWS
        state, memory = self._start(flips and is_settled, True)
        memory.order = None
        plan = self._plan(
            parameters.rows_per_batch(model.batch_size, n_rows, SHORT_CALL)
        )
        if spare and memory.moments is not None and spare[1:3] == (plan, model.device):
            # An untouched model's moments are in the trainer already.
            trainer = spare.trainer
            trainer.load(state if known else np.vstack([state, memory.moments]))
        else:
            trainer = self._new_trainer(plan, state, memory)
        self.run = Epochs(trainer, plan, self.options, memory)

    def _solve(self) -> None:
        order = np.arange(len(self.problem.rows.y), dtype=np.int64)
        alarm = Alarm(self.options, self.run.plan, self._standardizer.usual_loss)
        self.run.continue_once(order, alarm)

    def spare(self) -> Spare:
        """Return what the next call can use, once this one is published."""
        model, run = self.model, self.run
        weights = Weights(
            [*model.coefs_], [*model.intercepts_], model._state.precise_intercepts
        )
        marks = _marks(model, self._given_options)
        return Spare(run.trainer, run.plan, model.device, weights, marks)
