"""What all solvers share: their options, what they remember, and who watches them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sknn._backends.interface import Epoch, Plan, Trainer
from sknn._formulas.losses import LOSSES


class Options(NamedTuple):
    """The estimator's parameters of the same names."""

    solver: str
    alpha: float
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    tol: float
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    dropout: float
    weight_decay: float
    standardize: bool | str

    @property
    def optimizer(self) -> str:
        if self.solver == "sgd":
            return "nesterov" if self.nesterovs_momentum else "momentum"
        return "record" if self.solver == "lbfgs" else self.solver


@dataclass
class Memory:
    """What one call of a solver leaves for the next. Its arrays are never edited."""

    solver: str
    stream: np.ndarray
    """The state of the generator that shuffles."""
    dropout_seed: int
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


class Observer(Protocol):
    def begin_iteration(self, run: "Run") -> None: ...

    def end_iteration(self, run: "Run") -> bool:
        """Return whether training should stop."""

    def announce(self, message: str) -> None: ...


class Run:
    """One call of a solver. Whenever it is cut short, `state` is a usable model."""

    def __init__(
        self, trainer: Trainer, plan: Plan, options: Options, memory: Memory
    ) -> None:
        self.trainer, self.plan, self.options, self.memory = (
            trainer,
            plan,
            options,
            memory,
        )
        self.observers: Sequence[Observer] = ()
        self.losses: list[float] = []
        self.validation_scores: list[float] = []
        self.validation_losses: list[float] = []
        self.first_loss = math.nan
        """Before any iteration, if the solver finds that out."""
        self.n_rows_trained = 0
        self.shortfall: str | None = None
        """Why the result may not have converged."""
        n_outputs = plan.network.sizes[-1]
        self._loss_divisor = n_outputs if LOSSES[plan.loss].averages_outputs else 1

    def state(self) -> np.ndarray:
        """Return the parameters to keep, with any moments in further rows."""
        raise NotImplementedError

    def _reported_loss(self, epoch: Epoch) -> float:
        return epoch.loss / self._loss_divisor + epoch.penalty

    def _begin_iteration(self) -> None:
        for observer in self.observers:
            observer.begin_iteration(self)

    def _end_iteration(self) -> bool:
        stops = False
        for observer in self.observers:
            stops |= observer.end_iteration(self)
        return stops
