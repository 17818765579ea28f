"""Trains one network of one fold."""

import math
import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sknn._backends import get_backend
from sknn._backends.interface import Inputs, Network
from sknn._data.rows import Rows
from sknn._tabular.ensemble.objective import Objective
from sknn._tabular.ensemble.recipe import Training
from sknn._training.learner import Learner
from sknn._training.problem import Problem
from sknn._training.run import Run

# A network is judged as this share of a blend with the earlier stages. Alone, it would
# stop too soon for an ensemble, in which much of its own scatter cancels.
OWN_SHARE = 0.3
# Solving for the last layer pays only if less of the variance than this is left.
SOLVED_BELOW = 0.1
# Relative to the mean eigenvalue. Below the last, float32 loses what is gained.
PENALTIES = 10.0 ** np.arange(0, -9, -2)
# A smaller gain on the held-out rows could be luck.
WORTHWHILE_ERROR = 0.98


class Examples(NamedTuple):
    inputs: np.ndarray
    objective: Objective


class Member:
    """A trained network, ready to run on the device that trained it."""

    def __init__(self, network: Network, parameters: np.ndarray, device: str) -> None:
        self.network, self.parameters = network, parameters
        self.predictor: Any = get_backend(device).Predictor(network, 1)
        self.predictor.bind_flat(parameters)

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return (rows, outputs) before the link."""
        return self.predictor.predict(Inputs(inputs), "identity").astype(np.float64)


class Supervisor:
    """After each epoch: penalizes idle inputs, averages weights, and keeps the best."""

    best: np.ndarray | None = None
    _average: Any = 0.0

    def __init__(
        self,
        training: Training,
        held_out: Examples,
        earlier: np.ndarray | None,
        stop: threading.Event,
    ) -> None:
        """`earlier` holds the earlier stages' mean outputs for the held-out rows."""
        self._training, self._stop, self._earlier = training, stop, earlier
        self._inputs, self._objective = Inputs(held_out.inputs), held_out.objective
        self._rows = np.arange(len(held_out.inputs), dtype=np.int64)
        self._epoch = self._best_epoch = 0
        self._best_loss = math.inf

    def begin_iteration(self, run: Run) -> None:
        self._epoch += 1

    def announce(self, message: str) -> None:
        """Members train silently."""

    def end_iteration(self, run: Run) -> bool:
        config, sparsity, averaged_share = self._training
        state, progress = run.trainer.state(1), self._epoch / config.max_iter
        if sparsity:
            # Chance alone moves a weight by about the rate times the root of the steps.
            rate = config.learning_rate_init * math.cos(math.pi * progress / 2) ** 2
            chance = rate * math.sqrt(run.n_rows / run.plan.batch_size)
            shrink_rows(run.plan.network.split(state[0])[0][1:], sparsity * chance)
        # The last weights of a cosine schedule are steady, and better than any average.
        span = min(averaged_share * config.max_iter, self._epoch, progress**-4)
        self._average = self._average + (state - self._average) / max(span, 1)
        run.trainer.load(self._average)
        loss = self._loss(run.trainer.outputs(self._inputs, self._rows))
        run.trainer.load(state)
        if loss < self._best_loss:
            self.best = self._average[0]
            self._best_loss, self._best_epoch = loss, self._epoch
        is_stale = self._epoch - self._best_epoch > config.n_iter_no_change
        return is_stale or self._stop.is_set()

    def _loss(self, outputs: np.ndarray) -> float:
        outputs = outputs.astype(np.float64)
        if self._earlier is not None:
            outputs = self._earlier + OWN_SHARE * (outputs - self._earlier)
        with np.errstate(all="ignore"):
            return self._objective.loss(outputs)


def shrink_rows(weights: np.ndarray, amount: float) -> None:
    """Lower each row's root mean square, down to 0: the group lasso's proximal step."""
    sizes = np.sqrt(np.einsum("ij,ij->i", weights, weights) / weights.shape[1])
    weights *= (1 - amount / np.maximum(sizes, max(amount, 1e-30)))[:, np.newaxis]


def train_member(
    training: Training,
    examples: Examples,
    held_out: Examples,
    earlier: np.ndarray | None,
    seed: int,
    stop: threading.Event,
) -> Member:
    config, (inputs, objective) = replace(training.config, random_state=seed), examples
    weights = objective.weights if np.ptp(objective.weights) else None
    learner, supervisor = Learner(), Supervisor(training, held_out, earlier, stop)
    problem = Problem(Rows(inputs, objective.y, weights), objective.head)
    learner.fit(config, problem, [supervisor])
    fitted: Any = learner.fitted
    best = fitted.parameters if supervisor.best is None else supervisor.best
    member = Member(fitted.network, best.copy(), config.device)
    if objective.head.loss == "squared_error" and config.hidden_layer_sizes:
        error = held_out.objective.unexplained(member.outputs(held_out.inputs))
        if error < SOLVED_BELOW:
            solve_last_layer(member, examples, held_out)
    return member


def solve_last_layer(member: Member, examples: Examples, held_out: Examples) -> None:
    """Correct a regressor's last layer by ridge regression, if held-out rows gain.

    On precise targets this removes the error that Adam would need thousands of epochs
    for.
    """

    def weighted(inputs: np.ndarray, objective: Objective) -> tuple[Any, Any]:
        hidden = member.predictor.hidden(Inputs(inputs), len(member.network.layers) - 2)
        roots = np.sqrt(objective.weights)[:, np.newaxis]
        return np.hstack([roots, hidden * roots]), objective.y * roots

    start = member.network.split(member.parameters)[-1]
    (hidden, targets), (held_hidden, held_targets) = (
        weighted(*examples),
        weighted(*held_out),
    )
    values, vectors = np.linalg.eigh(hidden.T @ hidden)
    pull = vectors.T @ (hidden.T @ (targets - hidden @ start))
    layers = [start] + [
        start + vectors @ (pull / (values + penalty * values.mean())[:, np.newaxis])
        for penalty in PENALTIES
    ]
    errors = [np.sum((held_hidden @ layer - held_targets) ** 2) for layer in layers]
    if min(errors) < WORTHWHILE_ERROR * errors[0]:
        start[...] = layers[np.argmin(errors)]
        member.predictor.bind_flat(member.parameters)
