"""Addresses, alignment and padding of the arrays that kernels read."""

from ctypes import c_size_t

import numpy as np

from sknn._compiler.simd.target import CACHE_LINE, lanes_of

_word_at, _HEADER_BYTES = c_size_t.from_address, object.__basicsize__


def address(array: np.ndarray) -> int:
    """`array.ctypes.data`, ten times faster: in NumPy's ABI it follows the header."""
    return _word_at(id(array) + _HEADER_BYTES).value


def aligned_zeros(size: int, dtype: np.dtype) -> np.ndarray:
    spare = CACHE_LINE // dtype.itemsize
    memory = np.zeros(size + spare, dtype)
    start = -address(memory) % CACHE_LINE // dtype.itemsize
    return memory[start : start + size]


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(count: int, dtype: np.dtype) -> int:
    return round_up(count, lanes_of(dtype))


def stride_for(width: int, dtype: np.dtype) -> int:
    """Avoid strides that would put a column into a few sets of the cache."""
    if width * dtype.itemsize % (8 * CACHE_LINE) == 0:
        return width + CACHE_LINE // dtype.itemsize
    return width
