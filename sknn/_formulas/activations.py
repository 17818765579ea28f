"""Activations: each maps a unit's input `u` to its value and its slope there."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from sknn._formulas import Operand

LEAK = 0.01


def identity(u: Operand) -> tuple[Operand, Operand]:
    return u, np.ones_like(u)


def leaky_relu(u: Operand) -> tuple[Operand, Operand]:
    slope = np.where(u > 0, np.ones_like(u), LEAK)
    return u * slope, slope


def relu(u: Operand) -> tuple[Operand, Operand]:
    return np.maximum(u, 0), np.where(u > 0, np.ones_like(u), 0)


def _logistic_slope(value: Operand) -> Operand:
    return value - value * value


def logistic(u: Operand) -> tuple[Operand, Operand]:
    value = expit(u)
    return value, _logistic_slope(value)


def _tanh_slope(value: Operand) -> Operand:
    return 1 - value * value


def tanh(u: Operand) -> tuple[Operand, Operand]:
    value = np.tanh(u)
    return value, _tanh_slope(value)


def softplus(u: Operand) -> tuple[Operand, Operand]:
    # logaddexp is max(u, 0) + log(1 + exp(-|u|)), and expit shares its exponential.
    return np.logaddexp(u, 0), expit(u)


def silu(u: Operand) -> tuple[Operand, Operand]:
    gate = expit(u)
    value = u * gate
    return value, gate + value * (1 - gate)


def gelu(u: Operand) -> tuple[Operand, Operand]:
    gate = ndtr(u)
    return u * gate, gate + u * np.exp(-0.5 * u * u) * (1 / math.sqrt(2 * math.pi))


def exp(u: Operand) -> tuple[Operand, Operand]:
    value = np.exp(u)
    return value, value


class Activation(NamedTuple):
    formula: Callable[[Operand], tuple[Operand, Operand]]
    piecewise_linear: bool = False
    """Whether it is cheap enough to be part of a product."""
    slope_of_value: Callable[[Operand], Operand] | None = None
    """Gives the slope from the value, so that the slope need not be stored."""
    glorot_factor: float = 6.0
    """Initial weights are uniform within ±sqrt(factor / (inputs + units))."""


def _piecewise_linear(formula: Callable) -> Activation:
    return Activation(formula, True, lambda value: formula(value)[1])


_LOGISTIC = Activation(logistic, slope_of_value=_logistic_slope, glorot_factor=2.0)
ACTIVATIONS = {
    "identity": _piecewise_linear(identity),
    "relu": _piecewise_linear(relu),
    "leaky_relu": _piecewise_linear(leaky_relu),
    "logistic": _LOGISTIC,
    "sigmoid": _LOGISTIC,
    "tanh": Activation(tanh, slope_of_value=_tanh_slope),
    "softplus": Activation(softplus),
    "silu": Activation(silu),
    "gelu": Activation(gelu),
}

LINKS = {name: entry.formula for name, entry in ACTIVATIONS.items()} | {"exp": exp}
"""Elementwise output activations. The other one, "softmax", works on whole rows.

Losses use few of them, but a user may set `out_activation_` to any.
"""
