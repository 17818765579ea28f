"""What one numeric column's training rows say about its scale and its bins."""

import numpy as np
from sklearn import config_context

# Tails beyond this share do not count towards the spread.
TAIL = 0.02
SMALLEST_LEAF = 5


class Column:
    """The distinct values of a column, and which rows hold each."""

    def __init__(self, values: np.ndarray) -> None:
        self._is_present = ~np.isnan(values)
        self.has_gaps = not self._is_present.all()
        self.levels, self._ranks, self._counts = np.unique(
            values[self._is_present], return_inverse=True, return_counts=True
        )
        self._shares = self._counts.cumsum() / max(len(self._ranks), 1)

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        return self.levels[self._shares.searchsorted(shares)]

    def centre_and_spread(self) -> tuple[float, float]:
        """Return the median, and what is the interquartile range for normal values.

        The range itself is 0 or tiny for columns that mostly hold one value. The
        spread of a constant column is infinite, so that later values count for nothing.
        """
        if len(self.levels) < 2:
            return 0.0, np.inf
        low, first, median, third, high = self.quantiles(
            [TAIL, 0.25, 0.5, 0.75, 1 - TAIL]
        )
        kept = (self.levels.clip(low, high) if high > low else self.levels) - median
        unit = abs(kept).max()
        kept = kept / unit
        kept -= np.average(kept, weights=self._counts)
        spread = 1.35 * unit * np.sqrt(np.average(kept**2, weights=self._counts))
        # A common sentinel, such as -9999, must not flatten the real values.
        return median, min(spread, 4 * (third - first) or spread)

    def even_edges(self, n_bins: int) -> np.ndarray:
        """Return the edges of up to `n_bins` bins with about equal numbers of rows."""
        if len(self.levels) <= n_bins + 1:
            return self.levels
        return np.unique(self.quantiles(np.linspace(0, 1, n_bins + 1)))

    def guided_edges(
        self, n_bins: int, targets: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return even edges, and the values on both sides of each of a tree's cuts."""
        # Importing trees would slow down `import sknn` for those who never need them.
        from sklearn.tree import DecisionTreeRegressor

        n_rows = len(self._ranks)
        if len(self.levels) <= n_bins + 1 or n_bins < 4 or n_rows < 2 * SMALLEST_LEAF:
            return self.even_edges(n_bins)
        targets, weights = targets[self._is_present], weights[self._is_present]
        totals = np.bincount(self._ranks, weights)
        sums = [np.bincount(self._ranks, weights * target) for target in targets.T]
        tree = DecisionTreeRegressor(
            max_leaf_nodes=n_bins // 2,
            min_weight_fraction_leaf=SMALLEST_LEAF / n_rows,
            random_state=0,
        )
        # Trees work in float32, which holds ranks where it would merge timestamps.
        ranks = np.arange(len(totals), dtype=np.float32)[:, np.newaxis]
        with config_context(skip_parameter_validation=True):  # half the time of a fit
            tree.fit(ranks, (sums / totals).T, totals, check_input=False)
        below = tree.tree_.threshold[tree.tree_.feature == 0].astype(np.intp)
        cuts = self.levels.take([below, below + 1], mode="clip")
        return np.union1d(self.even_edges(n_bins // 2), cuts)
