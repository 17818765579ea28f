"""What the displays share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def as_text(name: object) -> str:
    """Between dollar signs, matplotlib would read a name as a formula."""
    return str(name).replace("$", r"\$")


def unwrap(estimator: Any) -> tuple[list[Pipeline], Any]:
    """Return the transformers and the model inside any searches and pipelines."""
    check_is_fitted(estimator)
    if isinstance(estimator, Pipeline):
        transformers, model = unwrap(estimator[-1])
        return [estimator[:-1]] * (len(estimator) > 1) + transformers, model
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_)
    return [], estimator
