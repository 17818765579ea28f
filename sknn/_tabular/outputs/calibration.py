"""Learns a regressor's intervals from its held-out errors."""

from typing import NamedTuple

import numpy as np

from sknn._tabular.outputs.intervals import COVERAGES, Intervals, Scores, Spread
from sknn._tabular.outputs.noise import NoiseFitter, sizes_at
from sknn._tabular.outputs.novelty import column_effects, learn_novelty
from sknn._tabular.outputs.targets import Targets, is_limit
from sknn._tabular.reading import Table
from sknn._tabular.rows import HeldOut, Rows, effective_rows, sample

# More rows would not change the noise curves.
FITTED_ROWS = 20_000
# Held-out rows chose the epochs and the blend, so their errors are too small by up to
# this over the root of their number. Narrowing applies only beyond that.
OPTIMISM = 3.0
# On a target value as common as this, such as 0, the error is just the prediction's
# distance from it. Its score is then the same for a fold and for the ensemble.
COMMON_SHARE = 0.2
TINY = np.finfo(float).tiny


class Probe(NamedTuple):
    """What every fold makes of a sample of the training rows, in scaled units."""

    table: Table
    weights: np.ndarray
    by_fold: np.ndarray
    """(folds, rows, targets)."""
    is_seen: np.ndarray
    """(folds, rows): whether the fold trained on the row."""
    shares: np.ndarray
    """What each fold counts for."""


def learn_intervals(
    data: Rows,
    units: np.ndarray,
    targets: Targets,
    held_out: HeldOut,
    forecasts: HeldOut | None,
    probe: Probe,
) -> Intervals:
    """The noise's pattern comes from `held_out`, and its size from any `forecasts`."""
    table, weights, predicted, errors = _scaled(data, targets, held_out)
    chosen = sample(np.arange(len(weights)), FITTED_ROWS)
    fitter = NoiseFitter(
        table.take(chosen), weights[chosen], units[held_out.rows][chosen]
    )
    curves = list(map(fitter.fit, predicted[chosen].T, errors[chosen].T))
    effects = column_effects(fitter.columns, predicted[chosen], weights[chosen])
    usual = np.sqrt(np.average(errors**2, axis=0, weights=weights))

    rows = (forecasts or held_out).rows
    n_rows = effective_rows(data.weights[np.unique(rows)])
    y = data.y[rows]
    if forecasts:
        table, weights, predicted, errors = _scaled(data, targets, forecasts)
    else:
        sizes = np.average(abs(errors), axis=0, weights=weights)
        factors = narrowing(scatter(probe), sizes, probe.shares, n_rows)
        is_common = np.column_stack([_is_common(column, weights) for column in y.T])
        errors = errors * np.where(is_common, 1, factors)
    limits = [targets.scaled(end, table) for end in (targets.floor, targets.ceiling)]
    room = np.array([predicted - limits[0], limits[1] - predicted])
    is_piled = is_limit(y, targets.floor) | is_limit(y, targets.ceiling)

    spreads = []
    for index, own_curves in enumerate(curves):
        sizes = sizes_at(own_curves, predicted[:, index], table)
        ratios, counts = errors[:, index] / sizes, weights
        if forecasts:
            # That past forecasts ran high says little of the next, so both signs count.
            ratios, counts = np.append(ratios, -ratios), np.tile(weights, 2)
        scores, share_below = Scores(ratios, counts, n_rows), 0.5
        if is_piled[index] and not forecasts:
            share_below = scores.best_share_below(sizes, room[..., index])
        margins = scores.margins(COVERAGES, share_below)
        spreads.append(Spread(own_curves, COVERAGES, *margins, scores.std))

    mean = np.tensordot(probe.shares, probe.by_fold, 1)
    noise = Intervals(spreads, None).errors(probe.table, mean, probe.by_fold).std()
    ratios = probe.by_fold.std(axis=0) / np.where(noise > 0, noise, np.inf)
    seen = data.table.take(np.flatnonzero(data.weights))
    return Intervals(spreads, learn_novelty(seen, effects, usual, ratios))


def _scaled(
    data: Rows, targets: Targets, held_out: HeldOut
) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
    """Return the held-out rows' table and weights, and their predictions and errors."""
    table, y, weights = data.take(held_out.rows)
    predicted = targets.scaled(targets.central(held_out.predicted), table)
    return table, weights, predicted, targets.scaled(y, table) - predicted


def _is_common(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _, values = np.unique(y, return_inverse=True)
    return np.bincount(values, weights)[values] > COMMON_SHARE * weights.sum()


def scatter(probe: Probe) -> np.ndarray:
    """Return each target's mean absolute deviation among folds that saw a row.

    Folds differ more on new rows, so this is a lower bound for those.
    """
    n_seen = probe.is_seen.sum(axis=0)
    if not (rows := n_seen > 1).any():
        return np.zeros(probe.by_fold.shape[2])
    predicted, where = probe.by_fold[:, rows], probe.is_seen[:, rows, np.newaxis]
    deviations = abs(predicted - predicted.mean(axis=0, where=where))
    unbiased = np.sqrt(n_seen[rows] / (n_seen[rows] - 1))[:, np.newaxis]
    by_row = deviations.mean(axis=0, where=where) * unbiased
    return np.average(by_row, axis=0, weights=probe.weights[rows])


def narrowing(
    scatters: np.ndarray, sizes: np.ndarray, shares: np.ndarray, n_rows: float
) -> np.ndarray:
    """Return each target's ratio of the ensemble's errors to one fold's, of `sizes`.

    Averaging by `shares` cancels most of the folds' scatter. On a precise target that
    is most of the error, and intervals would be far too wide.
    """
    cancelled = (scatters / np.maximum(sizes, scatters).clip(TINY)) ** 2
    factors = np.sqrt(1 - (1 - np.sum(shares**2)) * cancelled)
    return np.minimum(factors * (1 + OPTIMISM / np.sqrt(n_rows)), 1)
