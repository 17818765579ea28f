"""Checked rows in raw units, and the size of their sample weights."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sknn._data.sparse import csr_like

# Heavier rows could overflow a float32 gradient.
HEAVIEST_WEIGHT = 1e15
# Rows this light beside the rest count as 0. A batch of them would be divided by their
# sum, and overflow likewise.
LIGHTEST_WEIGHT = 1e-15
# Below this mean weight, the penalty would swamp the data.
SMALLEST_MEAN_WEIGHT = 0.1


class Rows(NamedTuple):
    X: Any
    """An aligned array, or a matrix from `to_csr`."""
    y: np.ndarray
    """(rows, targets), or (rows, 1) of class numbers."""
    weights: np.ndarray | None = None

    @property
    def n_counted(self) -> int:
        """How many have any weight."""
        weights = self.weights
        return len(self.y) if weights is None else int(np.count_nonzero(weights))

    def copy(self) -> "Rows":
        X, y, weights = self
        return Rows(X.copy(), y.copy(), None if weights is None else weights.copy())


def stack(parts: tuple[Rows, ...]) -> Rows:
    """Join rows, of which any may be sparse or weighted."""
    if len(parts) == 1:
        return parts[0]
    matrices, targets, given = zip(*parts, strict=True)
    if all(isinstance(X, np.ndarray) for X in matrices):
        X = np.concatenate(matrices)
    else:
        X = sparse.vstack(list(map(sparse.csr_array, matrices)), "csr", np.float64)
        X = csr_like(X, X.data)
    if all(weights is None for weights in given):
        return Rows(X, np.concatenate(targets))
    weights = [np.ones(len(y)) if w is None else w for _, y, w in parts]
    return Rows(X, np.concatenate(targets), np.concatenate(weights))


def weight_unit(mean_weight: float) -> float:
    """Return what to divide sample weights by, lest the penalty swamp them."""
    return mean_weight if 0 < mean_weight < SMALLEST_MEAN_WEIGHT else 1.0
