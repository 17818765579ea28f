"""Learns a regressor's intervals from its held-out errors."""

from typing import NamedTuple

import numpy as np

from sknn._tabular.outputs.intervals import Intervals, Scores, Spread
from sknn._tabular.outputs.noise import Curve, NoiseFitter, sizes_at
from sknn._tabular.outputs.novelty import column_effects, learn_novelty
from sknn._tabular.outputs.targets import Targets, is_limit
from sknn._tabular.reading import Table
from sknn._tabular.rows import Forecast, HeldOut, Rows, effective_rows, sample

# More rows would not change the noise curves.
FITTED_ROWS = 20_000
# Held-out rows chose the epochs and the blend, so their errors are too small by about
# this over the root of their number.
OPTIMISM = 1.0
# Folds were seen to scatter up to this many times as much on new rows as on their own.
MOST_GROWTH = 1.6
# On a target value as common as this, such as 0, the error is just the prediction's
# distance from it. Its score is then the same for a fold and for the ensemble.
COMMON_SHARE = 0.2
# Forecasts that err this many times as much as shuffled folds show that the data drift.
DRIFTING = 1.25
TINY = np.finfo(float).tiny


class Probe(NamedTuple):
    """What every fold makes of a sample of the training rows, in scaled units."""

    table: Table
    y: np.ndarray
    weights: np.ndarray
    by_fold: np.ndarray
    """(folds, rows, targets)."""
    is_seen: np.ndarray
    """(folds, rows): whether the fold trained on the row."""
    shares: np.ndarray
    """What each fold counts for."""


class _Sample(NamedTuple):
    """Held-out rows, with their predictions and errors in scaled units."""

    rows: np.ndarray
    data: Rows
    predicted: np.ndarray
    errors: np.ndarray

    def sizes(self, curves: list[list[Curve]]) -> np.ndarray:
        tables = [self.data.table] * len(curves)
        return np.column_stack(list(map(sizes_at, curves, self.predicted.T, tables)))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=0, weights=self.data.weights)


def learn_intervals(
    data: Rows,
    units: np.ndarray,
    targets: Targets,
    held_out: HeldOut,
    forecasts: list[Forecast],
    probe: Probe,
) -> Intervals:
    """The noise's pattern comes from `held_out`, and its size from any `forecasts`."""

    def scale(*parts: HeldOut) -> _Sample:
        rows, predicted = HeldOut.join(list(parts))
        taken = data.take(rows)
        predicted = targets.scaled(targets.central(predicted), taken.table)
        errors = targets.scaled(taken.y, taken.table) - predicted
        return _Sample(rows, taken, predicted, errors)

    chosen = sample(np.arange(len(held_out.rows)), FITTED_ROWS)
    some = scale(HeldOut(held_out.rows[chosen], held_out.predicted[chosen]))
    fitter = NoiseFitter(some.data.table, some.data.weights, units[some.rows])
    curves = list(map(fitter.fit, some.predicted.T, some.errors.T))
    if forecasts:
        # A backtest that differs from the model about the trend is no guide to it.
        alike = [one for one in forecasts if one.has_trend == bool(targets.trend)]
        near = scale(*(one.near for one in alike or forecasts))
        far = [scale(one.far) for one in alike or forecasts]
        spreads = _forecast_spreads(curves, some, near, far, len(forecasts))
    else:
        spreads = _spreads(curves, scale(held_out), targets, probe)

    mean = np.tensordot(probe.shares, probe.by_fold, 1)
    noise = Intervals(spreads, None).errors(probe.table, mean, probe.by_fold).std()
    novelty = learn_novelty(
        data.table.take(np.flatnonzero(data.weights)),
        column_effects(fitter.columns, some.predicted, some.data.weights),
        np.sqrt(some.mean(some.errors**2)),
        probe.by_fold.std(axis=0) / np.where(noise > 0, noise, np.inf),
    )
    return Intervals(spreads, novelty)


def _spreads(
    curves: list[list[Curve]], found: _Sample, targets: Targets, probe: Probe
) -> list[Spread]:
    (table, y, weights), sizes = found.data, found.sizes(curves)
    n_rows = _distinct_rows(found)
    usual = found.mean(abs(found.errors))
    factors = narrowing(probe, usual) * (1 + OPTIMISM / np.sqrt(n_rows))
    floor, ceiling = (
        targets.scaled(end, table) for end in (targets.floor, targets.ceiling)
    )
    room = np.array([found.predicted - floor, ceiling - found.predicted])
    is_piled = is_limit(y, targets.floor) | is_limit(y, targets.ceiling)
    # A target nearer to its limit than to the prediction errs by the prediction's own
    # distance from that limit, which averaging does not shorten.
    is_stopped = abs(found.errors) > np.where(found.errors < 0, *room) / 2
    spreads = []
    for index, own_sizes in enumerate(sizes.T):
        is_fixed = _is_common(y[:, index], weights) | is_stopped[:, index]
        factor = np.where(is_fixed, 1, factors[index])
        scores = Scores(factor * found.errors[:, index] / own_sizes, weights, n_rows)
        share_below = 0.5
        if is_piled[index]:
            share_below = scores.best_share_below(own_sizes, room[..., index])
        spreads.append(scores.spread(curves[index], share_below))
    return spreads


def _forecast_spreads(
    curves: list[list[Curve]],
    shuffled: _Sample,
    near: _Sample,
    far: list[_Sample],
    n_backtests: int,
) -> list[Spread]:
    """Where the data drift, allow for the worst that a backtest did on all later rows.

    Rows close in time err together, so a backtest is more like one draw than like many.
    And a model is used for longer than a fold lasts.
    """
    usual, soon, *later = (
        found.mean(abs(found.errors) / found.sizes(curves))
        for found in (shuffled, near, *far)
    )
    # The largest of n evenly spread draws lies at n / (n + 1) of their range.
    worst = np.max([soon, *later], axis=0) * (1 + 1 / n_backtests) / soon.clip(TINY)
    ratios = (
        near.errors / near.sizes(curves) * np.where(soon > DRIFTING * usual, worst, 1)
    )
    weights, n_rows = np.tile(near.data.weights, 2), _distinct_rows(near)
    # That past forecasts ran high says little of the next, so both signs count.
    return [
        Scores(np.append(own, -own), weights, n_rows).spread(own_curves, 0.5)
        for own, own_curves in zip(ratios.T, curves, strict=True)
    ]


def _distinct_rows(found: _Sample) -> float:
    return effective_rows(
        found.data.weights[np.unique(found.rows, return_index=True)[1]]
    )


def _is_common(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _, values = np.unique(y, return_inverse=True)
    return np.bincount(values, weights)[values] > COMMON_SHARE * weights.sum()


def narrowing(probe: Probe, held_out_errors: np.ndarray) -> np.ndarray:
    """Return each target's ratio of the ensemble's errors to those of one fold.

    Averaging cancels most of the folds' scatter. On a precise target that is most of
    the error, and intervals would be far too wide. No row is new to two folds, so the
    scatter's share of the error is measured on rows that the folds trained on.
    """
    n_seen = probe.is_seen.sum(axis=0)
    if not (rows := n_seen > 1).any():
        return np.ones(len(held_out_errors))
    predicted, where = probe.by_fold[:, rows], probe.is_seen[:, rows, np.newaxis]
    unbiased = np.sqrt(n_seen[rows] / (n_seen[rows] - 1))[:, np.newaxis]
    scatter, errors = (
        np.average(abs(gaps).mean(axis=0, where=where), 0, probe.weights[rows])
        for gaps in (
            (predicted - predicted.mean(axis=0, where=where)) * unbiased,
            predicted - probe.y[rows],
        )
    )
    # Rows that were learned by heart have far smaller errors than new ones will.
    errors = np.max([errors, held_out_errors / MOST_GROWTH, scatter], axis=0)
    cancelled = (1 - np.sum(probe.shares**2)) * (scatter / errors.clip(TINY)) ** 2
    return np.sqrt(1 - cancelled)
