"""Prediction intervals from held-out errors, in units of the scaled targets.

An error's score is its signed size over the size to expect in its row. An interval
spans two conformal quantiles of the scores, and widens for rows unlike those in fit.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sknn._tabular.outputs.noise import Curve, sizes_at
from sknn._tabular.outputs.novelty import Novelty
from sknn._tabular.reading import Table

# Quantiles are kept for these, and any other coverage gets the next one up.
COVERAGES = np.concatenate([np.arange(10, 900, 10), np.arange(900, 1001)]) / 1000
# Where targets pile up at a limit, these shares of the misses may fall below.
SHARES_BELOW, COMPARED_COVERAGE = (0.5, 0.25, 0.75, 0.0, 1.0), 0.9


class Spread(NamedTuple):
    """How one target scatters about its prediction, in multiples of `sizes_at`."""

    curves: list[Curve]
    coverages: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """How far the bounds for each of `coverages` lie from the prediction."""
    std: float


class Errors(NamedTuple):
    """What to expect of some rows' errors. Each array is (rows, targets)."""

    spreads: list[Spread]
    sizes: np.ndarray
    novel: np.ndarray | float

    def std(self) -> np.ndarray:
        return np.hypot(self.sizes * [one.std for one in self.spreads], self.novel)

    def margins(self, coverage: float) -> np.ndarray:
        """Return how far the lower and the upper bounds lie from the predictions."""
        scores = np.transpose(
            [
                np.take([one.below, one.above], rank, axis=1, mode="clip")
                for one in self.spreads
                for rank in [one.coverages.searchsorted(coverage)]
            ]
        )
        novel = self.novel * -ndtri((1 - coverage) / 2)
        return np.hypot(self.sizes * scores[:, np.newaxis], novel)


class Intervals(NamedTuple):
    spreads: list[Spread]
    novelty: Novelty | None

    def errors(
        self, table: Table, predicted: np.ndarray, by_fold: np.ndarray
    ) -> Errors:
        """`predicted` is (rows, targets), and `by_fold` is (folds, rows, targets)."""
        sizes = np.column_stack(
            [
                sizes_at(spread.curves, column, table)
                for spread, column in zip(self.spreads, predicted.T, strict=True)
            ]
        )
        errors = Errors(self.spreads, sizes, 0.0)
        if self.novelty is None:
            return errors
        return errors._replace(novel=self.novelty.errors(table, by_fold, errors.std()))


class Scores:
    """The weighted distribution of one target's scores, from `n_rows` distinct rows."""

    def __init__(self, scores: np.ndarray, weights: np.ndarray, n_rows: float) -> None:
        order = scores.argsort(kind="stable")
        self._scores = scores[order]
        # A new row is one more draw, so it counts in the total.
        self._shares = weights[order] / (weights.sum() * (1 + 1 / n_rows))
        mean = np.average(scores, weights=weights)
        self._std = float(np.sqrt(np.average((scores - mean) ** 2, weights=weights)))

    def margins(
        self, coverages: np.ndarray | float, share_below: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances below and above. An interval holds its prediction."""
        scores, shares, misses = self._scores, self._shares, 1 - coverages
        below = np.interp(
            1 - misses * share_below, shares[::-1].cumsum(), -scores[::-1]
        )
        above = np.interp(1 - misses * (1 - share_below), shares.cumsum(), scores)
        return np.maximum(below, 0), np.maximum(above, 0)

    def spread(self, curves: list[Curve], share_below: float) -> Spread:
        return Spread(
            curves, COVERAGES, *self.margins(COVERAGES, share_below), self._std
        )

    def best_share_below(self, sizes: np.ndarray, room: np.ndarray) -> float:
        """Share out the misses for the narrowest intervals, given the `room` each way.

        Reaching down to a floor costs little, and then every miss can lie above.
        """

        def width(share: float) -> float:
            margins = np.outer(self.margins(COMPARED_COVERAGE, share), sizes)
            return float(np.minimum(margins, room).sum())

        return min(SHARES_BELOW, key=width)
