"""Whether to standardize X and y, and by how much."""

from typing import Any, NamedTuple

import numpy as np

from sknn._backends.cpu import host
from sknn._estimators.scaling import Scaling
from sknn._formulas.columns import Profile

# Below this mean weight, the penalty would swamp the data.
SMALLEST_MEAN_WEIGHT = 0.1
_ROW = Profile(*range(host.N_SUMS, host.N_SUMS + len(Profile._fields)))


class Statistics(NamedTuple):
    """Of all the rows of positive weight that a model has learned from."""

    n_rows: int = 0
    total_weight: float = 0.0
    x_table: np.ndarray | None = None
    y_table: np.ndarray | None = None

    def including(
        self, X: Any, y: np.ndarray | None, weights: np.ndarray | None
    ) -> "Statistics":
        """Return the statistics with more rows. y is None for class labels."""
        n_rows, weight, first = X.shape[0], float(X.shape[0]), 0
        if weights is not None:
            n_rows, weight = int(np.count_nonzero(weights)), float(weights.sum())
            first = int(weights.argmax())
        if not n_rows:
            return self
        total = self.total_weight + weight

        def extend(table: np.ndarray | None, data: Any) -> np.ndarray:
            if table is None:
                row = data[[first]]
                row = row if isinstance(row, np.ndarray) else row.toarray()
                table = host.new_table(row[0])
            else:
                table = table.copy()
            host.survey(table, data, weights, total)
            return table

        y_table = None if y is None else extend(self.y_table, y)
        return Statistics(self.n_rows + n_rows, total, extend(self.x_table, X), y_table)

    @property
    def weight_factor(self) -> float:
        mean = self.total_weight / self.n_rows if self.n_rows else 1
        return 1 / mean if mean < SMALLEST_MEAN_WEIGHT else 1.0

    def scaling(
        self, n_features: int, n_outputs: int, always: bool, is_count: bool
    ) -> Scaling:
        """Standardize X and y, each as a whole, `always` or if it looks unscaled."""
        x_offset = x_scale = y_offset = y_scale = None
        if self.x_table is not None:
            table = self.x_table[:, :n_features]
            if always or not _looks_scaled(table):
                x_offset, x_scale = table[_ROW.offset], table[_ROW.scale]
        if self.y_table is not None:
            table = self.y_table[:, :n_outputs]
            if always or 0 in table[_ROW.scaled_as_target].tolist():
                mean = table[_ROW.mean]
                if is_count:
                    y_scale = np.where(mean > 0, mean, 1)
                else:
                    y_offset, y_scale = mean, table[_ROW.target_scale]
        return Scaling(x_offset, x_scale, y_offset, y_scale)


def _looks_scaled(table: np.ndarray) -> bool:
    """Whether X bears the signature of one of the usual scalers or encoders."""
    if 0 not in table[_ROW.scaled].tolist():
        return True
    if 0 not in table[_ROW.pixel_like].tolist() and table[_ROW.span].max() >= 0.5:
        return True
    # Rows of unit length, as from TF-IDF, to which several columns contribute.
    mean_squares = table[_ROW.mean_square].tolist()
    return abs(sum(mean_squares) - 1) < 1e-3 and max(mean_squares) < 0.9
