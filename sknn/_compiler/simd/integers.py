"""Operations on counts. Python's own would add sign fix-ups and compile time."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic


def _binary(emit: Callable) -> Callable[[int, int], int]:
    @intrinsic
    def operation(typing_context: Any, left: Any, right: Any) -> Any:
        signature = types.int64(types.int64, types.int64)
        return signature, lambda context, builder, _, args: emit(builder, *args)

    return operation


smaller = _binary(lambda ir, a, b: ir.select(ir.icmp_signed("<", a, b), a, b))
divide = _binary(lambda ir, a, b: ir.udiv(a, b))
ceil_divide = _binary(lambda ir, a, b: ir.udiv(ir.add(a, ir.sub(b, b.type(1))), b))
