"""Means of targets or residuals over cells: rows that share a level or a narrow bin.

scikit-learn's TargetEncoder takes no weights, and its pickles do not last.
"""

from typing import Any, NamedTuple

import numpy as np

# A training row's mean leaves out one of this many parts of the rows: its own.
INNER_FOLDS = 20
# Bounds on an estimated prior. A network can discount a weak mean by itself, but
# cannot recover what a strong prior has flattened.
PRIOR_ROWS = 0.05, 2.0


class Evidence(NamedTuple):
    z: float
    """How much more alike the rows of a cell are than chance, in standard errors."""
    prior_rows: float
    """The rows at the overall mean that best shrink a cell's mean."""


def weigh_cells(cells: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Evidence:
    """Split the variance of centred values into that between and that within cells.

    The mean product of two different rows of a cell estimates the former.
    """
    parts = values * weights[:, np.newaxis]
    squares = (parts**2).sum(axis=1)
    totals, weight_squares, sums_of_squares, fourths, *sums = (
        np.bincount(cells, terms)
        for terms in (weights, weights**2, squares, squares**2, *parts.T)
    )
    # Without this, a few large cells would decide alone.
    votes = 1 / np.where(totals, totals, 1)
    products = votes @ (np.square(sums).sum(axis=0) - sums_of_squares)
    noise = 2 * votes**2 @ (sums_of_squares**2 - fourths)
    pairs = votes @ (totals**2 - weight_squares)
    if min(products, noise, pairs) <= 1e-9:
        return Evidence(0.0, PRIOR_ROWS[1])
    between, variance = products / pairs, np.vdot(parts, values) / weights.sum()
    return Evidence(
        products / np.sqrt(noise), np.clip(variance / between - 1, *PRIOR_ROWS)
    )


def _sums(cells: Any, values: Any, weights: np.ndarray, n_cells: int = 0) -> np.ndarray:
    """Return (cells, 1 + values): the weight in each cell, and its weighted sums."""
    sums = [np.bincount(cells, weights * value, n_cells) for value in (1, *values.T)]
    return np.stack(sums, axis=1)


def _shrunk(sums: np.ndarray, prior_rows: float) -> np.ndarray:
    return (sums[:, 1:] / (sums[:, :1] + prior_rows)).astype(np.float32)


def cell_means(
    cells: np.ndarray, values: np.ndarray, weights: np.ndarray, prior_rows: float
) -> np.ndarray:
    """Return the cells' means, and last a 0 for any cell that no row is in."""
    return _shrunk(_sums(cells, values, weights, cells.max() + 2), prior_rows)


def cross_fitted_means(
    cells: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    prior_rows: float,
    parts: np.ndarray,
) -> np.ndarray:
    """Return each row's cell mean over the rows of the other `parts`.

    Rows of no weight, such as held-out ones, can have a part to themselves.
    """
    _, slots = np.unique(cells * (parts.max() + 1) + parts, return_inverse=True)
    whole, own = (_sums(found, values, weights)[found] for found in (cells, slots))
    return _shrunk(whole - own, prior_rows)
