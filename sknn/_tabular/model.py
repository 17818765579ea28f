"""A fitted tabular model. It never changes, so any thread may use it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sknn._tabular.ensemble.interface import Ensemble
from sknn._tabular.outputs.classes import Classes
from sknn._tabular.outputs.intervals import Errors, Intervals
from sknn._tabular.outputs.targets import Targets
from sknn._tabular.reading import Reader, Table
from sknn._tabular.threads import count_threads, make_workers

# Few enough for a block's inputs and hidden values to stay in the cache.
BLOCK_ROWS = 256
# BLAS starts no threads for so few rows, so they are spared the time to limit it.
FEW_ROWS = 16


class Predictor(NamedTuple):
    ensemble: Ensemble
    outputs: Targets | Classes

    def predict(self, table: Table) -> np.ndarray:
        """Return (rows, outputs): targets in the user's units, or probabilities."""
        raw = self.ensemble.predict(self.outputs.network_table(table))
        return self.outputs.predictions(raw, table)

    def predict_folds(self, table: Table) -> np.ndarray:
        """Return (folds, rows, outputs), as the ensemble gives them."""
        return self.ensemble.predict_folds(self.outputs.network_table(table))


class TabularModel(NamedTuple):
    reader: Reader
    predictor: Predictor
    intervals: Intervals | None
    """None for a classifier."""
    explainer: Any = None
    """An `explaining.Explainer`, unless the model was stored in format 1."""

    @property
    def targets(self) -> Targets:
        """A regressor's outputs."""
        assert isinstance(self.predictor.outputs, Targets)
        return self.predictor.outputs

    def std(self, table: Table) -> np.ndarray:
        """Return (rows, targets) of predictive standard deviations."""
        _, errors = self._errors(table)
        return errors.std() * self.targets.units(table)

    def bounds(self, table: Table, coverage: float) -> np.ndarray:
        """Return (rows, targets, 2): the lower and the upper bounds."""
        targets, (predicted, errors) = self.targets, self._errors(table)
        below, above = errors.margins(coverage) * targets.units(table)
        bounds = np.array([predicted - below, predicted + above])
        return np.moveaxis(bounds.clip(targets.floor, targets.ceiling), 0, 2)

    def _errors(self, table: Table) -> tuple[np.ndarray, Errors]:
        ensemble, targets = self.predictor.ensemble, self.targets
        assert self.intervals
        by_fold = targets.central(self.predictor.predict_folds(table))
        predicted = targets.predictions(
            np.tensordot(ensemble.shares, by_fold, 1), table
        )
        scaled = targets.scaled(predicted, table)
        return predicted, self.intervals.errors(table, scaled, by_fold)


def in_blocks(
    function: Callable[[Table], Any], table: Table, n_threads: int | None
) -> np.ndarray:
    """Apply a function of rows to a table of any length, in bounded memory."""
    n_rows = len(table.numbers)
    if n_rows <= FEW_ROWS:
        return function(table)
    starts = range(0, n_rows, BLOCK_ROWS)
    blocks = [table.take(slice(start, start + BLOCK_ROWS)) for start in starts]
    workers = make_workers(count_threads(n_threads) if len(blocks) > 1 else 1)
    return np.concatenate(workers.map(function, blocks))
