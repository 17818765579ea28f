"""Sparse input, checked and converted to the one form that kernels read."""

from copy import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sknn._backends.interface import FLOATS


def to_csr(X: Any, name: str) -> sparse.csr_array:
    """Convert to the backends' form. SciPy trusts indices, so check them first."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, but sparse {name} has shape {X.shape}.")
    if X.shape[1] >= 2**31:
        raise ValueError(f"{name} has {X.shape[1]:,} columns; the most is 2**31 - 1.")
    try:
        if X.format == "coo":
            X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
        elif X.format in ("csc", "bsr"):
            X = _checked_compressed(X, type(X))
        X = _checked_compressed(X.tocsr(), sparse.csr_array)
    except (ValueError, IndexError, OverflowError) as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from error
    if X.dtype not in FLOATS or 0 in X.shape:
        X = check_array(X, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return csr_like(X, X.data)


def _checked_compressed(X: Any, kind: type) -> Any:
    # The check tidies up what it is given, so it gets a matrix of our own.
    own = kind((X.data, X.indices, X.indptr), shape=X.shape)
    own.check_format(full_check=True)
    if (np.diff(own.indptr) < 0).any():
        raise ValueError("indptr must not decrease")
    return own


def csr_like(X: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return X with other stored values, and with the index types that kernels read."""
    result = copy(X)
    result.data = np.require(values, requirements=["C", "A"])
    result.indices = np.require(X.indices, np.int32, ["C", "A"])
    result.indptr = np.require(X.indptr, np.int64, ["C", "A"])
    return result
