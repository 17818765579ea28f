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


def logistic(u: Operand) -> tuple[Operand, Operand]:
    value = expit(u)
    return value, value - value * value


def tanh(u: Operand) -> tuple[Operand, Operand]:
    value = np.tanh(u)
    return value, 1 - value * value


def softplus(u: Operand) -> tuple[Operand, Operand]:
    # logaddexp is max(u, 0) + log(1 + exp(-|u|)), so the slope shares its exponential.
    decay = np.exp(-abs(u))
    return np.logaddexp(u, 0), np.where(u > 0, 1, decay) / (1 + decay)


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
    """Whether the slope at the value equals the slope at `u`, so need not be stored."""
    glorot_factor: float = 6.0
    """Initial weights are uniform within ±sqrt(factor / (inputs + units))."""


ACTIVATIONS = {
    "identity": Activation(identity, piecewise_linear=True),
    "relu": Activation(relu, piecewise_linear=True),
    "leaky_relu": Activation(leaky_relu, piecewise_linear=True),
    "logistic": Activation(logistic, glorot_factor=2.0),
    "sigmoid": Activation(logistic, glorot_factor=2.0),
    "tanh": Activation(tanh),
    "softplus": Activation(softplus),
    "silu": Activation(silu),
    "gelu": Activation(gelu),
}

LINKS = {"identity": identity, "logistic": logistic, "exp": exp}
"""Elementwise output activations. The other one, "softmax", works on whole rows."""
