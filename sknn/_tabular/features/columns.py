"""What one numeric column's training rows say about its scale and its bins."""

import numpy as np

# Tails beyond this share do not count towards the spread.
TAIL = 0.02


class Column:
    """The distinct values of a column, and how many rows hold each."""

    def __init__(self, values: np.ndarray) -> None:
        present = values[~np.isnan(values)]
        self.has_gaps = len(present) < len(values)
        self.levels, self._counts = np.unique(present, return_counts=True)
        self._shares = self._counts.cumsum() / max(len(present), 1)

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
