"""The data of a fit, and what was predicted for the rows that were held out."""

from typing import NamedTuple

import numpy as np

from sknn._tabular.reading import Table

# Rows this light beside the heaviest count as 0. A batch of them would be divided by
# their sum, and overflow a float32 gradient.
LIGHTEST_WEIGHT = 1e-15


class Rows(NamedTuple):
    table: Table
    y: np.ndarray
    """(rows, targets) in the user's units, or class numbers."""
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.table.take(rows), self.y[rows], self.weights[rows])


class HeldOut(NamedTuple):
    rows: np.ndarray
    """Row numbers. A row is listed once for each fold that held it out."""
    predicted: np.ndarray

    @staticmethod
    def join(parts: list["HeldOut"]) -> "HeldOut":
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))

    def by_row(self, n_rows: int) -> np.ndarray:
        """Return each row's mean prediction, or NaN if it was never held out."""
        counts = np.bincount(self.rows, minlength=n_rows)[:, np.newaxis]
        means = np.zeros((n_rows, self.predicted.shape[1]))
        np.add.at(means, self.rows, self.predicted / counts[self.rows])
        return np.where(counts > 0, means, np.nan)


class Forecast(NamedTuple):
    """What a backtest predicted."""

    near: HeldOut
    """For the rows that its split held out."""
    far: HeldOut
    """For a sample of those and of all later rows."""
    has_trend: bool


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    """Scale weights so that those above 0 average 1."""
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    weights = weights / weights.max()
    weights[weights < LIGHTEST_WEIGHT] = 0
    return weights / weights[weights > 0].mean()


def effective_rows(weights: np.ndarray) -> float:
    """Return how many rows of equal weight would give as steady a mean (Kish)."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def sample(rows: np.ndarray, size: int) -> np.ndarray:
    """Return at most `size` of `rows`, in order, and the same ones every time."""
    # Every k-th row could be the same shop, or the same hour of the day.
    return rows[np.sort(np.random.RandomState(0).permutation(len(rows))[:size])]
