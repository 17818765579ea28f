"""Checks of the caller's data. Kernels check no bounds, so all of that happens here."""

import warnings
from collections.abc import Hashable
from contextlib import suppress
from mmap import mmap
from numbers import Number
from operator import length_hint
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.validation import validate_data

from sknn._backends.interface import FLOATS
from sknn._estimators.csr import to_csr

# Up to these sizes a mask, or a conversion on trial, costs next to nothing.
_SMALL_ARRAY, _FEW_ROWS = 2**16, 256
_LARGEST_SUM = 1e300
# Fewer integers than this are converted at once, as each dtype has kernels to compile.
_WORTH_A_KERNEL = 2**20


def ready_array(model: Any, X: Any) -> np.ndarray | None:
    """Return X as floats that match a fitted model, if that takes microseconds to see.

    The values may not be finite. None leaves the matter to `check_features`.
    """
    names = model.__dict__.get("feature_names_in_")
    if names is not None:
        if not hasattr(X, "columns") or _names_of(X) != names.tolist():
            return None
        if not hasattr(X, "to_numpy"):
            return None
        if len(X) > _FEW_ROWS and not _has_float_columns(X):
            return None
        X = X.to_numpy()
    X = _few_as_floats(X)
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in FLOATS
        and X.shape[1] == model.__dict__.get("n_features_in_")
        and len(X)
        and X.flags.aligned
    ):
        return X
    return None


def _few_as_floats(values: Any) -> Any:
    """Convert a short list or array of plain numbers, and leave all else as it is."""
    kind = type(values)
    if kind is np.ndarray and values.dtype.kind == "f":
        return values
    if kind in (list, np.ndarray) and 0 < length_hint(values) <= _FEW_ROWS:
        with suppress(ValueError):  # ragged
            array = np.asarray(values)
            if array.dtype.kind in "fiub":
                return array.astype(np.float64)
    return values


def _names_of(frame: Any) -> list:
    # Iterating over a pandas index takes ten times as long.
    columns = frame.columns
    return columns.tolist() if hasattr(columns, "tolist") else list(columns)


def _has_float_columns(frame: Any) -> bool:
    return all(
        isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in set(frame.dtypes)
    )


def check_features(model: Any, X: Any, *, reset: bool, name: str = "X") -> Any:
    """Return X as a finite, aligned array or a sound CSR matrix, with few copies."""
    checked = None if reset else ready_array(model, X)
    if checked is None:
        checked = X if sparse.issparse(X) else _to_array(model, X, name)
        if sparse.issparse(checked):
            checked = to_csr(checked, name)
        has_names = hasattr(X, "columns")
        validate_data(
            model, X if has_names else checked, reset=reset, skip_check_array=True
        )
    check_finite(checked, name, X)
    return checked


def in_row_order(X: Any) -> Any:
    """Copy an array in memory whose rows are scattered, or shuffled reads crawl."""
    if type(X) is not np.ndarray or X.strides[1] == X.itemsize:
        return X
    base: Any = X
    while isinstance(base, np.ndarray):
        base = base.base
    return X if isinstance(base, mmap) else np.ascontiguousarray(X)


def stored_like(X: Any, other: Any) -> Any:
    """Return checked X as dense or as sparse as `other` is."""
    if isinstance(other, np.ndarray):
        return X if isinstance(X, np.ndarray) else X.toarray()
    return sparse.csr_array(X) if isinstance(X, np.ndarray) else X


def _column_label(original: Any, index: int) -> str:
    label = list(original.columns)[index] if hasattr(original, "columns") else index
    return repr(label if isinstance(label, Hashable) else index)


def _is_read_as_integers(X: Any) -> bool:
    """Kernels can convert as they read, which spares a file or an image set a copy."""
    if not (isinstance(X, np.ndarray) and X.dtype.kind in "iub" and X.dtype.isnative):
        return False
    return isinstance(X, np.memmap) or (X.size >= _WORTH_A_KERNEL and X.itemsize < 8)


def _to_array(model: Any, X: Any, name: str) -> Any:
    """Return an array, or a sparse matrix for a frame of sparse columns."""
    keeps_dtype = _is_read_as_integers(X)
    try:
        array = check_array(
            X,
            accept_sparse=True,
            dtype=None if keeps_dtype else FLOATS,
            ensure_all_finite=False,
            estimator=model,
            input_name=name,
        )
    except (TypeError, ValueError) as error:
        if (index := _first_bad_column(X)) is None:
            raise
        kind = TypeError if "argument must be" in str(error) else ValueError
        raise kind(
            f"Column {_column_label(X, index)} of {name} is not numeric ({error}). "
            "Encode it first, or use TabularRegressorXW or TabularClassifierXW."
        ) from error
    if sparse.issparse(array):
        return array
    if array.dtype == bool:
        array = array.view(np.uint8)
        # Any byte but 0 is True, and Pillow's is 255.
        array = array if array.max() <= 1 else np.minimum(array, 1)
    return np.require(_nat_as_nan(array, X), requirements="A")


def _nat_as_nan(array: np.ndarray, original: Any) -> np.ndarray:
    """NumPy casts a missing date or duration to -2**63, which would pass for finite."""
    dtypes = getattr(original, "dtypes", getattr(original, "dtype", ()))
    dtypes = dtypes if np.iterable(dtypes) else [dtypes]
    if any(getattr(dtype, "kind", None) in ("m", "M") for dtype in dtypes):
        return np.where(array == -(2.0**63), np.nan, array)
    return array


def as_labels(y: Any) -> Any:
    """Unbox whole numbers and booleans that objects or nullable dtypes hold."""
    y = np.asarray(y) if hasattr(y, "to_numpy") else y
    if (
        getattr(y, "dtype", None) == np.object_
        and y.size
        and isinstance(y.flat[0], Number)
    ):
        unboxed = np.array(y.tolist())
        return unboxed if unboxed.dtype.kind in "biuf" else y
    return y


def _first_bad_column(X: Any) -> int | None:
    table = X if hasattr(X, "columns") else np.asarray(X, dtype=object)
    for index in range(table.shape[1] if len(table.shape) == 2 else 0):
        column = np.asarray(_safe_indexing(table, index, axis=1)).astype(object)
        try:
            column.astype(np.complex128)
        except (TypeError, ValueError):
            return index
    return None


def all_true(flags: np.ndarray) -> bool:
    # A few times quicker than `all` on a few values.
    return bool(np.count_nonzero(flags) == flags.size)


def all_finite(values: np.ndarray) -> bool:
    return all_true(np.isfinite(values))


def check_finite(array: Any, name: str, original: Any = None) -> None:
    """Name the first column with NaN or infinity, without masking a large array."""
    is_dense = isinstance(array, np.ndarray)
    values = array if is_dense else array.data
    if values.dtype.kind != "f" or (values.size <= _SMALL_ARRAY and all_finite(values)):
        return
    with np.errstate(all="ignore"):
        if np.isfinite(values.sum()):
            return
        suspects = np.flatnonzero(~np.isfinite(array.sum(axis=0)))
    for index in suspects.tolist():
        column = array if array.ndim == 1 else array[:, [index]]
        column = column if is_dense else column.data
        if not np.isfinite(column).all():
            fault = "NaN" if np.isnan(column).any() else "infinity"
            place = f" in column {_column_label(original, index)}" * (array.ndim == 2)
            raise ValueError(f"Input {name} contains {fault}{place}.")


def check_targets(model: Any, y: Any, n_rows: int, dtype: Any, name: str) -> np.ndarray:
    """Return y as an array of `n_rows` rows, one-dimensional if it has one column."""
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    if hasattr(y, "to_numpy") and isinstance(getattr(y, "dtype", None), np.dtype):
        y = y.to_numpy()
    if dtype is not None:
        y = _few_as_floats(y)
    is_ready = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiubU"
    if is_ready and dtype is not None:
        is_ready = y.dtype in FLOATS
    if not is_ready:
        y = y.toarray() if sparse.issparse(y) else y
        try:
            given = as_labels(y) if dtype is None else y
            y = check_array(given, dtype=dtype, ensure_2d=False, input_name=name)
        except TypeError as error:
            # As from pandas's NA, which refuses to be compared.
            raise ValueError(
                f"{name} must be an array with no missing values ({error})."
            ) from error
        y = y if dtype is None else _nat_as_nan(y, given)
    if y.dtype.kind == "f":
        check_finite(y, name)
    if y.ndim == 0 or len(y) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: X has "
            f"{n_rows} rows, and {name} has shape {y.shape}."
        )
    if y.shape[1:] == (1,):
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=2,
        )
        y = y.ravel()
    return y if y.flags.aligned else y.copy()


def check_weights(weights: Any, n_rows: int, name: str) -> np.ndarray | None:
    if weights is None:
        return None
    if isinstance(weights, Number):
        weights = np.full(n_rows, weights)
    if type(weights) is not np.ndarray or weights.dtype.kind not in "fiub":
        weights = check_array(
            weights, dtype=np.float64, ensure_2d=False, input_name=name
        )
    if weights.shape != (n_rows,):
        raise ValueError(f"{name}.shape == {weights.shape}, expected {(n_rows,)}!")
    weights = np.require(weights, np.float64, ["C", "A"])
    # A NaN fails both comparisons.
    if weights.min() >= 0 and weights.max() <= _LARGEST_SUM / n_rows:
        return weights
    check_finite(weights, name)
    if weights.min() < 0:
        raise ValueError(f"Negative values in data passed to `{name}`.")
    raise ValueError(
        f"The values of `{name}` are too large to add up. Scale them down."
    )
