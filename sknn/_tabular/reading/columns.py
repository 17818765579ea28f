"""One view of frames, arrays, rows and records. No frame library is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from sknn._tabular.reading.cells import cells_of

# From here on, a float does not hold every integer.
EXACT_INTEGERS = 2**53


class Columns:
    """The columns of a table, each fetched only when it is asked for."""

    native: Any
    """The table, as something with one item or row for each of its rows."""
    names: list | None
    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def values(self, index: int) -> np.ndarray:
        """Return a column. Its dtype is object unless NumPy has one that is exact."""
        raise NotImplementedError

    def is_category(self, index: int) -> bool:
        """Tell whether a column's dtype declares that it holds levels."""
        return False

    def only_row(self, indices: Sequence[int]) -> list:
        """Return the cells in some columns of a table that has one row."""
        return [cells_of(self.values(index))[0] for index in indices]


def as_table(X: Any) -> Columns:
    """Return a view of anything that holds a table."""
    if isinstance(X, Columns):
        return X
    table = _view_of(X)
    if 0 in table.shape:
        raise ValueError(f"X needs a row and a column, but has shape {table.shape}.")
    return table


def _view_of(X: Any) -> Columns:
    # One of SciPy's sparse formats is a dict.
    if isinstance(X, Mapping) and not issparse(X):
        if X and all(
            isinstance(part, list | tuple) or np.ndim(part) for part in X.values()
        ):
            return _Arrays(list(map(_as_column, X.values())), list(X))
        return _Records([X])
    if isinstance(X, list | tuple):
        if X and isinstance(X[0], Mapping):
            return _Records(X)
        # NumPy would turn the numbers in rows of mixed types into text.
        return _Matrix(np.array(X, dtype=object))
    if isinstance(X, np.ndarray):
        if X.dtype.names:
            fields = list(X.dtype.names)
            return _Arrays([_as_column(X[field]) for field in fields], fields)
        return _Matrix(X)
    if nw.dependencies.is_pandas_dataframe(X) and len(X) == 1 and X.columns.is_unique:
        # Through narwhals, one row of pandas would take longer than its prediction.
        (row,) = X.to_numpy(object).tolist()
        return _Records([dict(zip(X.columns.tolist(), row, strict=True))])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Call its collect() first.")
    if nw.dependencies.get_pyarrow() and type(X).__name__ == "RecordBatch":
        frame = nw.from_arrow(X, backend="pyarrow")
    return _Frame(frame) if isinstance(frame, nw.DataFrame) else _Matrix(X)


def _objects(cells: Sequence) -> np.ndarray:
    # Unlike `np.array`, this leaves a cell whole if it is itself a list.
    return np.fromiter(cells, object, len(cells))


def _plain(array: np.ndarray) -> np.ndarray:
    if np.ma.is_masked(array):
        return np.where(np.ma.getmask(array), np.array(None), np.ma.getdata(array))
    if array.dtype.kind == "S":
        return np.char.decode(array, errors="replace")
    return np.asarray(array)


def _as_column(cells: Any) -> np.ndarray:
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return _plain(cells)
    return _objects(list(cells))


class _Frame(Columns):
    def __init__(self, frame: nw.DataFrame) -> None:
        self._frame, self.native = frame, frame.to_native()
        self.names: list = frame.columns
        self.shape = len(frame), len(self.names)

    def values(self, index: int) -> np.ndarray:
        series = self._frame.get_column(self.names[index])
        dtype = series.dtype
        if dtype.is_nested():
            return _objects(list(series.to_numpy()))
        is_real = dtype.is_float() or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
        if is_real or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
            values = series.to_numpy()
            # A gap turns integers into floats, which would round long IDs.
            is_converted = dtype.is_integer() and values.dtype.kind == "f"
            if not (is_converted and (abs(values) >= EXACT_INTEGERS).any()):
                return values
        return _objects(series.to_list())

    def is_category(self, index: int) -> bool:
        return self._frame.get_column(self.names[index]).dtype in (
            nw.Categorical,
            nw.Enum,
        )

    def only_row(self, indices: Sequence[int]) -> list:
        (row,) = self._frame.rows()
        return [row[index] for index in indices]


class _Matrix(Columns):
    def __init__(self, X: Any) -> None:
        if isinstance(X, np.ndarray):
            X = _plain(X)
        # Checking costs more than reading one row, so a sound array skips it.
        if type(X) is not np.ndarray or X.ndim != 2 or not X.size:
            X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        self.native, self.names, self.shape = X, None, X.shape

    def values(self, index: int) -> np.ndarray:
        return self.native[:, index]

    def only_row(self, indices: Sequence[int]) -> list:
        row = cells_of(self.native[0])
        return [row[index] for index in indices]


class _Arrays(Columns):
    def __init__(self, arrays: list[np.ndarray], names: list) -> None:
        if len(lengths := set(map(len, arrays))) > 1:
            raise ValueError(f"The columns of X differ in length: {sorted(lengths)}.")
        self._arrays, self.names = arrays, names
        self.shape = len(arrays[0]), len(arrays)

    @property
    def native(self) -> np.ndarray:  # type: ignore[override]
        return np.rec.fromarrays(self._arrays)

    def values(self, index: int) -> np.ndarray:
        return self._arrays[index]


class _Records(Columns):
    """Dicts, one a row. A key that only some of them have is a gap in the others."""

    def __init__(self, records: Sequence[Mapping]) -> None:
        keys: dict = {}
        for record in records:
            if not isinstance(record, Mapping):
                raise TypeError(f"X mixes dicts with a {type(record).__name__}.")
            keys.update(record)
        self.native = records
        self.names: list = list(keys)
        self.shape = len(records), len(keys)

    def values(self, index: int) -> np.ndarray:
        name = self.names[index]
        return _objects([record.get(name) for record in self.native])

    def only_row(self, indices: Sequence[int]) -> list:
        return [self.native[0].get(self.names[index]) for index in indices]
