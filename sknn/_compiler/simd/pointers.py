"""Raw pointers and C structs for kernels.

They stand in for arrays, whose shapes, reference counts and wrap-around indexing
cost run time in a short loop and most of the compile time.
"""

import ctypes
import operator
from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from sknn._compiler.numba_internals import alloca_once, unpack_tuple
from sknn._compiler.simd.target import CACHE_LINE
from sknn._compiler.tracing import call_llvm

# Field types: addresses in Python, typed pointers in a kernel.
Reals: TypeAlias = Annotated[Any, "real"]
"""Numbers of the dtype that the kernel is compiled for."""
Doubles: TypeAlias = Annotated[Any, "float64"]
Longs: TypeAlias = Annotated[Any, "int64"]
Ints: TypeAlias = Annotated[Any, "int32"]
Words: TypeAlias = Annotated[Any, "uint32"]


class Pointer(types.CPointer):
    """`pointer + n` moves by elements, and `pointer[n]` reads or writes one."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype)
        self.name = f"Pointer({dtype})"


class Record(types.Record):
    """Numba's record, with pointer fields, for which NumPy has no dtype."""

    @property
    def dtype(self) -> np.dtype:
        return np.dtype((np.void, self.size))


register_model(Pointer)(models.PointerModel)
register_model(Record)(models.RecordModel)


@type_callable(operator.add)
def _type_advance(context: Any) -> Callable:
    def typer(pointer: Any, count: Any) -> Any:
        if isinstance(pointer, Pointer) and isinstance(count, types.Integer):
            return pointer

    return typer


@lower_builtin(operator.add, Pointer, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(args[0], [count], inbounds=True)


@lower_builtin(operator.getitem, Pointer, types.Integer)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    element = _advance(context, builder, signature, args)
    is_struct = isinstance(signature.return_type, Record)
    return element if is_struct else builder.load(element)


class Struct(ctypes.Structure):
    """A record that Python fills in and kernels read. See `struct`."""


AnyStruct = TypeVar("AnyStruct", bound=type[Struct])


def struct(cls: AnyStruct) -> AnyStruct:
    """Lay out a `Struct` from its annotations: int, float or a pointer field type."""
    c_types: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
    cls._fields_ = [
        (name, c_types.get(hint, ctypes.c_size_t))
        for name, hint in get_annotations(cls).items()
    ]
    return cls


def with_fields_of(other: type) -> Callable[[AnyStruct], AnyStruct]:
    """Give a class the annotations of `other` too. It goes beneath `struct`."""

    def extend(cls: AnyStruct) -> AnyStruct:
        cls.__annotations__ = get_annotations(cls) | get_annotations(other)
        return cls

    return extend


@cache
def numba_type(hint: Any, real: str | None) -> types.Type:
    """Return what a kernel compiled for the dtype `real` sees of an annotation."""
    if hint in (int, float):
        return types.int64 if hint is int else types.float64
    if get_args(hint):
        target = get_args(hint)[1]
        if isinstance(target, str):
            return Pointer(from_dtype(np.dtype(real if target == "real" else target)))
        return Pointer(numba_type(target, real))
    fields = [
        (name, {"type": numba_type(field, real), "offset": getattr(hint, name).offset})
        for name, field in get_annotations(hint).items()
    ]
    return Record(fields, ctypes.sizeof(hint), aligned=True)


def stack_struct(cls: type[Struct]) -> Callable:
    """Return a function that makes an uninitialised `cls` on the kernel's stack."""
    record = numba_type(cls, None)

    @intrinsic
    def make(typing_context: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            slot = alloca_once(builder, context.get_data_type(record))
            slot.align = CACHE_LINE
            return slot

        return record(), emit

    return make


@intrinsic(prefer_literal=True)
def stack_array(typing_context: Any, like: Any, n_bytes: Any) -> Any:
    """Return uninitialised, aligned stack space for elements like those of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            slot = builder.alloca(ir.ArrayType(ir.IntType(8), n_bytes.literal_value))
        slot.align = CACHE_LINE
        return builder.bitcast(slot, context.get_value_type(like))

    return like(like, n_bytes), emit


@intrinsic
def pointer_to(typing_context: Any, number_type: Any, address: Any) -> Any:
    result = Pointer(number_type.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], context.get_value_type(result))

    return result(number_type, address), emit


@intrinsic
def address_of(typing_context: Any, pointer: Any) -> Any:
    """Return the address in a pointer, or of a struct. A null pointer gives 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], ir.IntType(64))

    return types.int64(pointer), emit


@intrinsic
def call(typing_context: Any, address: Any, *arguments: Any) -> Any:
    """Call the kernel at `address`. Structs and their addresses pass alike."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = unpack_tuple(builder, args[1])
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return types.void(address, types.StarArgTuple.from_types(arguments)), emit


def emit_prefetch(builder: ir.IRBuilder, pointer: ir.Value, to_write: bool) -> None:
    """Ask for a cache line. Any address will do, even one that may not be read."""
    keep_close, is_data = 3, 1
    flags = map(ir.IntType(32), (int(to_write), keep_close, is_data))
    target = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), target, *flags)


def _prefetcher(to_write: bool) -> Any:
    @intrinsic
    def prefetch(typing_context: Any, pointer: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            emit_prefetch(builder, args[0], to_write)

        return types.void(pointer), emit

    return prefetch


prefetch, prefetch_to_write = _prefetcher(False), _prefetcher(True)
