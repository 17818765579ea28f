"""Reading the user's rows on the host, as the dense arrays that the GPU takes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from sknn._backends.interface import Inputs


def dense_rows(inputs: Inputs, rows: np.ndarray | slice, dtype: np.dtype) -> np.ndarray:
    """Return rows as the network sees them. What overflows is left as infinity."""
    X = _densify(inputs.X, rows) if issparse(inputs.X) else inputs.X[rows]
    with np.errstate(all="ignore"):
        if inputs.offset is not None:
            X = np.subtract(X, inputs.offset, dtype=np.float64)
        if inputs.factor is not None:
            X = np.multiply(X, inputs.factor, dtype=np.float64)
        return X.astype(dtype, copy=False)


def _densify(X: Any, rows: np.ndarray | slice) -> np.ndarray:
    # `X[rows]` would first copy all of `indices` to the wider dtype of `indptr`.
    starts = X.indptr[:-1][rows]
    counts = X.indptr[1:][rows] - starts
    bounds = np.append(0, counts.cumsum())
    stored = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts)
    parts = X.data[stored], X.indices[stored], bounds
    return csr_array(parts, shape=(len(starts), X.shape[1])).toarray()
