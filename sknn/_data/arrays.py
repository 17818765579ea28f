"""Checks of the caller's data. Kernels check no bounds, so all of that happens here."""

import warnings
from contextlib import suppress
from mmap import mmap
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from sknn._backends.interface import FLOATS
from sknn._data import frames
from sknn._data.sparse import to_csr

# Up to this size, a mask costs next to nothing.
_SMALL_ARRAY = 2**16
_LARGEST_SUM = 1e300
# Fewer integers than this are converted at once, as each dtype has kernels to compile.
_WORTH_A_KERNEL = 2**20
# NumPy casts a missing date or duration to this, which would pass for finite.
_NOT_A_TIME = -(2.0**63)


def ready_array(fitted: dict[str, Any], X: Any) -> np.ndarray | None:
    """Return X as floats that suit a model's attributes, if that is quick to see.

    The values may not be finite. None leaves the matter to `check_features`.
    """
    if "feature_names_in_" in fitted:
        X = frames.quick_array(X, fitted["feature_names_in_"])
    if type(X) is not np.ndarray or X.dtype.kind != "f":
        X = _few_as_floats(X)
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in FLOATS
        and X.shape[1] == fitted.get("n_features_in_")
        and len(X)
        and X.flags.aligned
    ):
        return X
    return None


def ready_targets(y: Any) -> np.ndarray | None:
    """Return a regressor's y as floats, perhaps not finite, if that is quick to do."""
    y = y if type(y) is np.ndarray else _unwrapped(y)
    if type(y) is not np.ndarray or y.dtype.kind != "f":
        y = _few_as_floats(y)
    if type(y) is np.ndarray and y.dtype in FLOATS and y.size:
        # A single column calls for a warning.
        return y if y.ndim == 1 or (y.ndim == 2 and y.shape[1] > 1) else None
    return None


def _unwrapped(y: Any) -> Any:
    """Return the array inside a series that has one."""
    is_series = hasattr(y, "to_numpy") and isinstance(
        getattr(y, "dtype", None), np.dtype
    )
    return y.to_numpy() if is_series else y


def _few_as_floats(values: Any) -> Any:
    """Convert a short list or array of plain numbers, and leave all else as it is."""
    kind = type(values)
    if kind is np.ndarray and (values.dtype.kind == "f" or not values.ndim):
        return values
    if kind in (list, np.ndarray) and 0 < len(values) <= frames.FEW_ROWS:
        with suppress(ValueError):  # The rows differ in length.
            array = np.asarray(values)
            if array.dtype.kind in "fiub":
                return array.astype(np.float64)
    return values


def check_features(model: Any, X: Any, *, reset: bool, name: str = "X") -> Any:
    """Return X as a finite, aligned array or a sound CSR matrix, with few copies."""
    checked = None if reset else ready_array(model.__dict__, X)
    if checked is None:
        checked = X if sparse.issparse(X) else _to_array(model, X, name)
        if sparse.issparse(checked):
            checked = to_csr(checked, name)
        named = X if frames.is_frame(X) else checked
        validate_data(model, named, reset=reset, skip_check_array=True)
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


def _is_read_as_integers(X: Any) -> bool:
    """Kernels can convert as they read, which spares a file or an image set a copy."""
    if not (isinstance(X, np.ndarray) and X.dtype.kind in "iub" and X.dtype.isnative):
        return False
    return isinstance(X, np.memmap) or (X.size >= _WORTH_A_KERNEL and X.itemsize < 8)


def _to_array(model: Any, X: Any, name: str) -> Any:
    """Return an array, or a sparse matrix for a frame of sparse columns."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size:
        return np.require(X, requirements="A")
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
        if (index := frames.first_non_numeric_column(X)) is None:
            raise
        kind = TypeError if "argument must be" in str(error) else ValueError
        raise kind(
            f"Column {frames.column_label(X, index)} of {name} is not numeric "
            f"({error}). Encode it first, or use TabularRegressorXW or "
            "TabularClassifierXW."
        ) from error
    if sparse.issparse(array):
        return array
    if array.dtype == bool:
        array = array.view(np.uint8)
        # Any byte but 0 is True, and Pillow's is 255.
        array = array if array.max() <= 1 else np.minimum(array, 1)
    return np.require(_nat_as_nan(array, X), requirements="A")


def _nat_as_nan(array: np.ndarray, original: Any) -> np.ndarray:
    # A plain array's dtype is quicker to ask than its values, and a frame's is slower.
    may_hold = isinstance(original, np.ndarray) or (array == _NOT_A_TIME).any()
    if may_hold and frames.has_times(original):
        return np.where(array == _NOT_A_TIME, np.nan, array)
    return array


def as_labels(y: Any, name: str) -> Any:
    """Refuse missing labels, and unbox numbers that objects or nullable dtypes hold."""
    if type(y) is np.ndarray and y.dtype.kind != "O":
        return y
    if isinstance(y, list | tuple):
        # NumPy would spell a NaN among text as "nan", which would become a class.
        _refuse_missing(np.array(y, dtype=object), name)
    y = np.asarray(y) if hasattr(y, "to_numpy") else y
    if getattr(y, "dtype", None) != np.object_ or not y.size:
        return y
    _refuse_missing(y, name)
    if isinstance(y.flat[0], Number):
        unboxed = np.array(y.tolist())
        return unboxed if unboxed.dtype.kind in "biuf" else y
    return y


def _refuse_missing(labels: np.ndarray, name: str) -> None:
    if set(map(type, labels.flat)) <= {str, int, bool, list, tuple, np.ndarray}:
        return
    for label in labels.flat:
        # NaN and NaT differ from themselves, and pandas's NA will not say.
        if label is None or not isinstance(same := label == label, bool | np.bool_):
            same = False
        if not same:
            raise ValueError(
                f"Input {name} contains NaN or other missing values: {label!r}."
            )


def all_finite(values: np.ndarray) -> bool:
    # On a few values, counting is several times quicker than `all`.
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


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
            label = frames.column_label(original, index)
            place = f" in column {label}" * (array.ndim == 2)
            raise ValueError(f"Input {name} contains {fault}{place}.")


def check_targets(model: Any, y: Any, n_rows: int, dtype: Any, name: str) -> np.ndarray:
    """Return y as an array of `n_rows` rows, one-dimensional if it has one column."""
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )
    y = as_labels(y, name) if dtype is None else _few_as_floats(_unwrapped(y))
    is_ready = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiubUO"
    if is_ready and dtype is not None:
        is_ready = y.dtype in FLOATS
    if not is_ready:
        given = y.toarray() if sparse.issparse(y) else y
        try:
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
