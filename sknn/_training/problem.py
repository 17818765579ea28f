"""What a call learns from, and the network and the datasets that are made of it."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import psutil

from sknn._backends.interface import Dataset, Network
from sknn._data.rows import HEAVIEST_WEIGHT, LIGHTEST_WEIGHT, Rows, weight_unit
from sknn._model.fitted import FittedNetwork
from sknn._model.heads import Head
from sknn._model.predicting import dense_network
from sknn._model.scaling import Scaling
from sknn._training.config import Config

_SAMPLED_VALUES = 4096


class Problem(NamedTuple):
    rows: Rows
    head: Head
    held_out: Rows | None = None

    def network(self, config: Config, fitted: FittedNetwork | None) -> Network:
        """Return the network to train, which must be the fitted one if there is one."""
        X, link = self.rows.X, self.head.link
        sizes = X.shape[1], *config.hidden_layer_sizes, self.head.n_outputs
        dtype = X.dtype if X.dtype.kind == "f" else np.dtype(np.float64)
        if fitted is not None:
            old_sizes, dtype = fitted.form()
            if old_sizes != sizes:
                raise _cannot_continue(
                    f"its coefs_ make layers of sizes {old_sizes}, and X, "
                    f"hidden_layer_sizes and y now ask for {sizes}"
                )
            if fitted.link not in (None, link):
                raise _cannot_continue(
                    f"its output activation is {fitted.link!r}, not {link!r}"
                )
        network = dense_network(sizes, config.activation, config.real_dtype or dtype)
        _refuse_if_too_large(network, config.solver)
        return network

    def fingerprint(self, config: Config, validation_fraction: float) -> int:
        """Digest it, so that a warm start knows it again. X is only sampled."""
        X, y, weights = self.rows
        values = sample(X if isinstance(X, np.ndarray) else X.data)
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
        terms = X.shape, (validation_fraction, config.objective)
        arrays = (values, y) if weights is None else (values, y, weights)
        return digest(arrays, zlib.crc32(repr(terms).encode()))


def sample(array: np.ndarray) -> np.ndarray:
    return array[:: array.size // _SAMPLED_VALUES + 1]


def digest(arrays: Iterable[np.ndarray], start: int) -> int:
    for array in arrays:
        start = zlib.crc32(np.ascontiguousarray(array).data, start)
    return start


def _cannot_continue(cause: str) -> ValueError:
    return ValueError(
        f"warm_start and partial_fit cannot continue this model: {cause}. "
        "Call fit with warm_start=False to train a new one."
    )


def _refuse_if_too_large(network: Network, solver: str) -> None:
    """Raise before the system has to kill the process."""
    # Parameters, moments and gradient, in the backend and on the way in and out. L-BFGS
    # keeps 25 more in float64. Each unit has up to three buffers of at least 64 rows.
    numbers = 10 * network.n_parameters + 192 * sum(network.sizes[1:])
    needed = numbers * network.dtype.itemsize + 200 * network.n_parameters * (
        solver == "lbfgs"
    )
    if needed > 2**28 and needed > (available := psutil.virtual_memory().available):
        raise MemoryError(
            f"A network of sizes {network.sizes} has {network.n_parameters:,} "
            f"parameters and needs about {needed / 2**30:,.1f} GiB to train, but "
            f"{available / 2**30:,.1f} GiB are free. Use smaller hidden_layer_sizes."
        )


def usable_weights(
    weights: np.ndarray, mean_weight: float, config: Config
) -> tuple[np.ndarray, float]:
    """Return sample weights that kernels can sum, and the `alpha` that suits them."""
    heaviest, alpha = float(weights.max()), config.alpha
    unit = weight_unit(mean_weight) if config.standardize else 1.0
    if heaviest > HEAVIEST_WEIGHT:
        # Shrinking the penalty along with the weights leaves the problem the same.
        unit = heaviest / HEAVIEST_WEIGHT
        alpha /= unit
    weights, usual = weights / unit, 1.0 if config.standardize else min(heaviest, 1)
    weights[weights < LIGHTEST_WEIGHT * usual] = 0
    return weights, alpha


def dataset(
    rows: Rows,
    head: Head,
    scaling: Scaling,
    setting: np.ndarray | None,
    dtype: np.dtype,
) -> Dataset:
    X, y, weights = rows
    targets = np.ascontiguousarray(head.targets(y, scaling), dtype)
    return Dataset(scaling.inputs(X, dtype), targets, weights, setting)
