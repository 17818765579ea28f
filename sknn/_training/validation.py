"""The score and the loss on held-out rows."""

import numpy as np

from sknn._backends.interface import Dataset, Trainer
from sknn._model.heads import Head

Verdict = tuple[float, float]
"""The head's score, which is better when higher, and the loss without the penalty."""


class Validation:
    def __init__(self, data: Dataset, rows: np.ndarray, head: Head) -> None:
        self._setting, self._head = data.loss_setting, head
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if not weights.any():
            raise ValueError("The sample weights of the validation rows are all zero.")
        rows, weights = rows[weights > 0].astype(np.int64), weights[weights > 0]
        self.held_out = data.inputs, rows
        self._weights = (weights / weights.max())[:, np.newaxis]
        self._total_weight = self._weights.sum()
        self._targets = data.targets[rows].astype(np.float64)
        self._scorer = head.scorer(self._targets, self._setting, self._mean)
        self.has_ties = self._scorer.has_ties

    def _mean(self, values: np.ndarray) -> np.ndarray:
        # Unlike `@`, this wakes no BLAS threads to compete with our own, and sums each
        # epoch's rows in one order however many epochs there are.
        return np.add.reduce(values * self._weights, axis=-2) / self._total_weight

    def judge(self, trainer: Trainer) -> Verdict:
        return self.verdicts(trainer.outputs(*self.held_out)[np.newaxis])[0]

    def verdicts(self, outputs: np.ndarray) -> list[Verdict]:
        """Judge outputs of shape (epochs, rows, outputs)."""
        outputs, head = outputs.astype(np.float64, copy=False), self._head
        with np.errstate(all="ignore"):
            losses = head.mean_loss(outputs, self._targets, self._setting, self._mean)
            scores = self._scorer.score(outputs, losses)
        return list(zip(scores.tolist(), losses.tolist(), strict=True))
