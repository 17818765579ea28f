"""Trains the members of every fold, and blends them."""

from typing import Any, Self

import numpy as np

from sknn._tabular.ensemble import recipe
from sknn._tabular.ensemble.interface import Fold, Settings, Task, Workers
from sknn._tabular.ensemble.members import Trained, train_fold
from sknn._tabular.ensemble.tasks import Classification, Regression
from sknn._tabular.features.encoding import encode
from sknn._tabular.reading import Table


class FoldEnsemble:
    """The `Ensemble` that `train_ensemble` makes."""

    def __init__(self, folds: list[dict[str, Any]], has_classes: bool) -> None:
        self._folds, self._has_classes = folds, has_classes
        self.shares = np.array([fold["share"] for fold in folds])

    def predict(self, table: Table) -> np.ndarray:
        return (self.shares[:, None, None] * self.predict_folds(table)).sum(axis=0)

    def predict_folds(self, table: Table) -> np.ndarray:
        kind = Classification if self._has_classes else Regression
        blends: list[Any] = [
            sum(
                member["factor"]
                * kind.outputs(member["network"], encode(table, member["encoding"]))
                for member in fold["members"]
            )
            for fold in self._folds
        ]
        return np.array([kind.expected(blend) for blend in blends])

    def state(self) -> dict[str, Any]:
        return {"folds": self._folds, "has_classes": self._has_classes}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


def train_ensemble(
    table: Table, task: Task, folds: list[Fold], settings: Settings, workers: Workers
) -> tuple[FoldEnsemble, list[np.ndarray]]:
    """Return the ensemble, and each fold's predictions for its held-out rows."""
    kind = (
        Classification(task.targets, np.arange(task.n_classes))
        if task.n_classes
        else Regression(task.targets)
    )

    def make_network(recommended: dict[str, Any], seed: int) -> Any:
        if workers.stop.is_set():
            raise KeyboardInterrupt
        parameters = (settings.network or recommended) | task.loss
        # Standardizing would undo the gains that the inputs were given.
        parameters |= {
            "max_iter": max(round(parameters["max_iter"] * settings.budget), 1),
            "standardize": False,
            "warm_start": False,
            "random_state": seed,
            "n_threads": 1,
            "device": settings.device,
            "verbose": False,
        }
        return kind.network_class(**parameters)

    def train(number: int) -> Trained:
        trained = train_fold(folds[number], table, kind, task.weights, make_network)
        if settings.verbose:
            _report(number, len(folds), trained.errors)
        return trained

    trained = workers.map(train, range(len(folds)))
    rows = np.concatenate([fold.held_out for fold in folds])
    outputs = np.concatenate([fold.outputs for fold in trained], axis=1)
    factors = kind.blend(outputs, task.targets[rows], task.weights[rows])
    # The first folds of a time series have few rows, and count for less.
    n_rows = sum(len(fold.training) for fold in folds)
    kept = [
        {
            "share": len(fold.training) / n_rows,
            "members": [
                member | {"factor": factor}
                for member, factor in zip(members, factors.tolist(), strict=True)
                if factor
            ],
        }
        for fold, (members, *_) in zip(folds, trained, strict=True)
    ]
    held_out = [kind.expected(np.tensordot(factors, one.outputs, 1)) for one in trained]
    return FoldEnsemble(kept, bool(task.n_classes)), held_out


def _report(number: int, n_folds: int, errors: list[float]) -> None:
    shares = ", ".join(map("{} {:.3g}".format, recipe.STAGE_NAMES, errors))
    # One write, or the lines of two threads would interleave.
    print(f"Fold {number + 1} of {n_folds}, held-out error: {shares}\n", end="")
