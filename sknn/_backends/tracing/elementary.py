"""exp, log, tanh and their kin from arithmetic alone, so that they run in vectors.

Each reduces its argument and evaluates a polynomial, which is fitted here when the
kernel is compiled. `tests/test_formulas.py` holds the error bounds.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from sknn._formulas import Operand

LN2 = math.log(2)
# ln 2 in two parts. The first is so short that whole multiples of it are exact.
LN2_HIGH, LN2_LOW = 355 / 512, -2.1219444005469058277e-4


@cache
def _fit(function: Callable, low: float, high: float, degree: int) -> list:
    """Return nearly minimax coefficients, lowest power first."""
    series = Chebyshev.interpolate(function, degree, (low, high))
    return series.convert(kind=Polynomial).coef.tolist()


def _polynomial(
    x: Operand,
    function: Callable,
    domain: tuple[float, float],
    degrees: tuple[int, int],
) -> Operand:
    """Approximate `function`, with one degree for float32 and one for float64."""
    *lower, total = _fit(function, *domain, degrees[x.dtype.itemsize == 8])
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def _layout(x: Operand) -> tuple[Any, int, int]:
    """Return the integer type of a float's width, its mantissa bits and its bias."""
    info = np.finfo(x.dtype)
    return np.dtype(f"u{x.dtype.itemsize}"), info.nmant, info.maxexp - 1


def _copy_sign(positive: Operand, source: Operand) -> Operand:
    bits, _, _ = _layout(source)
    sign = source.view(bits) & (1 << (8 * bits.itemsize - 1))
    return (positive.view(bits) | sign).view(source.dtype)


def _exp_series(r: np.ndarray) -> np.ndarray:
    """(exp(r) - 1 - r) / r²."""
    return np.polyval([1 / math.factorial(n) for n in range(24, 1, -1)], r)


def _exp_parts(x: Operand, shift: int = 0) -> tuple[Operand, Operand, Operand]:
    """Return 2 ** (n + shift), r and (exp(r) - 1) / r, where x = n ln 2 + r.

    Far below zero the power is exactly 0. The caller bounds x from above.
    """
    bits, mantissa, bias = _layout(x)
    x = np.maximum(x, -(bias + shift) * LN2)
    # Adding this rounds to a whole number, and leaves it, biased, in the low bits.
    rounder = 1.5 * 2.0**mantissa + bias + shift
    rounded = x * (1 / LN2) + rounder
    n = rounded - rounder
    r = x - n * LN2_HIGH - n * LN2_LOW
    ratio = _polynomial(r, _exp_series, (-LN2 / 2, LN2 / 2), (4, 9)) * r + 1
    return (rounded.view(bits) << mantissa).view(x.dtype), r, ratio


def _bounded_exp(x: Operand) -> Operand:
    """exp(x), except that it overflows a factor of sqrt(2) early."""
    _, _, bias = _layout(x)
    power, r, ratio = _exp_parts(np.minimum(x, (bias + 1) * LN2))
    return power * (r * ratio + 1)


def exp(x: Operand) -> Operand:
    """Results below the smallest normal number are 0, as are those just above it."""
    _, _, bias = _layout(x)
    # The largest results need a power of two beyond the format, so take half of it.
    half, r, ratio = _exp_parts(np.minimum(x, (bias + 1.25) * LN2), shift=-1)
    return half * ((r + r) * ratio + 2)


def expit(x: Operand) -> Operand:
    return 1 / (1 + _bounded_exp(-x))


def tanh(x: Operand) -> Operand:
    power, r, ratio = _exp_parts(-2 * abs(x))
    drop = (1 - power) - power * (r * ratio)  # 1 - exp(-2|x|), exact near zero
    return _copy_sign(drop / (2 - drop), x)


def _atanh_series(square: np.ndarray) -> np.ndarray:
    """(2 atanh(s) / s - 2) / s², as a function of s²."""
    return np.polyval([2 / n for n in range(49, 1, -2)], square)


def _log_near_one(excess: Operand, largest: float, degrees: tuple[int, int]) -> Operand:
    """log(1 + excess) as 2 atanh(s), where s = excess / (2 + excess) <= largest."""
    s = excess / (2 + excess)
    square = s * s
    series = _polynomial(square, _atanh_series, (0, largest**2), degrees)
    return s * (series * square + 2)


def logaddexp(x: Operand, y: Operand) -> Operand:
    return np.maximum(x, y) + _log_near_one(exp(-abs(x - y)), 1 / 3, (3, 8))


def log(x: Operand) -> Operand:
    bits, mantissa, bias = _layout(x)
    subnormal = x < float(np.finfo(x.dtype).tiny)
    normal = np.where(subnormal, x * 2.0**mantissa, x).view(bits)
    # Split into a power of two and a factor between sqrt(1/2) and sqrt(2).
    one, root, magic = (
        int(np.array(value, x.dtype).view(bits))
        for value in (1, math.sqrt(0.5), 2.0**mantissa)
    )
    shifted = normal + (one - root)
    factor = ((shifted & ((1 << mantissa) - 1)) + root).view(x.dtype)
    n = ((shifted >> mantissa) | magic).view(x.dtype) - (2.0**mantissa + bias)
    n = np.where(subnormal, n - mantissa, n)
    result = n * LN2_HIGH + (n * LN2_LOW + _log_near_one(factor - 1, 0.1716, (2, 6)))
    result = np.where(x < math.inf, result, x)
    return np.where(x <= 0, np.where(x < 0, x * math.nan, -math.inf), result)


_TAIL_CENTRE = 4.0


def _normal_tail(t: np.ndarray) -> np.ndarray:
    """ndtr(-a) exp(a² / 2), as a function of t = (c - a) / (c + a)."""
    return 0.5 * erfcx(_TAIL_CENTRE * (1 - t) / (1 + t) / math.sqrt(2))


def ndtr(x: Operand) -> Operand:
    """The normal distribution function, with a small absolute error."""
    t = 2 * _TAIL_CENTRE / (_TAIL_CENTRE + abs(x)) - 1
    # The fit ends at |x| = 7, beyond which the exponential hides its error.
    tail = exp(-0.5 * x * x) * _polynomial(t, _normal_tail, (-3 / 11, 1), (7, 14))
    return np.where(x < 0, tail, 1 - tail)
