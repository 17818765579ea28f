"""Chooses inputs that all folds share, and computes them for each fold's rows.

Scales, bins and levels come from the rows of all folds, as they need no targets.
A fold's means of targets and residuals come from its training rows alone.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sknn._tabular.features import encoding, means
from sknn._tabular.features.columns import Column
from sknn._tabular.features.encoding import Encoding, Group, Means
from sknn._tabular.reading import Table

# A column of up to this many levels gets an input for each that has enough rows.
FEW_LEVELS, FEWEST_ROWS = 32, 3
# Other columns rely on means, which hide how a level changes other columns' effects.
# So their levels get inputs too, if common enough to show that, up to a total.
COMMON_ROWS, COMMON_SHARE, MOST_COMMON_LEVELS = 10, 1 / 200, 256
# The more indicators a column has, the more readily they memorize their few rows.
FEW_LEVELS_GAIN, MANY_LEVELS_GAIN = 0.7, 0.3
# Means are offered where they beat chance by this many standard errors. Residuals are
# tried on many more columns, so they must pass a stricter test.
TARGETS_Z, RESIDUALS_Z = 2.0, 3.0
# These bound the inputs, and the stored means, that a wide table can add.
MOST_PAIR_INPUTS, MOST_BIN_MEANS = 28, 16
# A number gets a cell for each value if its values have this many rows on average.
# Otherwise its cells are bins of about ten rows.
ROWS_A_VALUE, ROWS_A_BIN = 3, 10
# Cells encoded at once, so that float64 temporaries stay in the second-level cache.
BLOCK_CELLS = 2**16


class Lookup(NamedTuple):
    """A group of means, and what a fold needs to compute its own."""

    group: Means
    cells: np.ndarray
    evidence: means.Evidence
    values: np.ndarray
    """What is averaged, for all rows."""


class Part(NamedTuple):
    group: Group
    gain: float = 1.0
    lookup: Lookup | None = None


class Designer:
    """Makes the parts that designs are put together from."""

    def __init__(self, table: Table, targets: np.ndarray, weights: np.ndarray) -> None:
        """`targets` is (rows, a few): values, or indicators of classes."""
        self.table, self.weights = table, weights
        self.columns = [Column(values) for values in table.numbers.T]
        scales = [column.centre_and_spread() for column in self.columns]
        self.medians, self._spreads = np.reshape(scales, (-1, 2)).T.copy()
        self._filled = encoding.fill_gaps(table, self.medians)
        counts = [np.bincount(codes) for codes in table.codes.T]
        self.n_columns = len(self.columns) + len(counts)
        self._with_many_levels = [
            index for index, found in enumerate(counts) if _has_many_levels(found)
        ]
        gaps = np.flatnonzero([column.has_gaps for column in self.columns])
        self.categorical = [Part(encoding.Gaps(gaps))] if len(gaps) else []
        self.categorical += _indicators(counts, len(weights))
        self.categorical += self._target_means(targets)

    def scaled(self, limit: float) -> Part:
        return Part(encoding.Scaled(self.medians, self._spreads, limit))

    def ramps(self, n_bins: np.ndarray, gain: float) -> list[Part]:
        """Cut each numeric column into its number of bins, with equal rows in each."""
        edges = {
            index: column.even_edges(n_bins[index])
            for index, column in enumerate(self.columns)
            if n_bins[index] > 1 and len(column.levels) > 2
        }
        if not edges:
            return []
        group = encoding.Ramps(
            np.repeat(list(edges), [len(found) - 1 for found in edges.values()]),
            np.concatenate([found[:-1] for found in edges.values()]),
            np.concatenate([np.diff(found) for found in edges.values()]),
        )
        return [Part(group, gain)]

    def residual_means(self, residuals: np.ndarray) -> list[Part]:
        """Catch what smooth networks left: detail finer than bins, and IDs' effects."""
        empty = np.zeros(0)
        bins: list[Means] = [
            encoding.BinMeans(index, edges, empty)
            for index, column in enumerate(self.columns)
            for edges in _fine_edges(column, len(self.weights))
        ]
        levels: list[Means] = [
            encoding.LevelMeans(i, empty) for i in self._with_many_levels
        ]
        leading = residuals[:, :1]
        return self._telling_means(bins, leading, RESIDUALS_Z)[
            :MOST_BIN_MEANS
        ] + self._telling_means(levels, residuals, RESIDUALS_Z)

    def _target_means(self, targets: np.ndarray) -> list[Part]:
        """Describe the levels of columns that have many, alone and in pairs."""
        empty = np.zeros(0)
        levels: list[Means] = [
            encoding.LevelMeans(i, empty) for i in self._with_many_levels
        ]
        alone = self._telling_means(levels, targets, TARGETS_Z)
        # Pairs of the most telling columns come first.
        ranked = [part.lookup.group.column for part in alone if part.lookup]
        ranked += [index for index in self._with_many_levels if index not in ranked]
        ranks = sorted(combinations(range(len(ranked[:MOST_PAIR_INPUTS])), 2), key=max)
        pairs: list[Means] = []
        for first, second in ranks[: MOST_PAIR_INPUTS // targets.shape[1]]:
            columns = ranked[first], ranked[second]
            keys = np.unique(encoding.pair_keys(self.table, *columns))
            pairs.append(encoding.PairMeans(*columns, keys, empty))
        return alone + self._telling_means(pairs, targets, TARGETS_Z)

    def _telling_means(
        self, groups: list[Means], values: np.ndarray, least_z: float
    ) -> list[Part]:
        """Fill in the means of the groups that beat chance, most telling first."""
        centred = _centred(values, self.weights)
        lookups = []
        for group in groups:
            cells = group.cells(self.table, self._filled)
            evidence = means.weigh_cells(cells, centred, self.weights)
            if evidence.z > least_z:
                stored = means.cell_means(
                    cells, centred, self.weights, evidence.prior_rows
                )
                lookups.append(
                    Lookup(group._replace(means=stored), cells, evidence, values)
                )
        lookups.sort(key=lambda lookup: -lookup.evidence.z)
        return [Part(lookup.group, 1 / centred.std(), lookup) for lookup in lookups]


class FoldInputs(NamedTuple):
    values: np.ndarray
    """float32, of the training rows and then the held-out ones."""
    offset: np.ndarray
    gain: np.ndarray
    """The values are `(encoded - offset) * gain`."""


class Design:
    """The inputs of one network in every fold: those of `parts` for wanted columns."""

    def __init__(
        self, designer: Designer, parts: list[Part], is_wanted: np.ndarray
    ) -> None:
        table, self._weights = designer.table, designer.weights
        # A network needs an input, and a wanted text column may have none.
        is_wanted = np.append(True, is_wanted[1:])
        owners = [part.group.owners(len(designer.columns)) for part in parts]
        used = [
            (p, of) for p, of in zip(parts, owners, strict=True) if is_wanted[of].any()
        ]
        self.encoding = Encoding(
            designer.medians, tuple(part.group for part, _ in used)
        )
        sizes, all_owners = [len(of) for _, of in used], self.encoding.owners()
        self.chosen = np.flatnonzero(is_wanted[all_owners])
        self.owners = all_owners[self.chosen]
        self._gains = np.repeat([part.gain for part, _ in used], sizes)[self.chosen]
        starts = self.chosen.searchsorted(np.cumsum(sizes) - sizes)
        self._lookups = [
            (start, part.lookup)
            for start, (part, _) in zip(starts, used, strict=True)
            if part.lookup
        ]
        self._inputs = np.empty((len(self._weights), len(self.chosen)), np.float32)
        step = BLOCK_CELLS // len(all_owners) + 16
        for start in range(0, len(self._weights), step):
            rows = slice(start, start + step)
            self._inputs[rows] = self.encoding.encode(table.take(rows))[:, self.chosen]

    def for_fold(
        self,
        rows: np.ndarray,
        n_training: int,
        column_gains: np.ndarray,
        generator: np.random.RandomState,
    ) -> FoldInputs:
        """Return the inputs of `rows`, whose first `n_training` are trained on."""
        inputs, weights = self._inputs[rows], self._weights[rows]
        weights[n_training:] = 0
        parts = np.full(len(rows), means.INNER_FOLDS)
        for start, (_, cells, evidence, values) in self._lookups:
            parts[:n_training] = generator.permutation(n_training) % means.INNER_FOLDS
            centred = _centred(values[rows], weights)
            inputs[:, start : start + centred.shape[1]] = means.cross_fitted_means(
                cells[rows], centred, weights, evidence.prior_rows, parts
            )
        training = inputs[:n_training]
        offset = training.mean(axis=0, dtype=np.float64).astype(np.float32)
        # Training never corrects the random weights of an input that does not vary.
        varies = (training != training[0]).any(axis=0)
        gain = (self._gains * column_gains[self.owners] * varies).astype(np.float32)
        inputs -= offset
        inputs *= gain
        return FoldInputs(inputs, offset, gain)


def _centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - np.average(values, axis=0, weights=weights)


def _fine_edges(column: Column, n_rows: int) -> Iterator[np.ndarray]:
    """Yield the ways to cut a number into cells that are worth a test."""
    values = column.levels
    if len(values) * ROWS_A_VALUE > n_rows:
        if len(values) > FEW_LEVELS and (values % 1 == 0).all():
            # These may be IDs, whose neighbours say nothing about an unseen one.
            yield np.union1d(values - 0.5, values + 0.5)
        values = column.even_edges(n_rows // ROWS_A_BIN + 1)
    if len(values) > FEW_LEVELS:
        yield values[:-1] + np.diff(values) / 2


def _has_many_levels(counts: np.ndarray) -> bool:
    return bool(np.count_nonzero(counts) > FEW_LEVELS)


def _indicators(all_counts: list[np.ndarray], n_rows: int) -> list[Part]:
    """Return those of columns with few levels, and those of columns with many."""
    crowded = np.sort(np.concatenate([[], *filter(_has_many_levels, all_counts)]))
    common = max(COMMON_ROWS, COMMON_SHARE * n_rows)
    if len(crowded) > MOST_COMMON_LEVELS:
        common = max(common, crowded[-MOST_COMMON_LEVELS - 1] + 1)
    parts = []
    for has_many, fewest, gain in (
        (False, FEWEST_ROWS, FEW_LEVELS_GAIN),
        (True, common, MANY_LEVELS_GAIN),
    ):
        found = [
            (column, code)
            for column, counts in enumerate(all_counts)
            if _has_many_levels(counts) == has_many
            for code in np.flatnonzero(counts >= fewest)
        ]
        if found:
            parts.append(Part(encoding.Indicators(*np.array(found).T.copy()), gain))
    return parts
