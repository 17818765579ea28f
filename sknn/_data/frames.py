"""What the MLPs need to know of a data frame, from whichever library it comes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

# Up to this many rows, a conversion on trial costs next to nothing.
FEW_ROWS = 256


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


class _NameCheck:
    """Listing a pandas index takes as long as a prediction, so remember the last."""

    _passed: tuple[Any, Any] = None, None

    def passes(self, columns: Any, names: np.ndarray) -> bool:
        if type(columns) is list:
            return columns == list(names)
        if not hasattr(columns, "is_"):
            return False
        index, known = self._passed
        # `is_` sees through the views that the slices of one frame have.
        if known is names and columns.is_(index):
            return True
        if columns.tolist() != list(names):
            return False
        self._passed = columns, names
        return True


_name_check = _NameCheck()


def quick_array(X: Any, names: np.ndarray) -> np.ndarray | None:
    """Return the values of a frame with these columns, if that takes microseconds.

    Wrapping a frame in narwhals takes longer than a one-row call may, so this uses the
    two attributes that pandas and polars share.
    """
    kind = type(X)
    if not (hasattr(kind, "columns") and hasattr(kind, "to_numpy")):
        return None
    if not _name_check.passes(X.columns, names):
        return None
    if len(X) <= FEW_ROWS or all(map(_is_float, set(X.dtypes))):
        return X.to_numpy()
    return None


def _is_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind == "f"


def has_times(X: Any) -> bool:
    """Whether an array, a frame or a series holds dates or durations."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "mM"
    wrapped = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        return wrapped.dtype.is_temporal()
    dtypes = wrapped.schema.dtypes() if isinstance(wrapped, nw.DataFrame) else []
    return any(dtype.is_temporal() for dtype in dtypes)


def column_label(X: Any, index: int) -> str:
    """Name a column in a message."""
    return repr(nw.from_native(X).columns[index] if is_frame(X) else index)


def first_non_numeric_column(X: Any) -> int | None:
    if is_frame(X):
        columns: Any = map(np.asarray, nw.from_native(X).iter_columns())
    else:
        cells = np.asarray(X, dtype=object)
        columns = cells.T if cells.ndim == 2 else []
    for index, column in enumerate(columns):
        try:
            column.astype(object).astype(np.complex128)
        except (TypeError, ValueError):
            return index
    return None
