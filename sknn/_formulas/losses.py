"""Losses: each maps an output `u`, before its link, to the loss and its slope there.

`setting` is the loss's own number: the quantile, Huber's threshold or Tweedie's power.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sknn._formulas import Operand
from sknn._formulas.activations import softplus

Pair = tuple[Operand, Operand]


def squared_error(u: Operand, target: Operand, setting: Operand) -> Pair:
    error = u - target
    return 0.5 * error * error, error


def absolute_error(u: Operand, target: Operand, setting: Operand) -> Pair:
    error = u - target
    return abs(error), np.sign(error)


def huber(u: Operand, target: Operand, setting: Operand) -> Pair:
    error = u - target
    slope = np.minimum(np.maximum(error, -setting), setting)
    return slope * (error - 0.5 * slope), slope


def quantile(u: Operand, target: Operand, setting: Operand) -> Pair:
    error = u - target
    slope = np.where(error > 0, 1 - setting, -setting)
    return slope * error, slope


def poisson(u: Operand, target: Operand, setting: Operand) -> Pair:
    """Half the deviance of a count whose expectation is exp(u)."""
    expected = np.exp(u)
    log_target = np.log(np.where(target > 0, target, 1))
    return target * (log_target - u - 1) + expected, expected - target


def gamma(u: Operand, target: Operand, setting: Operand) -> Pair:
    """Half the deviance of a positive amount whose expectation is exp(u)."""
    log_ratio = np.log(target) - u
    ratio = np.exp(log_ratio)
    return ratio - 1 - log_ratio, 1 - ratio


def tweedie(u: Operand, target: Operand, setting: Operand) -> Pair:
    """Half the deviance of an amount, perhaps 0, whose expectation is exp(u).

    The power lies strictly between Poisson's 1 and gamma's 2.
    """
    rise, fall = 2 - setting, setting - 1
    # Where the target is 0 its logarithm is -inf, which zeroes the terms that hold it.
    log_target = np.where(target > 0, np.log(np.where(target > 0, target, 1)), -np.inf)
    push, pull = np.exp(rise * u), np.exp(log_target - fall * u)
    at_target = np.exp(rise * log_target)
    return (push - at_target) / rise + (pull - at_target) / fall, push - pull


def binary_log_loss(u: Operand, target: Operand, setting: Operand) -> Pair:
    # Seen from the true label, a confident right answer cancels nothing.
    sign = 1 - 2 * target
    loss, slope = softplus(sign * u)
    return loss, sign * slope


class Loss(NamedTuple):
    formula: Callable[[Operand, Operand, Operand], Pair] | None
    """None for softmax's cross-entropy, which is not elementwise."""
    link: str = "identity"
    averages_outputs: bool = False
    """Whether the reported loss is a mean over outputs. Gradients always sum."""
    judged_by_loss: bool = False
    """Whether early stopping goes by this loss, because R² would mislead it."""


REGRESSION_LOSSES = {
    "squared_error": Loss(squared_error, averages_outputs=True),
    "poisson": Loss(poisson, link="exp"),
    "gamma": Loss(gamma, link="exp"),
    "tweedie": Loss(tweedie, link="exp"),
    "absolute_error": Loss(absolute_error, averages_outputs=True, judged_by_loss=True),
    "huber": Loss(huber, averages_outputs=True, judged_by_loss=True),
    "quantile": Loss(quantile, averages_outputs=True, judged_by_loss=True),
}

LOSSES = {
    **REGRESSION_LOSSES,
    "binary_log_loss": Loss(binary_log_loss, link="logistic"),
    "log_loss": Loss(None, link="softmax"),
}

ELEMENTWISE_LOSSES = {
    name: loss.formula for name, loss in LOSSES.items() if loss.formula
}
