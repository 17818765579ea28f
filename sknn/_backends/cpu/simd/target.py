"""The processor that Numba compiles for, and the register shapes that suit it."""

from typing import NamedTuple

import numpy as np
from numba.core.registry import cpu_target

TRIPLE, CPU_NAME, FEATURES = cpu_target.target_context.codegen().magic_tuple()
IS_X86 = TRIPLE.startswith("x86")
CACHE_LINE = 64


class Registers(NamedTuple):
    vector_bytes: int
    tile_rows: int
    tile_vectors: int
    """Rows × vectors of accumulators, and one more row of operands, fill the file."""


def _registers() -> Registers:
    features = FEATURES.split(",")
    if "+avx512f" in features:
        return Registers(64, 6, 4)
    if "+avx" in features:
        return Registers(32, 6, 2)
    # SSE2 has 16 registers and needs one to stand in for FMA. NEON has 32.
    return Registers(16, 6, 2) if IS_X86 else Registers(16, 6, 4)


VECTOR_BYTES, TILE_ROWS, TILE_VECTORS = _registers()


def lanes_of(dtype: np.dtype) -> int:
    return VECTOR_BYTES // dtype.itemsize
