"""Whether to standardize X and y, and by how much."""

from typing import Any, NamedTuple

import numpy as np

from sknn._estimators.inputs import all_true
from sknn._estimators.scaling import Scaling
from sknn._formulas.columns import Profile, Tally
from sknn._host import surveys as host

# Below this mean weight, the penalty would swamp the data.
SMALLEST_MEAN_WEIGHT = 0.1
# A column lit in this few rows borrows its scale, if this many are rarely lit.
FEW_ROWS, MANY_COLUMNS = 5.5, 10
_ROW = Profile(*range(host.N_SUMS, host.N_SUMS + len(Profile._fields)))


class Statistics(NamedTuple):
    """Of all the rows of positive weight that a model has learned from."""

    n_features: int = 0
    n_outputs: int = 0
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

        return Statistics(
            X.shape[1],
            0 if y is None else y.shape[1],
            self.n_rows + n_rows,
            total,
            extend(self.x_table, X),
            None if y is None else extend(self.y_table, y),
        )

    def describes(self, sizes: tuple[int, ...]) -> bool:
        """Whether these suit a network whose ends a user may have rebuilt."""
        return self.n_features in (0, sizes[0]) and self.n_outputs in (0, sizes[-1])

    @property
    def weight_unit(self) -> float:
        """What to divide sample weights by."""
        mean = self.total_weight / self.n_rows if self.n_rows else 1
        return mean if mean < SMALLEST_MEAN_WEIGHT else 1.0

    def idle_features(self) -> np.ndarray:
        """Flag the columns that standardize to 0 in every row, at any scale."""
        assert self.x_table is not None
        table = self.x_table[:, : self.n_features]
        return (table[_ROW.span] == 0) & (table[_ROW.offset] == table[_ROW.mean])

    def constant_targets(self) -> np.ndarray:
        assert self.y_table is not None
        return self.y_table[_ROW.span, : self.n_outputs] == 0

    def scaling(self, always: bool, is_count: bool) -> Scaling:
        """Standardize X and y, each as a whole, `always` or if it looks unscaled."""
        x_offset = x_scale = y_offset = y_scale = None
        if self.x_table is not None:
            table = self.x_table[:, : self.n_features]
            if always or not _looks_scaled(table):
                x_offset, x_scale = table[_ROW.offset], self._input_scales(table)
        if self.y_table is not None:
            table = self.y_table[:, : self.n_outputs]
            if always or not all_true(table[_ROW.scaled_as_target]):
                mean = table[_ROW.mean]
                if is_count:
                    y_scale = np.where(mean > 0, mean, 1)
                else:
                    y_offset, y_scale = mean, table[_ROW.target_scale]
        return Scaling(x_offset, x_scale, y_offset, y_scale)

    def _input_scales(self, table: np.ndarray) -> np.ndarray:
        """Among raw pixels, one seen once and dimly may be bright in the next image."""
        scale, lit = table[_ROW.scale], table[_ROW.rare_weight]
        if len(lit) < MANY_COLUMNS or np.count_nonzero(lit) < MANY_COLUMNS:
            return scale
        is_unsure = (lit > 0) & (lit < FEW_ROWS * self.weight_unit)
        return np.maximum(scale, is_unsure * np.median(scale[lit > 0]))

    def to_plain(self) -> dict[str, Any]:
        """Return the tallies alone, by name. The next rows renew the profiles."""

        def tally(table: np.ndarray | None, width: int) -> dict | None:
            if table is None:
                return None
            return Tally(*table[: host.N_SUMS, :width])._asdict()

        return {
            "n_rows": self.n_rows,
            "total_weight": self.total_weight,
            "X": tally(self.x_table, self.n_features),
            "y": tally(self.y_table, self.n_outputs),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Statistics":
        def restore(tally: dict | None) -> tuple[int, np.ndarray | None]:
            if tally is None:
                return 0, None
            width, table = len(tally["origin"]), host.new_table(tally["origin"])
            table[: host.N_SUMS, :width] = Tally(**tally)
            return width, table

        n_features, x_table = restore(plain["X"])
        n_outputs, y_table = restore(plain["y"])
        n_rows, total = plain["n_rows"], plain["total_weight"]
        return cls(n_features, n_outputs, n_rows, total, x_table, y_table)


def _looks_scaled(table: np.ndarray) -> bool:
    """Whether X bears the signature of one of the usual scalers or encoders."""
    if all_true(table[_ROW.scaled]):
        return True
    if all_true(table[_ROW.pixel_like]) and table[_ROW.span].max() >= 0.5:
        return True
    # Rows of unit length, as from TF-IDF, to which several columns contribute.
    mean_squares = table[_ROW.mean_square]
    return bool(mean_squares.max() < 0.9 and abs(mean_squares.sum() - 1) < 1e-3)
