"""The values that the estimators' parameters may take, and their frozen form."""

import math
from dataclasses import MISSING, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from sknn._backends import DEVICES
from sknn._formulas.activations import ACTIVATIONS
from sknn._model.heads import REGRESSION_HEADS
from sknn._sklearn_internals import Interval, Options, StrOptions
from sknn._training.config import Config

_COUNT = Interval(Integral, 1, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_FRACTION = Interval(Real, 0, 1, closed="left")

CONSTRAINTS: dict[str, list] = {
    "hidden_layer_sizes": ["array-like", _COUNT],
    "activation": [StrOptions(set(ACTIVATIONS)), tuple, list],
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
        StrOptions({"bfloat16", "float32", "float64"}),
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

LOSS_CONSTRAINTS: dict[str, list] = {
    "loss": [StrOptions(set(REGRESSION_HEADS))],
    "huber_delta": [_POSITIVE],
    "quantile": [Interval(Real, 0, 1, closed="neither"), "array-like"],
    "tweedie_power": [Interval(Real, 1, 2, closed="neither")],
}
_CONFIGURED = {field.name for field in fields(Config)}
_DEFAULTS = {f.name: f.default for f in fields(Config) if f.name in CONSTRAINTS}


def is_default(name: str, value: Any) -> bool:
    """Say whether a parameter that all MLPs have is at its default, which is valid."""
    default = _DEFAULTS.get(name, MISSING)
    is_scalar = type(value) is type(default) and type(value) is not tuple
    return is_scalar and value == default


def to_config(parameters: dict[str, Any]) -> Config:
    """Freeze parameters that meet their constraints, and check inside the sequences."""
    values = {name: plain(parameters[name]) for name in _CONFIGURED & set(parameters)}
    for name, freeze in _SEQUENCES.items():
        if name in values:
            values[name] = freeze(values[name])
    return Config(**values)


def plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, which neither overflows nor narrows."""
    return value.item() if isinstance(value, np.generic) else value


def _hidden_sizes(sizes: Any) -> tuple[int, ...]:
    sizes = list(sizes) if np.iterable(sizes) else [sizes]
    if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise ValueError(f"hidden_layer_sizes must be > 0 and whole, got {sizes}.")
    return tuple(map(int, sizes))


def _activations(names: Any) -> str | tuple[str, ...]:
    if isinstance(names, str):
        return names
    if not all(isinstance(name, str) and name in ACTIVATIONS for name in names):
        raise ValueError(
            f"Each activation must be one of {sorted(ACTIVATIONS)}, got {names}."
        )
    return tuple(map(str, names))


def _quantiles(levels: Any) -> Any:
    if isinstance(levels, Real):
        return levels
    levels = list(levels) if np.iterable(levels) else []
    if not (levels and all(isinstance(q, Real) and 0 < float(q) < 1 for q in levels)):
        raise ValueError(f"quantile must hold numbers between 0 and 1, got {levels}.")
    return tuple(map(float, levels))


_SEQUENCES = {
    "hidden_layer_sizes": _hidden_sizes,
    "activation": _activations,
    "quantile": _quantiles,
}
