"""The values that the estimators' parameters may take, and what they imply."""

import math
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil
from sklearn.utils._param_validation import Interval, Options, StrOptions

from sknn._backends import DEVICES
from sknn._backends.interface import Network
from sknn._formulas.activations import ACTIVATIONS

_COUNT = Interval(Integral, 1, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_FRACTION = Interval(Real, 0, 1, closed="left")

CONSTRAINTS: dict[str, list] = {
    "hidden_layer_sizes": ["array-like", _COUNT],
    "activation": [StrOptions(set(ACTIVATIONS))],
    "solver": [StrOptions({"adam", "sgd", "lbfgs"})],
    "batch_size": [StrOptions({"auto", "full"}), _COUNT],
    "learning_rate": [StrOptions({"constant", "invscaling", "adaptive", "cosine"})],
    "momentum": [Interval(Real, 0, 1, closed="both")],
    "n_iter_no_change": [_COUNT, Options(Real, {math.inf})],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "standardize": ["boolean", StrOptions({"auto"})],
    "dtype": [
        None,
        StrOptions({"float32", "float64"}),
        Options(type, {np.float32, np.float64}),
        Options(np.dtype, {np.dtype(np.float32), np.dtype(np.float64)}),
    ],
    "n_threads": [None, _COUNT],
    "device": [StrOptions(set(DEVICES))],
    **{name: [_COUNT] for name in ("max_iter", "max_fun")},
    **{name: [_POSITIVE] for name in ("learning_rate_init", "epsilon")},
    **{name: [_NOT_NEGATIVE] for name in ("alpha", "power_t", "tol", "weight_decay")},
    **{
        name: [_FRACTION]
        for name in ("validation_fraction", "beta_1", "beta_2", "dropout")
    },
    **{
        name: ["boolean"]
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")
    },
}

OBJECTIVE = (
    "loss",
    "quantile",
    "huber_delta",
    "alpha",
    "weight_decay",
    "dropout",
    "activation",
    "batch_size",
    "standardize",
)
"""The parameters that decide how low the training loss can go."""
AUTO_BATCH = 200


def plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, which neither overflows nor narrows."""
    return value.item() if isinstance(value, np.generic) else value


def hidden_sizes(sizes: Any) -> tuple[int, ...]:
    sizes = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise ValueError(f"hidden_layer_sizes must be > 0 and whole, got {sizes}.")
    return tuple(map(int, sizes))


def rows_per_batch(batch_size: Any, n_rows: int, capacity: int = 0) -> int:
    """Clip a batch to the rows, or to a larger `capacity`, which changes no result."""
    capacity = max(capacity, n_rows)
    if isinstance(batch_size, str):
        return capacity if batch_size == "full" else min(AUTO_BATCH, capacity)
    if batch_size > n_rows:
        warnings.warn(
            f"Got `batch_size` of {batch_size} with only {n_rows} rows to train on, "
            "so it is clipped to that.",
            stacklevel=2,
        )
    return min(int(batch_size), capacity)


def refuse_if_too_large(network: Network, solver: str) -> None:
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
