"""A SIMD vector type for kernels: loads, stores, arithmetic and traced formulas."""

import operator
from collections.abc import Callable
from typing import Any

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

from sknn._compiler.llvmlite_internals import type_suffix
from sknn._compiler.numba_internals import alloca_once, unpack_tuple
from sknn._compiler.simd.target import CACHE_LINE, lanes_of
from sknn._compiler.tracing import Traced, call_llvm, element_type, trace

INDEX = ir.IntType(32)
INTERLEAVE = 4
"""Registers that `load_many` fills, so that a long formula's latencies overlap."""


class Vector(types.Type):
    def __init__(self, dtype: np.dtype, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.llvm = ir.VectorType(element_type(dtype), lanes)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def vector_for(pointer: Any, like: Any = None, registers: int = 1) -> Vector:
    """Type a vector of `pointer`'s elements, with as many lanes as `like`'s have."""
    lanes = lanes_of(np.dtype(str((like or pointer).dtype)))
    return Vector(np.dtype(str(pointer.dtype)), lanes * registers)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(INDEX, len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    single = builder.insert_element(empty, scalar, INDEX(0))
    return shuffle(builder, single, empty, [0] * lanes)


def emit_load(builder: Any, pointer: Any, vector: Vector) -> Any:
    pointer = builder.bitcast(pointer, vector.llvm.as_pointer())
    return builder.load(pointer, align=vector.dtype.itemsize)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def _lane_numbers(lanes: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(INDEX, lanes), list(range(lanes)))


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    limit = splat(builder, builder.trunc(count, INDEX), lanes)
    return builder.icmp_signed("<", _lane_numbers(lanes), limit)


def _emit_load_first(builder: Any, pointer: Any, count: Any, vector: Vector) -> Any:
    return call_llvm(
        builder,
        f"llvm.masked.load.{type_suffix(vector.llvm)}.p0",
        vector.llvm,
        builder.bitcast(pointer, vector.llvm.as_pointer()),
        INDEX(vector.dtype.itemsize),
        _first_lanes(builder, count, vector.lanes),
        ir.Constant(vector.llvm, None),
    )


@intrinsic
def lanes(typing_context: Any, pointer: Any) -> Any:
    count = vector_for(pointer).lanes
    return types.int64(pointer), lambda *_: ir.IntType(64)(count)


@intrinsic
def line_length(typing_context: Any, pointer: Any) -> Any:
    """Return the elements in a cache line."""
    count = CACHE_LINE // vector_for(pointer).dtype.itemsize
    return types.int64(pointer), lambda *_: ir.IntType(64)(count)


def _loader(registers: int) -> Any:
    @intrinsic
    def load(typing_context: Any, pointer: Any) -> Any:
        vector = vector_for(pointer, registers=registers)
        return vector(pointer), lambda _, builder, __, args: emit_load(
            builder, args[0], vector
        )

    return load


load, load_many = _loader(1), _loader(INTERLEAVE)


@intrinsic
def load_first(typing_context: Any, pointer: Any, count: Any) -> Any:
    """Load at most `count` elements, touch no others, and fill up with zeros."""
    vector = vector_for(pointer)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_load_first(builder, args[0], args[1], vector)

    return vector(pointer, types.int64), emit


@intrinsic
def load_doubles(
    typing_context: Any, pointer: Any, stride: Any, count: Any, like: Any
) -> Any:
    """Load at most `count` strided numbers as float64, into as many lanes as `like`.

    Spare lanes hold zero or a copy of the last number.
    """
    source = vector_for(pointer, like)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, step, n, _ = args
        result = alloca_once(builder, source.llvm)
        with builder.if_else(builder.icmp_signed("==", step, step.type(1))) as cases:
            with cases[0]:
                is_full = builder.icmp_signed(">=", n, n.type(source.lanes))
                with builder.if_else(is_full) as (full, partial):
                    with full:
                        builder.store(emit_load(builder, start, source), result)
                    with partial:
                        builder.store(
                            _emit_load_first(builder, start, n, source), result
                        )
            with cases[1]:
                value, place = ir.Constant(source.llvm, None), start
                for lane in range(source.lanes):
                    exists = builder.icmp_signed(">", n, n.type(lane))
                    wanted = builder.gep(start, [builder.mul(step, step.type(lane))])
                    place = builder.select(exists, wanted, place)
                    value = builder.insert_element(
                        value, builder.load(place), INDEX(lane)
                    )
                builder.store(value, result)
        return Traced(builder, builder.load(result), source.dtype).astype("f8").value

    result = Vector(np.dtype("f8"), source.lanes)
    return result(pointer, types.int64, types.int64, like), emit


@intrinsic
def store(typing_context: Any, pointer: Any, vector: Any) -> Any:
    """Store a vector, converted to the pointer's dtype."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = Traced(builder, args[1], vector.dtype).astype(str(pointer.dtype))
        emit_store(builder, args[0], value.value)

    return types.void(pointer, vector), emit


@intrinsic
def broadcast(typing_context: Any, like: Any, number: Any) -> Any:
    """Fill a vector of the kind that `load(like)` gives."""
    vector = vector_for(like)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[1], number, like.dtype)
        return splat(builder, scalar, vector.lanes)

    return vector(like, number), emit


@intrinsic
def lane_numbers(typing_context: Any, like: Any) -> Any:
    """Return 0, 1, 2 ... as uint32, in as many lanes as `load(like)` gives."""
    count = vector_for(like).lanes
    return Vector(np.dtype("u4"), count)(like), lambda *_: _lane_numbers(count)


def _reducer(combine: Callable) -> Any:
    @intrinsic
    def reduce(typing_context: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low, high = (
                    shuffle(builder, value, value, list(range(start, start + half)))
                    for start in (0, half)
                )
                halves = (Traced(builder, part, vector.dtype) for part in (low, high))
                value = combine(*halves).value
            return builder.extract_element(value, INDEX(0))

        return from_dtype(vector.dtype)(vector), emit

    return reduce


lane_sum, lane_max = _reducer(np.add), _reducer(np.maximum)


def _define_operator(function: Callable) -> None:
    @type_callable(function)
    def type_operator(context: Any) -> Callable:
        return lambda left, right: (
            left if isinstance(left, Vector) and left == right else None
        )

    @lower_builtin(function, Vector, Vector)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = signature.return_type.dtype
        return function(*(Traced(builder, arg, dtype) for arg in args)).value


for _operator in (operator.add, operator.sub, operator.mul):
    _define_operator(_operator)


def traced(formula: Callable) -> Callable:
    """Make a formula callable in a kernel, on vectors or on scalars.

    Among vectors, a scalar is broadcast, and a float takes the first vector's dtype
    that is a float too. Whole scalars count as uint32.
    """

    @intrinsic
    def apply(typing_context: Any, *arguments: Any) -> Any:
        vectors = [kind for kind in arguments if isinstance(kind, Vector)]
        reals = [vector.dtype for vector in vectors if vector.dtype.kind == "f"]

        def dtype_of(kind: Any) -> np.dtype:
            if isinstance(kind, Vector):
                return kind.dtype
            if isinstance(kind, types.Integer):
                return np.dtype("u4")
            return reals[0] if reals else np.dtype(str(kind))

        # NumPy's own run of the formula tells the results' types.
        with np.errstate(all="ignore"):
            samples = formula(*(np.ones(1, dtype_of(kind)) for kind in arguments))
        is_tuple = isinstance(samples, tuple)
        kinds = [
            Vector(sample.dtype, vectors[0].lanes)
            if vectors
            else from_dtype(sample.dtype)
            for sample in (samples if is_tuple else [samples])
        ]
        result = types.BaseTuple.from_types(kinds) if is_tuple else kinds[0]

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = []
            for kind, value in zip(
                arguments, unpack_tuple(builder, args[0]), strict=True
            ):
                if not isinstance(kind, Vector):
                    value = context.cast(
                        builder, value, kind, from_dtype(dtype_of(kind))
                    )
                    value = (
                        splat(builder, value, vectors[0].lanes) if vectors else value
                    )
                operands.append(Traced(builder, value, dtype_of(kind)))
            values = [output.value for output in trace(formula, operands)]
            return (
                context.make_tuple(builder, result, values) if is_tuple else values[0]
            )

        return result(types.StarArgTuple.from_types(arguments)), emit

    return apply


@intrinsic
def add_product(typing_context: Any, total: Any, left: Any, right: Any) -> Any:
    """Return `total + left * right`, rounded in the same way wherever it stands."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addend, first, second = (Traced(builder, arg, total.dtype) for arg in args)
        return first.intrinsic("fmuladd", second, addend).value

    return total(total, total, total), emit
