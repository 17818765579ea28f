"""The processor that Numba compiles for, and the register shapes that suit it."""

from typing import NamedTuple

import numpy as np

from sknn._compiler.numba_internals import describe_target

TRIPLE, CPU_NAME, FEATURES = describe_target()
IS_X86, IS_ARM = TRIPLE.startswith("x86"), TRIPLE.startswith(("aarch64", "arm64"))
CACHE_LINE = 64


class Registers(NamedTuple):
    vector_bytes: int
    tile_rows: int
    tile_vectors: int
    """Rows × vectors of accumulators, and one more row of operands, fill the file."""


AVX512, AVX = Registers(64, 6, 4), Registers(32, 6, 2)
SSE2, NEON = Registers(16, 3, 3), Registers(16, 6, 4)


def _registers() -> Registers:
    features = FEATURES.split(",")
    if "+avx512f" in features:
        return AVX512
    if "+avx" in features:
        return AVX
    return SSE2 if IS_X86 else NEON


VECTOR_BYTES, TILE_ROWS, TILE_VECTORS = _registers()

HAS_BFLOAT16 = "+avx512bf16" in FEATURES.split(",")


def lanes_of(dtype: np.dtype) -> int:
    return VECTOR_BYTES // dtype.itemsize
