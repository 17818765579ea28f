"""The score and the loss on held-out rows."""

from typing import NamedTuple

import numpy as np

from sknn._backends.interface import Dataset, Trainer
from sknn._formulas.activations import LINKS
from sknn._formulas.losses import LOSSES, REGRESSION_LOSSES


class Verdict(NamedTuple):
    score: float
    """R², accuracy, or the negated loss where R² would mislead. Higher is better."""
    loss: float
    """As the training loss is reported, without the penalty."""


class Validation:
    def __init__(self, data: Dataset, rows: np.ndarray, loss: str) -> None:
        self._inputs, self._setting, self._loss = (
            data.inputs,
            data.loss_setting,
            LOSSES[loss],
        )
        self._is_classification = loss not in REGRESSION_LOSSES
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if not weights.any():
            raise ValueError("The sample weights of the validation rows are all zero.")
        self._rows, self._weights = rows[weights > 0], weights[weights > 0]
        self._total_weight = self._weights.sum()
        self._targets = data.targets[self._rows].astype(np.float64)
        self._variance = self._mean((self._targets - self._mean(self._targets)) ** 2)
        self.has_ties = self._is_classification or not self._variance.any()
        """Whether the score can stay flat while the model improves."""

    def _mean(self, values: np.ndarray) -> np.ndarray:
        # Unlike `@`, this wakes no BLAS threads to compete with our own.
        return np.einsum("i,i...", self._weights, values) / self._total_weight

    def judge(self, trainer: Trainer) -> Verdict:
        outputs = trainer.outputs(self._inputs, self._rows).astype(
            np.float64, copy=False
        )
        with np.errstate(all="ignore"):
            if self._loss.formula is None:
                return self._judge_classes(outputs)
            losses = self._mean(
                self._loss.formula(outputs, self._targets, self._setting)[0]
            )
            loss = float(losses.sum()) / (
                len(losses) if self._loss.averages_outputs else 1
            )
            if self._loss.judged_by_loss:
                return Verdict(-loss, loss)
            if self._is_classification:
                is_right = ((outputs > 0) == self._targets).all(axis=1)
                return Verdict(float(self._mean(is_right)), loss)
            predicted, _ = LINKS[self._loss.link](outputs)
            errors = self._mean((predicted - self._targets) ** 2)
            scores = np.where(
                self._variance > 0, 1 - errors / self._variance, errors == 0
            )
            return Verdict(float(scores.sum()) / len(scores), loss)

    def _judge_classes(self, outputs: np.ndarray) -> Verdict:
        rows, labels = np.arange(len(outputs)), self._targets[:, 0].astype(np.intp)
        chosen = outputs.argmax(axis=1)
        outputs -= outputs[rows, chosen, np.newaxis]
        losses = np.log(np.einsum("ij->i", np.exp(outputs))) - outputs[rows, labels]
        return Verdict(float(self._mean(chosen == labels)), float(self._mean(losses)))
