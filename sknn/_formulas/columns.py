"""Running statistics of a column, and the scale that they suggest for it."""

import math
from typing import NamedTuple

import numpy as np

from sknn._formulas import Operand


class Tally(NamedTuple):
    """Weighted sums over the values seen so far."""

    origin: Operand
    """One of the values. Sums start from here, so that an offset cancels nothing."""
    total: Operand
    squares: Operand
    low: Operand
    high: Operand
    at_low: Operand
    at_high: Operand
    at_zero: Operand
    not_binary: Operand


class Profile(NamedTuple):
    """Flags are 0 or 1."""

    mean: Operand
    deviation: Operand
    """The standard deviation, or 0 if the column is constant but for round-off."""
    low: Operand
    high: Operand
    is_binary: Operand
    offset: Operand
    scale: Operand
    """`offset` and `scale` standardize the column as an input."""
    rare_weight: Operand
    """Of a column that nearly always rests at one value, the weight of the other rows.
    0 for other columns."""


EMPTY = Tally(0.0, 0.0, 0.0, math.inf, -math.inf, 0.0, 0.0, 0.0, 0.0)


def observe(value: Operand, weight: Operand, *sums: Operand) -> Tally:
    """Add a value of positive weight to a `Tally`."""
    old = Tally(*sums)
    step = value - old.origin
    low, high = np.minimum(value, old.low), np.maximum(value, old.high)
    return Tally(
        old.origin,
        old.total + weight * step,
        old.squares + weight * step * step,
        low,
        high,
        np.where(low < old.low, 0, old.at_low) + np.where(value == low, weight, 0),
        np.where(high > old.high, 0, old.at_high) + np.where(value == high, weight, 0),
        old.at_zero + np.where(value == 0, weight, 0),
        np.where((value == 0) | (value == 1), old.not_binary, 1),
    )


def observe_if_weighted(value: Operand, weight: Operand, *sums: Operand) -> Tally:
    """Do the same where the weight is positive, and leave the other columns alone."""
    pairs = zip(observe(value, weight, *sums), sums, strict=True)
    return Tally(*(np.where(weight > 0, new, old) for new, old in pairs))


def _rarely_lit_factor(
    tally: Tally, resting: Operand, weight: Operand, mean: Operand, deviation: Operand
) -> Operand:
    """Widen the scale of a column that nearly always rests at one value.

    Its standard deviation would make the few other values huge. The typical size of
    those values takes over as their share falls from 10% to 5%.
    """
    end = np.where(tally.at_low < tally.at_high, tally.high, tally.low)
    distance = (mean - np.where(tally.at_zero < resting, end, 0)) / deviation
    lit = np.maximum(1 - resting / weight, 1e-12)
    rarity = np.minimum(np.maximum(2 - 20 * lit, 0), 1)
    return 1 + rarity * (np.sqrt((1 + distance * distance) / lit) - 1)


def _is_multiple(value: Operand, step: Operand) -> Operand:
    # Adding this rounds a number below 2**51 to a whole one.
    ratio, rounder = value / step, 1.5 * 2.0**52
    return (ratio + rounder) - rounder == ratio


def _is_round_off(low: Operand, high: Operand) -> Operand:
    """Tell a constant that arithmetic has blurred, such as `(a + 0.3) - a`.

    A timestamp's spread can be as small a share of its size, but is not small in
    itself. Round-off also leaves its extremes with only a few bits below their
    distance, where measured values have many.
    """
    span, size = high - low, np.maximum(abs(low), abs(high))
    power_of_two = (span.view(np.uint64) & (0x7FF << 52)).view(np.float64)
    step = power_of_two / 1024
    is_coarse = _is_multiple(low, step) & _is_multiple(high, step)
    is_slight = (span < 1e-4 * np.minimum(size, 1)) | ((size < 1e-13) & (size > 1e-25))
    is_blurred = (is_slight & is_coarse) | (span < 1e-8 * np.minimum(size, 10))
    return is_blurred | (span <= 4e-15 * size)


def describe(weight: Operand, *sums: Operand) -> Profile:
    """Return the profile of a `Tally` of values whose weights add up to `weight`."""
    tally, one = Tally(*sums), np.ones_like(sums[0])
    shift, span = tally.total / weight, tally.high - tally.low
    size = np.maximum(abs(tally.low), abs(tally.high))
    variance = tally.squares / weight - shift * shift
    # Where the sums leave float64's range, the extremes still give a rough scale.
    mean = tally.origin + np.where(abs(shift) < math.inf, shift, 0)
    is_exact = (variance > 1e-290) & (variance < math.inf)
    deviation = np.where(is_exact, np.sqrt(abs(variance)), span / 4)

    is_constant, is_binary = _is_round_off(tally.low, tally.high), tally.not_binary == 0
    resting = np.maximum(tally.at_zero, np.maximum(tally.at_low, tally.at_high))
    scale = deviation * _rarely_lit_factor(tally, resting, weight, mean, deviation)
    scale = np.where(is_constant, np.maximum(size, 1), scale)
    return Profile(
        mean,
        np.where(is_constant, 0, deviation),
        tally.low,
        tally.high,
        np.where(is_binary, one, 0),
        np.where(is_binary, 0, mean),
        np.where(is_binary, 1, scale),
        np.where(
            is_binary | is_constant | (resting < 0.95 * weight), 0, weight - resting
        ),
    )
