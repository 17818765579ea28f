"""Losses: each maps an output `u`, before its link, to the loss and its slope there.

After the target come the loss's own settings, of which there are at most `N_SETTINGS`.
"""

from collections.abc import Callable
from functools import wraps

import numpy as np

from sknn._formulas import Operand
from sknn._formulas.activations import softplus

Pair = tuple[Operand, Operand]
N_SETTINGS = 2


def squared_error(u: Operand, target: Operand, *unused: Operand) -> Pair:
    error = u - target
    return 0.5 * error * error, error


def absolute_error(u: Operand, target: Operand, *unused: Operand) -> Pair:
    error = u - target
    return abs(error), np.sign(error)


def huber(u: Operand, target: Operand, threshold: Operand, *unused: Operand) -> Pair:
    error = u - target
    slope = np.minimum(np.maximum(error, -threshold), threshold)
    return slope * (error - 0.5 * slope), slope


def quantile(u: Operand, target: Operand, level: Operand, *unused: Operand) -> Pair:
    error = u - target
    slope = np.where(error > 0, 1 - level, -level)
    return slope * error, slope


def _with_spread(deviance: Callable[..., Pair]) -> Callable[..., Pair]:
    """Give a loss with a log link a first setting: the spread of the log of the mean.

    The network then learns that logarithm in units of its spread, and the loss is
    curved as for a standardized target, however little the target varies.
    """

    @wraps(deviance)
    def loss(u: Operand, target: Operand, spread: Operand, *others: Operand) -> Pair:
        (value, slope), inverse = deviance(spread * u, target, *others), 1 / spread
        return value * inverse * inverse, slope * inverse

    return loss


@_with_spread
def poisson(u: Operand, target: Operand, *unused: Operand) -> Pair:
    """Half the deviance of a count whose expectation is exp(u)."""
    expected = np.exp(u)
    log_target = np.log(np.where(target > 0, target, 1))
    return target * (log_target - u - 1) + expected, expected - target


@_with_spread
def gamma(u: Operand, target: Operand, *unused: Operand) -> Pair:
    """Half the deviance of a positive amount whose expectation is exp(u)."""
    log_ratio = np.log(target) - u
    ratio = np.exp(log_ratio)
    return ratio - 1 - log_ratio, 1 - ratio


@_with_spread
def tweedie(u: Operand, target: Operand, power: Operand) -> Pair:
    """Half the deviance of an amount, perhaps 0, whose expectation is exp(u).

    The power lies strictly between Poisson's 1 and gamma's 2.
    """
    rise, fall = 2 - power, power - 1
    # Where the target is 0 its logarithm is -inf, which zeroes the terms that hold it.
    log_target = np.where(target > 0, np.log(np.where(target > 0, target, 1)), -np.inf)
    push, pull = np.exp(rise * u), np.exp(log_target - fall * u)
    at_target = np.exp(rise * log_target)
    return (push - at_target) / rise + (pull - at_target) / fall, push - pull


def binary_log_loss(u: Operand, target: Operand, *unused: Operand) -> Pair:
    # Seen from the true label, a confident right answer cancels nothing.
    sign = 1 - 2 * target
    loss, slope = softplus(sign * u)
    return loss, sign * slope


ELEMENTWISE_LOSSES: dict[str, Callable[..., Pair]] = {
    "squared_error": squared_error,
    "absolute_error": absolute_error,
    "huber": huber,
    "quantile": quantile,
    "poisson": poisson,
    "gamma": gamma,
    "tweedie": tweedie,
    "binary_log_loss": binary_log_loss,
}
"""The other one, "log_loss", works on whole rows, so each backend has a head for it."""
