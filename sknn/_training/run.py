"""What all solvers share: what they remember and record, and who watches them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sknn._backends.interface import Plan, Trainer
from sknn._model.heads import Head
from sknn._training.config import Config

RATE_CUT = 5.0
"""What the "adaptive" schedule divides its rate by at each plateau."""


@dataclass
class Memory:
    """What one call leaves for the next. A call works on a copy, and edits no array."""

    solver: str
    shuffler: np.ndarray
    """The state of the generator that shuffles."""
    dropout_seed: int
    splitter: np.ndarray | None = None
    """That state before the validation split was drawn, to draw the split again."""
    n_counted: int = 0
    total_weight: float = 0.0
    """The rows of positive weight since the scales were chosen, and their weight."""
    was_trained: bool = False
    """Whether the network had learned anything before those rows."""
    # The rest belongs to one problem and one solver.
    fingerprint: int | None = None
    """Of the last `fit`'s problem, by which a warm start knows it again."""
    moments: np.ndarray | None = None
    order: np.ndarray | None = None
    """The last epoch's order of rows, which the next epoch permutes."""
    step: int = 0
    rows_seen: int = 0
    rate_cuts: int = 0
    bad_epochs: int = 0
    best_loss: float = math.inf
    best_score: float = -math.inf
    loss_at_best_score: float = math.inf

    def copy(self) -> "Memory":
        return Memory(*vars(self).values())

    def learning_rate(self, config: Config) -> float:
        """Return the rate that SGD's schedules have come to. Cosines are left out."""
        rate, schedule = config.learning_rate_init, config.learning_rate
        if config.solver == "sgd" and schedule == "invscaling":
            return rate * (self.rows_seen + 1) ** -config.power_t
        if config.solver == "sgd" and schedule == "adaptive":
            return rate / RATE_CUT**self.rate_cuts
        return rate

    def for_new_problem(self, solver: str) -> "Memory":
        return Memory(
            solver,
            self.shuffler,
            self.dropout_seed,
            self.splitter,
            self.n_counted,
            self.total_weight,
            self.was_trained,
        )


class History:
    """What one call has recorded."""

    first_loss = math.nan
    """Before any iteration, if the solver finds that out."""
    n_rows_trained = 0
    shortfall: str | None = None
    """Why the result may not have converged."""
    importances: np.ndarray | None = None
    """Of the columns of X, after a fit that has come to its end."""

    def __init__(self) -> None:
        self.losses: list[float] = []
        self.validation_scores: list[float] = []
        self.validation_losses: list[float] = []


class Observer(Protocol):
    def begin_iteration(self, run: "Run") -> None: ...

    def end_iteration(self, run: "Run") -> bool:
        """Return whether training should stop."""

    def announce(self, message: str) -> None: ...


class Run:
    """A solver and its trainer. If it is cut short, `save` gives a usable model."""

    n_moments = 0

    def __init__(
        self, trainer: Trainer, plan: Plan, config: Config, head: Head
    ) -> None:
        self.trainer, self.plan, self.config, self.head = trainer, plan, config, head
        self._loss_divisor = head.n_outputs if head.averages_outputs else 1

    def begin(
        self, memory: Memory, alpha: float, observers: Sequence[Observer], n_rows: int
    ) -> History:
        """Start a call. `alpha` is the penalty in the units of its sample weights."""
        self.memory, self.alpha, self.observers = memory, alpha, observers
        self.n_rows = n_rows
        self.history = history = History()
        return history

    def save(self, parameters: np.ndarray, moments: np.ndarray) -> bool:
        """Write the state to keep, unless any of it is not finite, and say which."""
        raise NotImplementedError

    def _reported_loss(self, loss: float, penalty: float) -> float:
        return loss / self._loss_divisor + penalty

    def _begin_iteration(self) -> None:
        for observer in self.observers:
            observer.begin_iteration(self)

    def _end_iteration(self) -> bool:
        stops = False
        for observer in self.observers:
            stops |= observer.end_iteration(self)
        return stops
