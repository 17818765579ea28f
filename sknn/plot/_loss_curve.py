"""The loss after each epoch."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sknn.plot._common import as_text, axes_or_new, unwrap


class LossCurveDisplay:
    """The loss after each epoch of training.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    training_loss : sequence of float
        The loss of each epoch, the first being epoch 1.
    validation_loss : sequence of float, default=None
        The loss on held-out rows after each of the last epochs.
    best_epoch : int, default=None
        The epoch whose weights early stopping kept.
    name : str, default=None
        What the legend calls the model.

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
        The training curve and then, where there is one, the validation curve and the
        line at the best epoch.
    ax_ : matplotlib.axes.Axes
        The axes that hold them.
    figure_ : matplotlib.figure.Figure
        The figure that holds the axes.
    """

    def __init__(
        self,
        *,
        training_loss: Sequence[float],
        validation_loss: Sequence[float] | None = None,
        best_epoch: int | None = None,
        name: str | None = None,
    ) -> None:
        self.training_loss, self.validation_loss = training_loss, validation_loss
        self.best_epoch, self.name = best_epoch, name

    def plot(
        self, ax: Axes | None = None, *, name: str | None = None, **kwargs: Any
    ) -> Self:
        """Draw the curves. The axis of losses is logarithmic if all are positive.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure. Several models can share one.
        name : str, default=None
            Takes the place of the display's own name.
        **kwargs : dict
            Passed to `ax.plot` for the training curve, whose colour the others take.

        Returns
        -------
        display : LossCurveDisplay
            This display.
        """
        ax = axes_or_new(ax)
        name = self.name if name is None else name
        suffix = "" if name is None else f" ({as_text(name)})"
        epochs = np.arange(1, len(self.training_loss) + 1)

        marker = "o" if len(epochs) == 1 else ""
        style: dict[str, Any] = {"label": f"Training{suffix}", "marker": marker}
        self.lines_ = ax.plot(epochs, self.training_loss, **style | kwargs)
        style = {"color": self.lines_[0].get_color(), "marker": marker}
        if self.validation_loss is not None:
            # A warm start may have begun to validate late.
            last = epochs[len(epochs) - len(self.validation_loss) :]
            label = f"Validation{suffix}"
            self.lines_ += ax.plot(
                last, self.validation_loss, linestyle="--", label=label, **style
            )
        is_positive = all(
            np.all(np.greater(line.get_ydata(), 0)) for line in self.lines_
        )
        if self.best_epoch is not None:
            label = f"Best epoch: {self.best_epoch}{suffix}"
            self.lines_.append(
                ax.axvline(
                    self.best_epoch, color=style["color"], linestyle=":", label=label
                )
            )

        ax.set(xlabel="Epoch", ylabel="Loss", yscale="log" if is_positive else "linear")
        ticks = MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1)
        ax.xaxis.set_major_locator(ticks)
        ax.legend(loc="best")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        ax: Axes | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curves of a fitted model.

        Parameters
        ----------
        estimator : estimator
            An MLP of sknn or of scikit-learn, a pipeline that ends in one, or a search
            that has refitted either.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. None makes a new figure. Several models can share one.
        name : str, default=None
            What the legend calls the model.
        **kwargs : dict
            Passed to `ax.plot` for the training curve, whose colour the others take.

        Returns
        -------
        display : LossCurveDisplay
            The display, already drawn.
        """
        _, model = unwrap(estimator)
        if not getattr(model, "loss_curve_", None):
            raise ValueError(f"This {type(model).__name__} has no loss_curve_ to draw.")
        # Copies, because further training extends the model's lists.
        validation_loss = getattr(model, "validation_loss_curve_", None)
        display = cls(
            training_loss=list(model.loss_curve_),
            validation_loss=list(validation_loss) if validation_loss else None,
            best_epoch=_best_epoch(model),
            name=name,
        )
        return display.plot(ax, **kwargs)


def _best_epoch(model: Any) -> int | None:
    best = getattr(model, "best_validation_score_", None)
    scores = getattr(model, "validation_scores_", None) or []
    losses = getattr(model, "validation_loss_curve_", None) or [0] * len(scores)
    # The curves all end at the last epoch. Of equal scores, the lowest loss is kept.
    backwards = zip(
        scores[::-1], losses[::-1], range(len(model.loss_curve_), 0, -1), strict=False
    )
    ties = [(loss, epoch) for score, loss, epoch in backwards if score == best]
    return min(ties)[1] if ties else None
