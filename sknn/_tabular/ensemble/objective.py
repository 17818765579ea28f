"""A task's loss on chosen rows, for stopping, blending and weighing columns."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from sknn._formulas.activations import LINKS
from sknn._formulas.losses import ELEMENTWISE_LOSSES
from sknn._model import heads
from sknn._model.scaling import UNSCALED
from sknn._tabular.ensemble.interface import Task

# A blend leans to equal shares as strongly as this many held-out rows would make it.
PRIOR_ROWS = 10.0
# A network with a smaller share is not worth storing and running.
SMALLEST_SHARE = 0.01


class Objective(NamedTuple):
    """Its methods take outputs before the link, as (rows, outputs)."""

    head: heads.Head
    y: np.ndarray
    """As a learner takes it."""
    weights: np.ndarray
    setting: np.ndarray | None

    @classmethod
    def of(cls, task: Task) -> Self:
        y = task.targets.reshape(len(task.targets), -1)
        if task.n_classes:
            head = heads.classification_head(task.n_classes)
        else:
            head = heads.regression_head(n_targets=y.shape[1], **task.loss)
        return cls(head, y, task.weights, head.setting(UNSCALED, None))

    def take(self, rows: np.ndarray | slice) -> Self:
        return self._replace(y=self.y[rows], weights=self.weights[rows])

    @property
    def has_classes(self) -> bool:
        return self.head.link in ("logistic", "softmax")

    def mean(self, values: np.ndarray) -> Any:
        return self.weights @ values / self.weights.sum()

    def matrix(self) -> np.ndarray:
        """Return what the outputs should be after the link."""
        if self.head.link == "softmax":
            return (self.y == np.arange(self.head.n_outputs)).astype(np.float32)
        return self.head.targets(self.y, UNSCALED)

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        if self.head.link == "softmax":
            return softmax(outputs, axis=-1)
        return LINKS[self.head.link](outputs)[0]

    def loss(self, outputs: np.ndarray) -> float:
        targets = self.head.targets(self.y, UNSCALED)
        return self.head.mean_loss(outputs[None], targets, self.setting, self.mean)[0]

    def slopes(self, outputs: np.ndarray) -> np.ndarray:
        """Return each row's gradient of the loss. Outputs may have a leading axis."""
        if self.head.link == "softmax":
            return self.expected(outputs) - self.matrix()
        setting = (None, None) if self.setting is None else self.setting
        return ELEMENTWISE_LOSSES[self.head.loss](outputs, self.matrix(), *setting)[1]

    def unexplained(self, outputs: np.ndarray) -> float:
        """Return the squared error over the variance, of all outputs together."""
        targets = self.matrix()
        error, variance = (
            self.mean((targets - guess) ** 2).sum()
            for guess in (self.expected(outputs), self.mean(targets))
        )
        return float(error / variance) if variance else 1.0

    def blend(self, outputs: np.ndarray) -> np.ndarray:
        """Return the factors of (networks, rows, outputs) with the least loss.

        For classes their sum is free, so that it is also the inverse temperature.
        """
        equal = np.full(len(outputs), 1 / len(outputs))
        # On a log scale, precise targets weigh against the prior as noisy ones do.
        scale: Any = (
            float if self.has_classes else lambda loss: np.log(loss + 1e-30) / 2
        )

        def cost(factors: np.ndarray) -> float:
            drift = np.sum((factors - equal) ** 2) * PRIOR_ROWS / (2 * len(self.y))
            return scale(self.loss(np.tensordot(factors, outputs, 1))) + drift

        # With classes, a floor keeps them in order where held-out rows show no skill.
        floor = SMALLEST_SHARE if self.has_classes else 0
        adds_to_one = {"type": "eq", "fun": lambda factors: factors.sum() - 1}
        factors = minimize(
            cost,
            equal,
            method="SLSQP",
            bounds=[(floor, None)] * len(equal),
            constraints=() if self.has_classes else adds_to_one,
        ).x
        kept = np.where(factors > SMALLEST_SHARE * factors.sum(), factors, 0)
        return kept * (factors.sum() / kept.sum())
