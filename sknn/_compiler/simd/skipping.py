"""A register tile of one row, which visits only the levels that a mask names."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sknn._compiler.llvmlite_internals import keep_rolled
from sknn._compiler.simd.tile import LONG, ROW_TILE_VECTORS
from sknn._compiler.simd.vectors import Vector, emit_load, emit_store, splat, vector_for
from sknn._compiler.tracing import Traced


@intrinsic
def nonzero_lanes(typing_context: Any, vector: Any) -> Any:
    """Return a bit for each lane that is not 0. NaN is not."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("!=", args[0], ir.Constant(vector.llvm, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), LONG)

    return types.int64(vector), emit


def _emit_row(
    builder: Any, vector: Vector, n_vectors: int, finish: Any, args: Any
) -> None:
    mask, a, a_column, b, b_row, start, c, is_last = args

    def places(row: Any) -> list[Any]:
        return [builder.gep(row, [LONG(j * vector.lanes)]) for j in range(n_vectors)]

    def read(row: Any) -> list[Any]:
        return [emit_load(builder, place, vector) for place in places(row)]

    def wrap(value: Any) -> Traced:
        return Traced(builder, value, vector.dtype)

    firsts, entry = [mask, *read(start)], builder.block
    test, turn, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    left, *sums = phis = [builder.phi(first.type) for first in firsts]
    builder.cbranch(builder.icmp_unsigned("!=", left, LONG(0)), turn, done)

    builder.position_at_end(turn)
    level = builder.cttz(left, ir.IntType(1)(1))
    scalar = builder.load(builder.gep(a, [builder.mul(level, a_column)]))
    factor = wrap(splat(builder, scalar, vector.lanes))
    terms = zip(read(builder.gep(b, [builder.mul(level, b_row)])), sums, strict=True)
    nexts = [builder.and_(left, builder.sub(left, LONG(1)))]
    nexts += [factor.intrinsic("fmuladd", *map(wrap, term)).value for term in terms]
    for phi, first, following in zip(phis, firsts, nexts, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(following, turn)
    keep_rolled(builder.branch(test))

    builder.position_at_end(done)
    for place, total in zip(places(c), sums, strict=True):
        finished = finish(wrap(total), None).value if finish else total
        emit_store(builder, place, builder.select(is_last, finished, total))


def make_skipping_row(finish: Callable | None) -> Callable:
    """Return `row(vectors, mask, a, a_column, b, b_row, start, c, is_last)`.

    It sets `c = start + a @ b` for up to `ROW_TILE_VECTORS` vectors, over the levels
    whose bits are set, in order. If `is_last`, `finish(c, None)` is stored instead.
    """

    @intrinsic
    def row(
        typing_context: Any,
        vectors: Any,
        mask: Any,
        a: Any,
        a_column: Any,
        b: Any,
        b_row: Any,
        start: Any,
        c: Any,
        is_last: Any,
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            end = builder.append_basic_block()
            switch = builder.switch(args[0], end)
            for n_vectors in range(1, ROW_TILE_VECTORS + 1):
                switch.add_case(LONG(n_vectors), case := builder.append_basic_block())
                builder.position_at_end(case)
                _emit_row(builder, vector_for(c), n_vectors, finish, args[1:])
                builder.branch(end)
            builder.position_at_end(end)

        whole = types.int64
        return types.void(whole, whole, c, whole, c, whole, c, c, types.boolean), emit

    return row
