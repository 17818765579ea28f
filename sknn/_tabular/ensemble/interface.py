"""What the estimators give to an ensemble, and what they get from it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sknn._tabular.reading import Table


class Fold(NamedTuple):
    """Row numbers of a table. Neither set is empty, and all their rows have weight."""

    training: np.ndarray
    held_out: np.ndarray
    seed: int


class Task(NamedTuple):
    """What there is to learn."""

    targets: np.ndarray
    """Class numbers, or (rows, targets) of about unit size. Those are centred, unless
    the loss has a log link."""
    weights: np.ndarray
    """None is negative, and those above 0 average 1."""
    n_classes: int
    """0 for regression. A fold's rows may lack some of the classes."""
    loss: dict[str, Any]
    """The MLP regressor's parameters that choose its loss. Empty for classes."""


class Settings(NamedTuple):
    budget: float
    """A factor on the epochs."""
    network: dict[str, Any] | None
    """The parameters of the user's own MLP, to follow in place of the recipe's."""
    device: str
    verbose: bool


class Workers(NamedTuple):
    map: Callable[[Callable[[Any], Any], Sequence], list]
    """Runs a function on each item, side by side, and returns the results in order."""
    stop: threading.Event
    """Set after an error or Ctrl-C. Work under way should then end soon, and what it
    returns or raises is dropped."""


class Ensemble(Protocol):
    """Predicts probabilities of classes, or targets in the units of the `Task`.

    It never changes once it is trained, so any thread may use it.
    """

    @property
    def shares(self) -> np.ndarray:
        """What each fold counts for. They add up to 1."""

    def predict(self, table: Table) -> np.ndarray:
        """Return (rows, outputs): the average of `predict_folds`, by `shares`."""

    def predict_folds(self, table: Table) -> np.ndarray:
        """Return (folds, rows, outputs)."""

    def state(self) -> dict[str, Any]:
        """Return what predicting needs, as builtins and arrays."""
