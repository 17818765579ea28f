"""A classifier's labels, and the correction that makes its mean probabilities true."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sknn._tabular.reading import Table


class Classes(NamedTuple):
    labels: np.ndarray
    factors: np.ndarray
    """On each class's odds."""

    def network_table(self, table: Table) -> Table:
        return table

    def predictions(self, outputs: np.ndarray, table: Table) -> np.ndarray:
        """Turn an ensemble's outputs into probabilities."""
        odds = outputs * self.factors
        return odds / odds.sum(axis=1)[:, None]


def fit_factors(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the factors under which held-out probabilities add up to the counts.

    Early stopping and a fitted temperature both leave a rare class too probable.
    """
    counts = np.bincount(y, weights, probabilities.shape[1])

    def loss_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        # The log loss, and a standard normal prior that a few rows' evidence outweighs.
        factors = np.exp(logs - logs.max())
        totals = probabilities @ factors
        loss = weights @ np.log(totals) - counts @ (logs - logs.max()) + logs @ logs / 2
        return loss, factors * ((weights / totals) @ probabilities) - counts + logs

    start = np.zeros(len(counts))
    return np.exp(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x)
