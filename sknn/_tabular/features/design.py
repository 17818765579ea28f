"""Chooses a network's inputs from the training rows of its fold."""

from typing import Any, NamedTuple

import numpy as np

from sknn._tabular.ensemble.recipe import SMOOTH, Stage
from sknn._tabular.features.columns import Column
from sknn._tabular.features.encoding import (
    Encoding,
    cells_of,
    scale_in_place,
    unscaled_inputs,
)
from sknn._tabular.reading import Table

# Shared among the numeric columns by importance.
ALL_BINS = 128
# A text column's commonest levels get an input each. The rest rely on target means.
MOST_HOT_LEVELS, FEWEST_HOT_ROWS = 32, 3
# Means hide how a level changes other columns' effects. So all columns share this many
# more inputs, for levels with enough rows, and enough of a share, to show that.
MORE_HOT_LEVELS, MORE_HOT_ROWS, MORE_HOT_SHARE = 256, 10, 1 / 400
# A cell's mean is shrunk as if it had this many more rows at the overall mean.
PRIOR_ROWS = 5.0
INNER_FOLDS = 5
FINE_CELL_ROWS, FEWEST_FINE_BINS = 10, 5
# Gains are as large in all as this many columns of gain 1, so that many weak columns
# do not drown the first layer.
FULL_COLUMNS = 8
# A column's gain is its importance to this power, plus a floor. Ramps are favoured
# less sharply, as the network before may have missed what only they can show.
POWER, RAMP_POWER, FLOOR = 0.85, 0.7, 0.05
# With more columns than this, and few rows for each, a network cannot sort them out.
MANY_COLUMNS, FEW_ROWS_A_COLUMN = 100, 10


class Design(NamedTuple):
    encoding: Encoding
    inputs: np.ndarray
    """Of the training rows. No row's own target has gone into its target means."""
    owners: np.ndarray
    """The column behind each input. Text columns count on from the numeric ones."""


class Lookup(NamedTuple):
    stored: dict[str, Any]
    in_training: np.ndarray
    owner: int
    gain: float


class Designer:
    def __init__(
        self, table: Table, targets: np.ndarray, weights: np.ndarray, seed: int
    ) -> None:
        """`targets` is (rows, a few): standardized values, or indicators of classes."""
        self._table, self._targets, self._weights = table, targets, weights
        self._columns = [Column(values) for values in table.numbers.T]
        self._counts = [np.bincount(codes) for codes in table.codes.T]
        self.n_columns = len(self._columns) + len(self._counts)
        order = np.random.RandomState(seed).permutation(len(weights))
        self._inner_folds = order % INNER_FOLDS
        scales = [column.centre_and_spread() for column in self._columns]
        centre, spread = np.reshape(scales, (-1, 2)).T
        hot = _hot_codes(self._counts, len(weights))
        self._common: Encoding = {
            "centre": centre.copy(),
            "spread": spread.copy(),
            "gaps_of": np.flatnonzero([column.has_gaps for column in self._columns]),
            "hot_of": _owners_of(hot),
            "hot_code": np.concatenate([np.zeros(0, np.int32), *hot], dtype=np.int32),
        }

    def screen(self) -> np.ndarray | None:
        """Return a first importance for a wide table: each column's R² on its own."""
        n_rows, weights = len(self._weights), self._weights
        if self.n_columns <= max(MANY_COLUMNS, n_rows / FEW_ROWS_A_COLUMN):
            return None
        _, inputs, owners = self.design(SMOOTH, None, None)
        targets = self._targets - np.average(self._targets, axis=0, weights=weights)
        sums = inputs.T @ (targets * weights[:, np.newaxis]).astype(np.float32)
        squares = np.einsum("r,ri,ri->i", weights, inputs, inputs)
        explained = (sums**2).sum(axis=1) / np.where(squares, squares, 1)
        importance = np.zeros(self.n_columns)
        np.maximum.at(importance, owners, explained)
        return importance

    def design(
        self, stage: Stage, importance: np.ndarray | None, residuals: np.ndarray | None
    ) -> Design:
        """`residuals` are what a smooth network left of the targets."""
        gains = ramp_gains = np.ones(self.n_columns)
        if importance is not None:
            gains, ramp_gains = (
                _gains(importance, POWER),
                _gains(importance, RAMP_POWER),
            )
        n_numbers = len(self._columns)
        shares = ramp_gains[:n_numbers] / ramp_gains.sum()
        n_bins = np.minimum(ALL_BINS * shares, stage.most_bins).round().astype(int)
        edges = list(map(self._edges, self._columns, n_bins, [stage] * n_numbers))
        lookups = self._text_lookups(gains, residuals)
        if stage.has_fine_cells and residuals is not None:
            lookups += self._fine_lookups(n_bins, ramp_gains, residuals)
        encoding: Encoding = self._common | {
            "limit": stage.limit,
            "ramp_of": _owners_of([part[1:] for part in edges]),
            "ramp_start": np.concatenate([[], *(part[:-1] for part in edges)]),
            "ramp_width": np.concatenate([[], *map(np.diff, edges)]),
            "lookups": [lookup.stored for lookup in lookups],
        }
        groups = [
            (np.arange(n_numbers), gains),
            (encoding["gaps_of"], gains),
            (encoding["ramp_of"], stage.ramp_gain * ramp_gains),
            (encoding["hot_of"] + n_numbers, gains),
        ]
        for lookup in lookups:
            owners = np.full(lookup.in_training.shape[1], lookup.owner)
            groups.append((owners, np.broadcast_to(lookup.gain, self.n_columns)))
        encoding["gain"] = np.concatenate(
            [by_column[owners] for owners, by_column in groups], dtype=np.float32
        )
        inputs = unscaled_inputs(self._table, encoding)
        if lookups:
            in_training = np.hstack([lookup.in_training for lookup in lookups])
            inputs[:, -in_training.shape[1] :] = in_training
        encoding["offset"] = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
        # Training never corrects the random weights of an input that does not vary.
        encoding["gain"] *= inputs.max(axis=0) > inputs.min(axis=0)
        owners = np.concatenate([owners for owners, _ in groups])
        return Design(encoding, scale_in_place(inputs, encoding), owners)

    def _edges(self, column: Column, n_bins: int, stage: Stage) -> np.ndarray:
        if n_bins < 2 or len(column.levels) < 3:
            return np.zeros(0)
        if stage.has_guided_bins:
            return column.guided_edges(n_bins, self._targets, self._weights)
        return column.even_edges(n_bins)

    def _text_lookups(
        self, gains: np.ndarray, residuals: np.ndarray | None
    ) -> list[Lookup]:
        """Describe the levels of columns that have too many for an input each."""
        lookups = []
        for index, counts in enumerate(self._counts):
            if len(counts) <= MOST_HOT_LEVELS + 1:
                continue
            owner, stored = len(self._columns) + index, {"of": index, "edges": None}
            means = self._means(stored, self._targets, owner)
            spread = float(means.in_training.std()) or 1.0
            lookups.append(means._replace(gain=0.7 * gains[owner] / spread))
            # Other columns' effects blur the means of targets, but not of residuals.
            if residuals is not None:
                means = self._means(stored, residuals, owner)
                lookups.append(means._replace(gain=means.gain * max(gains[owner], 1)))
        return lookups

    def _fine_lookups(
        self, n_bins: np.ndarray, gains: np.ndarray, residuals: np.ndarray
    ) -> list[Lookup]:
        """Catch detail that is too fine for bins, such as numbers that are IDs."""
        lookups, n_cells = [], len(residuals) // FINE_CELL_ROWS
        for index, column in enumerate(self._columns):
            if FEWEST_FINE_BINS <= n_bins[index] < min(len(column.levels), n_cells):
                edges = column.even_edges(n_cells)
                stored = {"of": index, "edges": edges[:-1] + np.diff(edges) / 2}
                means = self._means(stored, residuals[:, :1], index)
                lookups.append(means._replace(gain=0.7 * means.gain * gains[index]))
        return lookups

    def _means(self, stored: dict[str, Any], values: np.ndarray, owner: int) -> Lookup:
        """Average `values` by cell. A training row's mean leaves out its inner fold.

        scikit-learn's TargetEncoder takes no weights, and its pickles do not last.
        """
        cells, weights = cells_of(self._table, stored), self._weights
        values = values - np.average(values, axis=0, weights=weights)
        # The last cell is empty, and stands for all those that no training row is in.
        n_cells, slots = cells.max() + 2, cells * INNER_FOLDS + self._inner_folds
        parts = np.stack(
            [
                np.bincount(slots, weights * value, n_cells * INNER_FOLDS)
                for value in (1, *values.T)
            ],
            axis=1,
        )
        sums = parts.reshape(n_cells, INNER_FOLDS, -1).sum(axis=1)
        table, in_training = (
            (found[:, 1:] / (found[:, :1] + PRIOR_ROWS)).astype(np.float32)
            for found in (sums, sums[cells] - parts[slots])
        )
        gain = 1 / max(float(values.std()), 1e-6)
        return Lookup(stored | {"table": table}, in_training, owner, gain)


def _hot_codes(all_counts: list[np.ndarray], n_rows: int) -> list[np.ndarray]:
    """Return each text column's levels that get an input of their own."""
    first = MOST_HOT_LEVELS + 1
    further = np.concatenate([[], *(counts[first:] for counts in all_counts)])
    fewest = max(MORE_HOT_ROWS, MORE_HOT_SHARE * n_rows)
    if len(further) > MORE_HOT_LEVELS:
        fewest = max(fewest, np.sort(further)[-MORE_HOT_LEVELS - 1] + 1)
    return [
        np.flatnonzero(
            counts >= np.where(np.arange(len(counts)) < first, FEWEST_HOT_ROWS, fewest)
        )
        for counts in all_counts
    ]


def _owners_of(parts: list[np.ndarray]) -> np.ndarray:
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts] or 0)


def _gains(importance: np.ndarray, power: float) -> np.ndarray:
    """Soften importances, and leave a column that was overlooked a way back."""
    # The floors of very many columns must not add up to more than the signal.
    floor = FLOOR * np.sqrt(min(MANY_COLUMNS / len(importance), 1))
    gains = (importance / (importance.max() or 1)) ** power + floor
    return gains * np.sqrt(min(len(gains), FULL_COLUMNS) / (gains**2).sum())
