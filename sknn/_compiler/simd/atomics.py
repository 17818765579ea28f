"""Atomic access to a 64-bit word, for threads that hand each other work."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sknn._compiler.simd.target import IS_ARM, IS_X86
from sknn._compiler.tracing import call_llvm

_WORD = ir.IntType(64).as_pointer()


@intrinsic
def acquire(typing_context: Any, struct: Any) -> Any:
    """Read a struct's first field, and see all that was written before its release."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.bitcast(args[0], _WORD), "acquire", 8)

    return types.int64(struct), emit


@intrinsic
def release(typing_context: Any, struct: Any, value: Any) -> Any:
    """Write a struct's first field, after everything that was written before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[1], builder.bitcast(args[0], _WORD), "release", 8)

    return types.void(struct, types.int64), emit


@intrinsic
def exchange(typing_context: Any, struct: Any, expected: Any, value: Any) -> Any:
    """Write a struct's first field if it holds `expected`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.bitcast(args[0], _WORD)
        outcome = builder.cmpxchg(word, args[1], args[2], "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(struct, types.int64, types.int64), emit


@intrinsic
def pause(typing_context: Any) -> Any:
    """Tell the processor that this loop is only waiting."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if IS_X86:
            call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif IS_ARM:
            whole_system = ir.IntType(32)(15)
            call_llvm(builder, "llvm.aarch64.isb", ir.VoidType(), whole_system)

    return types.void(), emit
