"""Optimizer rules: each maps a gradient and two moments to a change and new moments."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sknn._formulas import Operand

Triple = tuple[Operand, Operand, Operand]


class Step(NamedTuple):
    """The numbers that all the parameters of one update share."""

    rate: Operand
    shrink: Operand
    """What decoupled decay leaves of a weight. 1 for biases."""
    alpha: Operand
    """The L2 penalty's strength. 0 for biases."""
    inverse_total: Operand
    """One over the batch's rows, or over its sum of sample weights."""
    first_gain: Operand
    """1 - beta_1, or 1 - momentum. float32 holds this better than beta itself."""
    second_gain: Operand
    """1 - beta_2."""
    epsilon: Operand


def _floor(value: Operand) -> float:
    """A dead unit's moments decay for ever, and many processors crawl on subnormals."""
    return 1e6 * float(np.finfo(value.dtype).tiny)


def _flush(value: Operand) -> Operand:
    """Zero a step so early that the weight which it moves has a normal square."""
    return np.where(abs(value) < math.sqrt(_floor(value)), 0, value)


def adam(gradient: Operand, mean: Operand, square: Operand, step: Step) -> Triple:
    """The bias correction is part of `step.rate`."""
    mean = _flush(mean + step.first_gain * (gradient - mean))
    square = square + step.second_gain * (gradient * gradient - square)
    square = np.maximum(square, _floor(square))
    return -step.rate * mean / (np.sqrt(square) + step.epsilon), mean, square


def momentum(
    gradient: Operand, velocity: Operand, unused: Operand, step: Step
) -> Triple:
    velocity = _flush((1 - step.first_gain) * velocity - step.rate * gradient)
    return velocity, velocity, unused


def nesterov(
    gradient: Operand, velocity: Operand, unused: Operand, step: Step
) -> Triple:
    _, velocity, _ = momentum(gradient, velocity, unused, step)
    look_ahead, _, _ = momentum(gradient, velocity, unused, step)
    return look_ahead, velocity, unused


def record(gradient: Operand, first: Operand, unused: Operand, step: Step) -> Triple:
    """Change nothing, and leave the gradient in the first moment, for L-BFGS."""
    return 0, gradient, unused


class Optimizer(NamedTuple):
    rule: Callable[[Operand, Operand, Operand, Step], Triple]
    n_moments: int

    def update(
        self,
        weight: Operand,
        summed_gradient: Operand,
        first: Operand,
        second: Operand,
        *numbers: Operand,
    ) -> Triple:
        """Return a parameter and its moments after the `Step` given by `numbers`."""
        step = Step(*numbers)
        gradient = (summed_gradient + step.alpha * weight) * step.inverse_total
        change, first, second = self.rule(gradient, first, second, step)
        return weight * step.shrink + change, first, second


OPTIMIZERS = {
    "adam": Optimizer(adam, 2),
    "momentum": Optimizer(momentum, 1),
    "nesterov": Optimizer(nesterov, 1),
    "record": Optimizer(record, 1),
}


class Settings(NamedTuple):
    """The hyperparameters of a run of updates. The defaults switch each one off."""

    learning_rate: float = 0.0
    alpha: float = 0.0
    weight_decay: float = 0.0
    first_gain: float = 1.0
    second_gain: float = 1.0
    epsilon: float = 0.0
    corrects_bias: int = 0
    cosine_start: int = 0
    """The number of updates that came before the cosine schedule."""
    cosine_length: int = 0
    dropout: float = 0.0
    dropout_seed: int = 0


WARM_UP_SHARE = 0.05


def rate_and_shrink(settings: Settings, step: int) -> tuple[float, float]:
    """Return `Step.rate` and `Step.shrink` for update number `step`, counted from 1.

    This runs once a minibatch, so it is scalar Python that Numba can compile.
    """
    rate = settings.learning_rate
    if settings.cosine_length:
        done = step - settings.cosine_start
        warm_up = math.ceil(WARM_UP_SHARE * settings.cosine_length)
        if done <= warm_up:
            rate *= done / warm_up
        else:
            angle = math.pi * (done - warm_up) / (settings.cosine_length - warm_up + 1)
            rate *= 0.5 + 0.5 * math.cos(angle)
    shrink = 1.0 - rate * settings.weight_decay
    if settings.corrects_bias:
        # After 40 / gain steps the power is below float64's rounding of 1.
        if step * settings.second_gain < 40:
            rate *= math.sqrt(1.0 - (1.0 - settings.second_gain) ** float(step))
        if step * settings.first_gain < 40:
            rate /= 1.0 - (1.0 - settings.first_gain) ** float(step)
    return rate, shrink
