"""The score and the loss on held-out rows."""

from typing import NamedTuple

import numpy as np

from sknn._backends.interface import Dataset, Trainer
from sknn._model.heads import Head


class Verdict(NamedTuple):
    score: float
    """The head's: R², accuracy, or the negated loss. Higher is better."""
    loss: float
    """As the training loss is reported, without the penalty."""


class Validation:
    def __init__(self, data: Dataset, rows: np.ndarray, head: Head) -> None:
        self._inputs, self._setting, self._head = data.inputs, data.loss_setting, head
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if not weights.any():
            raise ValueError("The sample weights of the validation rows are all zero.")
        self._rows, weights = rows[weights > 0].astype(np.int64), weights[weights > 0]
        self._weights = weights / weights.max()
        self._total_weight = self._weights.sum()
        self._targets = data.targets[self._rows].astype(np.float64)
        self._scorer = head.scorer(self._targets, self._setting, self._mean)
        self.has_ties = self._scorer.has_ties

    def _mean(self, values: np.ndarray) -> np.ndarray:
        # Unlike `@`, this wakes no BLAS threads to compete with our own.
        return np.einsum("i,i...", self._weights, values) / self._total_weight

    def judge(self, trainer: Trainer) -> Verdict:
        outputs = trainer.outputs(self._inputs, self._rows)
        outputs = outputs.astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            loss = self._head.mean_loss(
                outputs, self._targets, self._setting, self._mean
            )
            return Verdict(float(self._scorer.score(outputs, loss)), loss)
