"""How much each column matters: its spread, times the slope of the outputs along it.

This runs at the end of every fit, on a few rows, in NumPy. A backend would compile
another product for it, which would add a quarter to the wait for a first fit.
"""

from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np

from sknn._data.rows import Rows
from sknn._formulas.activations import ACTIVATIONS
from sknn._host.cores import serial_blas
from sknn._model.fitted import FittedNetwork
from sknn._model.weights import times

# On ten real tables, 32 rows ranked the columns nearly as well as 1,000 did.
# A large network that has trained only briefly must make do with fewer.
FEWEST_ROWS, ENOUGH_ROWS, MOST_ROWS = 8, 32, 256
# One row is looked at for this many that were trained on, which adds under 1%.
TRAINED_ROWS_EACH = 8000
# This many rows times parameters take under 0.1 ms, which any fit can spare.
FREE_WORK = 2**17
# OpenBLAS shares out larger products, and its threads then spin beside later fits.
SERIAL_PRODUCT = 2**18
# The slopes along this many columns stay in the second-level cache.
BLOCK_COLUMNS = 2048
GOLDEN_RATIO = (1 + 5**0.5) / 2


def sample_rows(n_rows: int, weights: np.ndarray | None, n_wanted: int) -> np.ndarray:
    """Pick rows in proportion to their weights, using up no random numbers.

    Steps of the golden ratio cover sorted rows evenly, and fall in with no period.
    """
    places = np.arange(1, n_wanted + 1) * GOLDEN_RATIO % 1
    if weights is None:
        return (places * n_rows).astype(np.intp)
    totals = weights.cumsum()
    return totals.searchsorted(places * totals[-1])


@lru_cache(8)
def random_signs(n_outputs: int, is_centred: bool) -> np.ndarray:
    """Return (`MOST_ROWS`, outputs) of deltas, so that one pass back serves them all.

    The mean square of the gradients is then the sum of each output's own. Centring
    leaves out what all classes have in common, which softmax ignores.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (MOST_ROWS, n_outputs))
    return signs - signs.mean(axis=1, keepdims=True) if is_centred else signs


def as_shares(sizes: np.ndarray) -> np.ndarray:
    """Make sizes add up to 1. A constant model's are all equal."""
    total = sizes.sum()
    return sizes / total if 0 < total < np.inf else np.full(len(sizes), 1 / len(sizes))


def network_importances(
    fitted: Any, rows: Rows, deviations: np.ndarray, n_rows_trained: int
) -> np.ndarray:
    """Take a newly trained `FittedNetwork`, and the standard deviations of X."""
    n_parameters, scales = fitted.network.n_parameters, fitted.scaling.x_scale
    n_free = min(FREE_WORK // n_parameters, ENOUGH_ROWS)
    n_paid = min(n_rows_trained // TRAINED_ROWS_EACH, MOST_ROWS)
    chosen = sample_rows(len(rows.y), rows.weights, max(n_free, n_paid, FEWEST_ROWS))
    is_large = len(chosen) * n_parameters > SERIAL_PRODUCT
    with serial_blas if is_large else nullcontext(), np.errstate(all="ignore"):
        sizes = _typical_slopes(fitted, rows.X[chosen])
        sizes *= deviations if scales is None else deviations / scales
    # With a constant target, any slope is only what is left of the first weights.
    y = rows.y if rows.weights is None else rows.y[rows.weights > 0]
    varies = y[0].tobytes() != y[-1].tobytes() or (y != y[0]).any()
    return as_shares(sizes * varies)


def _typical_slopes(fitted: FittedNetwork, sample: Any) -> np.ndarray:
    """Return the outputs' root mean square slope along each input, times a constant."""
    network: Any = fitted.network
    (first, *others), dtype = network.split(fitted.parameters), network.dtype
    signs = random_signs(network.sizes[-1], fitted.link == "softmax")
    X, offset, factor = fitted.scaling.inputs(sample, dtype)
    if isinstance(X, np.ndarray):
        X, offset = X if offset is None else (X - offset) * factor, None
    values, all_slopes = X.astype(dtype, copy=False), []
    for layer, matrix in zip(network.layers[:-1], (first, *others), strict=False):
        sums = values @ matrix[1:]
        sums += matrix[0]
        if offset is not None:
            sums -= times(offset.astype(dtype), matrix[1:])
        (values, slopes), offset = ACTIVATIONS[layer.activation].formula(sums), None
        all_slopes.append(slopes)
    deltas = signs[: X.shape[0]].astype(dtype)
    for matrix, slopes in zip(others[::-1], all_slopes[::-1], strict=True):
        deltas = deltas.dot(matrix[1:].T)
        deltas *= slopes
    squares = np.empty(len(first) - 1)
    for start in range(0, len(squares), BLOCK_COLUMNS):
        gradients = first[1 + start : 1 + start + BLOCK_COLUMNS].dot(deltas.T)
        squares[start : start + BLOCK_COLUMNS] = np.vecdot(gradients, gradients)
    return np.sqrt(squares)
