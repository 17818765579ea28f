"""Telling a run that has blown up from one whose loss is merely large."""

from collections.abc import Callable

import numpy as np

from sknn._backends.interface import Dataset
from sknn._host.surveys import survey
from sknn._model.heads import Head
from sknn._training.config import Config

# A loss this many times the first epoch's, or a sane model's, has diverged.
BLOW_UP = 1e4


class Alarm:
    """Watches the loss of one output, without the penalty.

    Many outputs or a strong penalty make a healthy run's reported loss large.
    """

    def __init__(self, config: Config, head: Head, usual: Callable[[], float]) -> None:
        """`usual` gives the order of magnitude of a sane loss. It may be slow."""
        self._config, self._head, self._usual = config, head, usual
        self._n_losses = head.n_losses
        self._losses: list[float] = []
        self._ceiling: float | None = None

    def check_epoch(self, loss: float) -> None:
        """Raise if this epoch's finite loss is past any recovery."""
        self._losses.append(loss := loss / self._n_losses)
        if loss > BLOW_UP and (
            loss > BLOW_UP * self._losses[0] or self._exceeds(loss / BLOW_UP)
        ):
            raise divergence_error(self._config, f"The loss grew to {loss:.3g}.")

    def check_result(self) -> None:
        """Raise if the run has ended far from any sane model."""
        losses = self._losses
        loss = min(losses) if self._config.early_stopping else losses[-1]
        if self._exceeds(loss):
            raise divergence_error(self._config, f"The loss ended at {loss:.3g}.")

    def _exceeds(self, loss: float) -> bool:
        if loss <= BLOW_UP or not self._head.has_usual_loss:
            return False
        self._ceiling = self._ceiling or BLOW_UP * self._usual()
        return loss > self._ceiling


def usual_loss(data: Dataset) -> float:
    """Return the order of magnitude of a sane loss, which is 1 on standardized rows.

    A network's outputs start out as large as its inputs.
    """
    size, (X, offset, factor) = 1.0, data.inputs
    for values, shift, gain in ((X, offset, factor), (data.targets, None, None)):
        profile = survey(values, data.weights)
        sizes = np.hypot(
            profile.mean - (0 if shift is None else shift), profile.deviation
        )
        size = max(size, float((sizes * (1 if gain is None else gain)).max()))
    return size * size


def divergence_error(config: Config, symptom: str | None = None) -> ValueError:
    # Programs match on scikit-learn's words for the non-finite case.
    symptom = symptom or (
        "Solver produced non-finite parameter weights. The input data may contain "
        "large values and need to be preprocessed."
    )
    advice = (
        "Look for extreme values in the data"
        if config.standardize
        else "Use standardize=True"
    )
    if config.solver != "lbfgs":
        advice += f", or try a learning_rate_init below {config.learning_rate_init:g}"
    return ValueError(f"Training diverged. {symptom} {advice}.")
