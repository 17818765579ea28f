"""AVX-512's bfloat16 instructions.

They work on pairs: two bfloat16 numbers in the place of one float32. Kernels move
pairs about as if they were float32, so no other code needs to know the type.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from sknn._compiler.llvmlite_internals import BFloatType
from sknn._compiler.simd.vectors import shuffle
from sknn._compiler.tracing import call_llvm

_LANES = 16
_HALVES = ir.VectorType(BFloatType(), 2 * _LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * _LANES)


def emit_add_paired_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Add both products of each lane's pairs to its float32 total."""
    pairs = (builder.bitcast(operand, _HALVES) for operand in (left, right))
    name = "llvm.x86.avx512bf16.dpbf16ps.512"
    return call_llvm(builder, name, total.type, total, *pairs)


def _pairing(picks: list[int]) -> Any:
    @intrinsic
    def pair(typing_context: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            name = "llvm.x86.avx512bf16.cvtne2ps2bf16.512"
            rounded = call_llvm(builder, name, _HALVES, args[1], args[0])
            shorts = builder.bitcast(rounded, _SHORTS)
            return builder.bitcast(
                shuffle(builder, shorts, shorts, picks), args[0].type
            )

        return first(first, second), emit

    return pair


pair_neighbours = _pairing(list(range(2 * _LANES)))
"""Round two vectors that follow each other, and pair each number with the next."""
pair_lanes = _pairing([lane + side for lane in range(_LANES) for side in (0, _LANES)])
"""Round two vectors, and pair each lane of the first with that of the second."""
