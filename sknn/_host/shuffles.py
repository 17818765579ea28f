"""The draws of NumPy's `RandomState.shuffle` and `uniform`, several times faster."""

import ctypes
from typing import Any

import numpy as np

from sknn._compiler.jit import inline, kernel
from sknn._compiler.memory import address
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.pointers import (
    Longs,
    Reals,
    Struct,
    Words,
    stack_array,
    struct,
)
from sknn._compiler.simd.vectors import lanes, load, store, traced
from sknn._formulas import Operand

# The Mersenne Twister MT19937, of Matsumoto and Nishimura (1998).
N_WORDS, MIDDLE = 624, 397
WORDS_BYTES, TWICE_BYTES = 4 * N_WORDS, 8 * N_WORDS
_whole: Any = np.int64


@struct
class Shuffle(Struct):
    stream: Words
    """The generator's 624 words, and then how many of them are used up."""
    order: Longs
    n_rows: int


@struct
class Uniform(Struct):
    stream: Words
    values: Reals
    n_values: int
    low: float
    span: float


@traced
def _twist(word: Operand, following: Operand, middle: Operand) -> Operand:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return middle ^ (joined >> 1) ^ ((joined & 1) * 0x9908B0DF)


@traced
def _temper(word: Operand) -> Operand:
    word = word ^ (word >> 11)
    word = word ^ ((word << 7) & 0x9D2C5680)
    word = word ^ ((word << 15) & 0xEFC60000)
    return word ^ (word >> 18)


@inline
def _refill(key: Words, used: int, words: Words, draws: Words) -> int:
    """Renew the key if it is used up, write its draws, and return how many are used."""
    step = lanes(key)
    if used == N_WORDS:
        used = 0
        for j in range(0, N_WORDS, step):
            store(words + j, load(key + j))
        for j in range(0, N_WORDS, step):
            old = words + j
            new = _twist(load(old), load(old + 1), load(old + MIDDLE))
            store(old + N_WORDS, new)
            store(key + j, new)
    for j in range(used & -step, N_WORDS, step):
        store(draws + j, _temper(load(key + j)))
    return used


@kernel
def shuffle(task: Shuffle) -> None:
    """Permute `order` in place, and advance `stream`."""
    key, order = task.stream, task.order
    words, draws = stack_array(key, TWICE_BYTES), stack_array(key, WORDS_BYTES)
    used, last, mask = _whole(key[N_WORDS]), task.n_rows - 1, 0
    while mask < last:
        mask = 2 * mask + 1
    while last > 0:
        used = _refill(key, used, words, draws)
        # A third of the draws are too large, unpredictably: sift them with no branch.
        top, kept = last, 0
        while (used < N_WORDS) & (last > 0):
            floor = mask >> 1
            while (used < N_WORDS) & (last > floor):
                draw = _whole(draws[used]) & mask
                words[kept] = draw
                is_kept = _whole(draw <= last)
                kept, last, used = kept + is_kept, last - is_kept, used + 1
            if last == floor:
                mask = floor
        for j in range(kept):
            other = _whole(words[j])
            order[top - j], order[other] = order[other], order[top - j]
    key[N_WORDS] = used


def shuffle_in_place(order: np.ndarray, stream: np.ndarray) -> None:
    """Permute contiguous int64 rows as `RandomState` would, and advance `stream`."""
    task = Shuffle(address(stream), address(order), len(order))
    shuffle.function()(ctypes.addressof(task))


@inline
def _fraction(first: int, second: int) -> float:
    """Make a number in [0, 1) of 27 bits of one draw and 26 of the next."""
    return (_whole(first) >> 5 << 26 | _whole(second) >> 6) * 2.0**-53


@kernel
def uniform(task: Uniform) -> None:
    """Write `values`, and advance `stream`."""
    key, values, low, span = task.stream, task.values, task.low, task.span
    words, draws = stack_array(key, TWICE_BYTES), stack_array(key, WORDS_BYTES)
    used, left = _whole(key[N_WORDS]), task.n_values
    while left > 0:
        # A value's two draws may lie on either side of a renewal.
        is_split = used == N_WORDS - 1
        last = _temper(key[N_WORDS - 1])
        used = _refill(key, used + is_split, words, draws)
        if is_split:
            values[0] = low + span * _fraction(last, draws[0])
            values, left, used = values + 1, left - 1, 1
        count, pairs = smaller(N_WORDS - used >> 1, left), draws + used
        for j in range(count):
            values[j] = low + span * _fraction(pairs[2 * j], pairs[2 * j + 1])
        values, left, used = values + count, left - count, used + 2 * count
    key[N_WORDS] = used


def fill_uniform(values: np.ndarray, bound: float, stream: np.ndarray) -> None:
    """Fill contiguous floats as `uniform(-bound, bound)` would; advance `stream`."""
    task = Uniform(address(stream), address(values), values.size, -bound, 2 * bound)
    uniform.function(values.dtype.name)(ctypes.addressof(task))
