"""Trains the ensembles that a plan of folds asks for, and gathers held-out results."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from sknn._model.heads import Head, SquaredError
from sknn._tabular.ensemble.interface import Fold, Settings, Task, Workers
from sknn._tabular.ensemble.training import train_ensemble
from sknn._tabular.model import Predictor, in_blocks
from sknn._tabular.outputs.calibration import Probe, learn_intervals
from sknn._tabular.outputs.classes import Classes, fit_factors
from sknn._tabular.outputs.intervals import Intervals
from sknn._tabular.outputs.targets import Targets, learn_targets
from sknn._tabular.reading import Table
from sknn._tabular.rows import Forecast, HeldOut, Rows, normalize_weights, sample
from sknn._tabular.splits import Backtest, Plan
from sknn._tabular.threads import make_workers

PROBED_ROWS = 500


class Problem(Protocol):
    """How regression and classification differ in training."""

    def train(
        self, data: Rows, folds: list[Fold], settings: Settings, workers: Workers
    ) -> tuple[Predictor, HeldOut]:
        """Return a predictor, and its folds' predictions for their held-out rows."""


class Regression(NamedTuple):
    loss: dict[str, Any]
    """The MLP regressor's parameters that choose its loss."""
    head: Head
    time_columns: list[int]

    def train(
        self, data: Rows, folds: list[Fold], settings: Settings, workers: Workers
    ) -> tuple[Predictor, HeldOut]:
        table, y, weights = data
        counted = data.take(np.flatnonzero(weights))
        targets = learn_targets(counted, self.time_columns, self.head)
        scaled = np.zeros_like(y)
        scaled[weights > 0] = targets.scaled(counted.y, counted.table)
        del counted
        task = Task(scaled, weights, 0, self.loss)
        ensemble, outputs = train_ensemble(
            targets.network_table(table), task, folds, settings, workers
        )
        rows = np.concatenate([fold.held_out for fold in folds])
        raw, held_out = np.concatenate(outputs), data.take(rows)
        # The heads of the mean are this one and those with a log link.
        aims_at_mean = isinstance(self.head, SquaredError)
        # The mean of only some rows would be noisier than what it corrects.
        if aims_at_mean and len(np.unique(rows)) == np.count_nonzero(weights):
            targets = targets.unbiased(raw, held_out)
        predicted = targets.predictions(raw, held_out.table)
        return Predictor(ensemble, targets), HeldOut(rows, predicted)


class Classification(NamedTuple):
    labels: np.ndarray
    class_weights: np.ndarray

    def train(
        self, data: Rows, folds: list[Fold], settings: Settings, workers: Workers
    ) -> tuple[Predictor, HeldOut]:
        table, y, weights = data
        weights = normalize_weights(weights * self.class_weights[y])
        task = Task(y, weights, len(self.labels), {})
        ensemble, outputs = train_ensemble(table, task, folds, settings, workers)
        rows = np.concatenate([fold.held_out for fold in folds])
        probabilities = np.concatenate(outputs)
        # A class that a fold never saw says nothing of the folds that did see it.
        is_fair = np.concatenate([np.isin(y[b], y[a]) for a, b, _ in folds])
        counts = is_fair * weights[rows] / np.bincount(rows)[rows]
        classes = Classes(self.labels, fit_factors(probabilities, y[rows], counts))
        held_out = HeldOut(rows, classes.predictions(probabilities, table))
        return Predictor(ensemble, classes), held_out


class Fitted(NamedTuple):
    predictor: Predictor
    held_out: HeldOut
    """By the predictor's own folds."""
    forecasts: list[Forecast]
    """By the backtests, if the plan has any."""

    def out_of_fold(
        self, table: Table, left_out: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return every row's held-out prediction or NaN, and the rows to score.

        No network learned the rows that were `left_out`, so all of them predict those.
        """
        measured = HeldOut.join([one.near for one in self.forecasts] or [self.held_out])
        predicted = measured.by_row(len(table.numbers))
        if len(left_out) and not self.forecasts:
            others = table.take(left_out)
            predicted[left_out] = in_blocks(self.predictor.predict, others, 1)
        return predicted, np.unique(measured.rows)


def fit_plan(
    problem: Problem, data: Rows, plan: Plan, settings: Settings, workers: Workers
) -> Fitted:
    predictor, held_out = problem.train(data, plan.folds, settings, workers)
    quiet, alone = settings._replace(verbose=False), make_workers(1, workers.stop)

    def forecast(backtest: Backtest) -> Forecast:
        past = data.take(backtest.past)
        past = past._replace(weights=normalize_weights(past.weights))
        earlier, _ = problem.train(past, [backtest.fold], quiet, alone)
        near, far = (
            HeldOut(rows, in_blocks(earlier.predict, data.table.take(rows), 1))
            for rows in (backtest.future, backtest.later)
        )
        return Forecast(near, far, bool(getattr(earlier.outputs, "trend", None)))

    return Fitted(predictor, held_out, workers.map(forecast, plan.backtests))


def fit_intervals(fitted: Fitted, data: Rows, plan: Plan) -> Intervals:
    predictor, held_out, forecasts = fitted
    ensemble, targets = predictor
    assert isinstance(targets, Targets)
    rows = sample(np.flatnonzero(data.weights), PROBED_ROWS)
    table, y, weights = data.take(rows)
    probe = Probe(
        table,
        targets.scaled(y, table),
        weights,
        targets.central(predictor.predict_folds(table)),
        np.array([np.isin(rows, fold.training) for fold in plan.folds]),
        ensemble.shares,
    )
    return learn_intervals(data, plan.units, targets, held_out, forecasts, probe)
