"""exp, log, tanh and their kin from arithmetic alone, so that they run in vectors.

Each reduces its argument and evaluates a polynomial, which is fitted here when the
kernel is compiled. `tests/formulas/test_formulas.py` holds the error bounds.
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


def _horner(x: Operand, terms: list[float]) -> Operand:
    *lower, total = terms
    for term in reversed(lower):
        total = total * x + term
    return total


def _polynomial(
    x: Operand,
    function: Callable,
    domain: tuple[float, float],
    degrees: tuple[int, int],
) -> Operand:
    """Approximate `function`, with one degree for float32 and one for float64."""
    terms, square = _fit(function, *domain, degrees[x.dtype.itemsize == 8]), x * x
    # Two chains of half the length wait less than one.
    return _horner(square, terms[1::2]) * x + _horner(square, terms[::2])


def _layout(x: Operand) -> tuple[Any, int, int]:
    """Return the integer type of a float's width, its mantissa bits and its bias."""
    info = np.finfo(x.dtype)
    return np.dtype(f"u{x.dtype.itemsize}"), info.nmant, info.maxexp - 1


def _copy_sign(positive: Operand, source: Operand) -> Operand:
    bits, _, _ = _layout(source)
    sign = source.view(bits) & (1 << (8 * bits.itemsize - 1))
    return (positive.view(bits) | sign).view(source.dtype)


def _reduce(x: Operand, shift: int = 0) -> tuple[Operand, Operand]:
    """Return 2 ** (n + shift) and r, where x = n ln 2 + r.

    Far below zero the power is exactly 0. The caller bounds x from above.
    """
    bits, mantissa, bias = _layout(x)
    x = np.maximum(x, -(bias + shift) * LN2)
    # Adding this rounds to a whole number, and leaves it, biased, in the low bits.
    rounder = 1.5 * 2.0**mantissa + bias + shift
    rounded = x * (1 / LN2) + rounder
    n = rounded - rounder
    return (rounded.view(bits) << mantissa).view(
        x.dtype
    ), x - n * LN2_HIGH - n * LN2_LOW


def _exp_series(r: np.ndarray) -> np.ndarray:
    """(exp(r) - 1 - r) / r²."""
    return np.polyval([1 / math.factorial(n) for n in range(24, 1, -1)], r)


def exp(x: Operand) -> Operand:
    """Results below the smallest normal number are 0, as are those just above it."""
    _, _, bias = _layout(x)
    # The largest results need a power of two beyond the format, so take half of it.
    half, r = _reduce(np.minimum(x, (bias + 1.25) * LN2), shift=-1)
    series = _polynomial(r, _exp_series, (-LN2 / 2, LN2 / 2), (4, 9))
    return (half * (series * (r * r) + r) + half) * 2


def _exp_fraction(x: Operand) -> tuple[Operand, Operand, Operand]:
    """Return p, even and odd, where exp(x) = p (even + odd) / (even - odd) for x <= 0.

    This is Padé's approximant. It takes half the steps of a polynomial, and its
    callers have a division to make anyway.
    """
    power, r = _reduce(x)
    m, square = 3 if x.dtype.itemsize == 4 else 6, r * r
    terms = [math.comb(m, k) / math.perm(2 * m, k) for k in range(m + 1)]
    return power, _horner(square, terms[::2]), _horner(square, terms[1::2]) * r


def _decay(x: Operand) -> tuple[Operand, Operand]:
    """Return exp(-|x|) as a numerator and a denominator."""
    power, even, odd = _exp_fraction(-abs(x))
    return power * (even + odd), even - odd


def expit(x: Operand) -> Operand:
    top, bottom = _decay(x)
    return np.where(x < 0, top, bottom) / (top + bottom)


def tanh(x: Operand) -> Operand:
    power, even, odd = _exp_fraction(-2 * abs(x))
    top = (1 - power) * even - (1 + power) * odd  # cancels nothing near zero
    return _copy_sign(top / (top + (power + power) * (even + odd)), x)


def _atanh_series(square: np.ndarray) -> np.ndarray:
    """(2 atanh(s) / s - 2) / s², as a function of s²."""
    return np.polyval([2 / n for n in range(49, 1, -2)], square)


def _log_ratio(s: Operand, largest: float, degrees: tuple[int, int]) -> Operand:
    """log((1 + s) / (1 - s)), for |s| <= largest."""
    square = s * s
    series = _polynomial(square, _atanh_series, (0, largest**2), degrees)
    return series * (square * s) + (s + s)


def logaddexp(x: Operand, y: Operand) -> Operand:
    top, bottom = _decay(x - y)
    return np.maximum(x, y) + _log_ratio(top / (top + 2 * bottom), 1 / 3, (3, 8))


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
    result = n * LN2_HIGH + (
        n * LN2_LOW + _log_ratio((factor - 1) / (factor + 1), 0.1716, (2, 6))
    )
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
