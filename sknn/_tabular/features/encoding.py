"""A table as the inputs of networks. `design` chooses the inputs; this computes them.

Each group of inputs is a tuple of arrays, whose names are part of the stored format.
All is plain NumPy on whole arrays, so that the ONNX export can trace it.
"""

from functools import singledispatch
from typing import Any, NamedTuple, Self

import numpy as np

from sknn._tabular.reading import Table

# Past this many spreads a squashed number has levelled off, and its square is finite.
FARTHEST = 1e9


def look_up(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    # With `like`, a tracing array sees the call even though it is only the index.
    return np.take(np.asarray(values, like=rows), rows, axis=0, mode="clip")


@singledispatch
def find_keys(keys: Any, known: np.ndarray) -> Any:
    """Return each integer's place among sorted ones, or `len(known)` if it has none.

    The ONNX export registers a hash map for this, as a search takes many operators.
    """
    places = np.searchsorted(known, keys)
    return np.where(look_up(known, places) == keys, places, len(known))


def _between(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    """Do as `np.clip`, which takes several times as long for one row."""
    return np.minimum(np.maximum(values, low), high)


class Scaled(NamedTuple):
    """Every number, centred, scaled, and squashed smoothly to within `±limit`."""

    centre: np.ndarray
    spread: np.ndarray
    limit: float

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        reach = FARTHEST * self.spread
        scaled = _between(filled - self.centre, -reach, reach) / self.spread
        return scaled / np.sqrt(1 + scaled * scaled / self.limit**2)

    def owners(self, n_numbers: int) -> np.ndarray:
        return np.arange(n_numbers)


class Gaps(NamedTuple):
    """Whether numbers are missing."""

    columns: np.ndarray

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return np.isnan(table.numbers[:, self.columns]).astype(np.float64)

    def owners(self, n_numbers: int) -> np.ndarray:
        return self.columns


class Ramps(NamedTuple):
    """Each rises from 0 at its `start` to 1 at `width` further on."""

    columns: np.ndarray
    start: np.ndarray
    width: np.ndarray

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        rise = filled[:, self.columns] - self.start
        return _between(rise, 0.0, self.width) / self.width

    def owners(self, n_numbers: int) -> np.ndarray:
        return self.columns


class Indicators(NamedTuple):
    """Whether text columns hold certain levels."""

    columns: np.ndarray
    codes: np.ndarray

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return (table.codes[:, self.columns] == self.codes).astype(np.float64)

    def owners(self, n_numbers: int) -> np.ndarray:
        return n_numbers + self.columns


class BinMeans(NamedTuple):
    """Means over the training rows that fall between the same edges of one number."""

    column: int
    edges: np.ndarray
    means: np.ndarray

    def cells(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, filled[:, self.column])

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return look_up(self.means, self.cells(table, filled)).astype(np.float64)

    def owners(self, n_numbers: int) -> np.ndarray:
        return np.full(self.means.shape[1], self.column)


class LevelMeans(NamedTuple):
    """Means over the training rows that share a level. The last is for new levels."""

    column: int
    means: np.ndarray

    def cells(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return table.codes[:, self.column]

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return look_up(self.means, self.cells(table, filled)).astype(np.float64)

    def owners(self, n_numbers: int) -> np.ndarray:
        return np.full(self.means.shape[1], n_numbers + self.column)


def pair_keys(table: Table, column: int, partner: int) -> np.ndarray:
    """Return a number for each row that names its levels in two text columns."""
    return table.codes[:, column].astype(np.int64) * 2**26 + table.codes[:, partner]


class PairMeans(NamedTuple):
    """As `LevelMeans`, for the pairs of levels in `keys`, which are sorted."""

    column: int
    partner: int
    keys: np.ndarray
    means: np.ndarray

    def cells(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return find_keys(pair_keys(table, self.column, self.partner), self.keys)

    def inputs(self, table: Table, filled: np.ndarray) -> np.ndarray:
        return look_up(self.means, self.cells(table, filled)).astype(np.float64)

    def owners(self, n_numbers: int) -> np.ndarray:
        """Credit the pair to its first column."""
        return np.full(self.means.shape[1], n_numbers + self.column)


Means = BinMeans | LevelMeans | PairMeans
Group = Scaled | Gaps | Ramps | Indicators | Means
KINDS: dict[str, Any] = {
    "scaled": Scaled,
    "gaps": Gaps,
    "ramps": Ramps,
    "indicators": Indicators,
    "bin means": BinMeans,
    "level means": LevelMeans,
    "pair means": PairMeans,
}


def fill_gaps(table: Table, medians: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(table.numbers), medians, table.numbers)


class Encoding(NamedTuple):
    medians: np.ndarray
    """What stands in for a missing number."""
    groups: tuple[Group, ...]

    def encode(self, table: Table) -> np.ndarray:
        """Return (rows, inputs) in float64."""
        filled = fill_gaps(table, self.medians)
        parts = [group.inputs(table, filled) for group in self.groups]
        return np.concatenate(parts, axis=1)

    def owners(self) -> np.ndarray:
        """Return each input's column. Text columns count on from the numeric ones."""
        return np.concatenate([one.owners(len(self.medians)) for one in self.groups])

    def state(self) -> dict[str, Any]:
        names = {kind: name for name, kind in KINDS.items()}
        groups = [(names[type(group)], group._asdict()) for group in self.groups]
        return {"medians": self.medians, "groups": groups}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        groups = tuple(KINDS[name](**fields) for name, fields in state["groups"])
        return cls(state["medians"], groups)
