"""Telling a run that has blown up from one whose loss is merely large."""

import math
from collections.abc import Callable

from sknn._backends.interface import Epoch, Plan
from sknn._formulas.losses import LOSSES
from sknn._training.run import Options

# A loss this many times the first epoch's, or a sane model's, has diverged.
BLOW_UP = 1e4


class Alarm:
    """Watches the loss of one output, without the penalty.

    Many outputs or a strong penalty make a healthy run's reported loss large.
    """

    def __init__(
        self, options: Options, plan: Plan, usual: Callable[[], float]
    ) -> None:
        """`usual` gives the order of magnitude of a sane loss. It may be slow."""
        self._options, self._plan, self._usual = options, plan, usual
        self._losses: list[float] = []
        self._ceiling: float | None = None

    def check_epoch(self, epoch: Epoch) -> None:
        """Raise if this epoch's loss is past any recovery."""
        if not math.isfinite(epoch.loss + epoch.penalty):
            raise divergence_error(self._options)
        is_softmax = LOSSES[self._plan.loss].formula is None
        loss = epoch.loss / (1 if is_softmax else self._plan.network.sizes[-1])
        self._losses.append(loss)
        if loss > BLOW_UP * max(self._losses[0], 1) or self._exceeds(loss / BLOW_UP):
            raise divergence_error(self._options, f"The loss grew to {loss:.3g}.")

    def check_result(self) -> None:
        """Raise if the run has ended far from any sane model."""
        losses = self._losses
        loss = min(losses) if self._options.early_stopping else losses[-1]
        if self._exceeds(loss):
            raise divergence_error(self._options, f"The loss ended at {loss:.3g}.")

    def _exceeds(self, loss: float) -> bool:
        # One outlying row can give a healthy Poisson model any loss.
        if loss <= BLOW_UP or self._plan.loss == "poisson":
            return False
        self._ceiling = self._ceiling or BLOW_UP * self._usual()
        return loss > self._ceiling


def divergence_error(options: Options, symptom: str | None = None) -> ValueError:
    # Programs match on scikit-learn's words for the non-finite case.
    symptom = symptom or (
        "Solver produced non-finite parameter weights. The input data may contain "
        "large values and need to be preprocessed."
    )
    advice = (
        "Look for extreme values in the data"
        if options.standardize
        else "Use standardize=True"
    )
    if options.solver != "lbfgs":
        advice += f", or try a learning_rate_init below {options.learning_rate_init:g}"
    return ValueError(f"Training diverged. {symptom} {advice}.")
