"""The register tile at the heart of every matrix product, and a square transpose."""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sknn._backends.cpu.simd.target import TILE_ROWS, TILE_VECTORS
from sknn._backends.cpu.simd.vectors import (
    Vector,
    emit_load,
    emit_store,
    shuffle,
    splat,
    vector_for,
)
from sknn._backends.tracing import Traced

LONG = ir.IntType(64)
ROW_TILE_VECTORS = 8
"""A lone row needs this many accumulators to keep two FMA pipes busy."""
SHAPES = [
    *product(range(1, TILE_ROWS + 1), range(1, TILE_VECTORS + 1)),
    (1, ROW_TILE_VECTORS),
]


def _emit_tile(
    builder: Any, vector: Vector, shape: tuple[int, int], finish: Any, args: Any
) -> None:
    depth, a, a_row, a_column, b, b_row, start, start_row, c, c_row, saved, is_last = (
        args
    )
    rows, vectors = shape
    cells = list(product(range(rows), range(vectors)))

    def places(base: Any, stride: Any, n_rows: int = rows) -> list[Any]:
        starts = [
            builder.gep(base, [builder.mul(stride, LONG(i))]) for i in range(n_rows)
        ]
        steps = [LONG(j * vector.lanes) for j in range(vectors)]
        return [builder.gep(row, [step]) for row in starts for step in steps]

    def read(place: Any) -> Traced:
        return Traced(builder, emit_load(builder, place, vector), vector.dtype)

    initial = [read(place).value for place in places(start, start_row)]
    entry, loop, done = builder.block, *(builder.append_basic_block() for _ in range(2))
    builder.branch(loop)

    builder.position_at_end(loop)
    firsts = [depth, a, b, *initial]
    left, a_now, b_now, *sums = phis = [builder.phi(value.type) for value in firsts]
    right = [read(place) for place in places(b_now, b_row, 1)]
    totals = []
    for (i, j), partial in zip(cells, sums, strict=True):
        if j == 0:
            scalar = builder.load(builder.gep(a_now, [builder.mul(a_row, LONG(i))]))
            factor = Traced(builder, splat(builder, scalar, vector.lanes), vector.dtype)
        addend = Traced(builder, partial, vector.dtype)
        totals.append(factor.intrinsic("fmuladd", right[j], addend))
    nexts = [
        builder.sub(left, LONG(1)),
        builder.gep(a_now, [a_column]),
        builder.gep(b_now, [b_row]),
        *(total.value for total in totals),
    ]
    for phi, first, following in zip(phis, firsts, nexts, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed(">", nexts[0], LONG(0)), loop, done)

    builder.position_at_end(done)
    outputs = places(c, c_row)
    if finish is None:
        for place, total in zip(outputs, totals, strict=True):
            emit_store(builder, place, total.value)
        return
    with builder.if_else(is_last) as (finished, unfinished):
        with finished:
            for place, other, total in zip(
                outputs, places(saved, c_row), totals, strict=True
            ):
                emit_store(builder, place, finish(total, read(other)).value)
        with unfinished:
            for place, total in zip(outputs, totals, strict=True):
                emit_store(builder, place, total.value)


def make_tile(finish: Callable | None) -> Callable:
    """Return `tile`, which sets `c = start + a @ b` for any of `SHAPES`.

    `a` is (rows, depth) with two strides, so it may be a transpose. The others are
    `vectors` wide with one stride each, and `saved` shares that of `c`. If `is_last`,
    `finish(c, saved)` is stored instead. `depth` is at least 1, and each sum runs in
    order, so a result does not depend on the shape of its tile.
    """

    @intrinsic
    def tile(
        typing_context: Any,
        rows: Any,
        vectors: Any,
        depth: Any,
        a: Any,
        a_row: Any,
        a_column: Any,
        b: Any,
        b_row: Any,
        start: Any,
        start_row: Any,
        c: Any,
        c_row: Any,
        saved: Any,
        is_last: Any,
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            end = builder.append_basic_block()
            code = builder.add(builder.mul(args[1], LONG(TILE_ROWS)), args[0])
            switch = builder.switch(code, end)
            for shape in SHAPES:
                case = builder.append_basic_block()
                switch.add_case(LONG(shape[1] * TILE_ROWS + shape[0]), case)
                builder.position_at_end(case)
                _emit_tile(builder, vector_for(c), shape, finish, args[2:])
                builder.branch(end)
            builder.position_at_end(end)

        n = types.int64
        return types.void(n, n, n, c, n, n, c, n, c, n, c, n, c, types.boolean), emit

    return tile


@intrinsic
def transpose(
    typing_context: Any, source: Any, source_row: Any, target: Any, target_row: Any
) -> Any:
    """Write the transpose of a square, one vector wide, given two row strides."""
    vector = vector_for(source)
    n = vector.lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def row(base: Any, stride: Any, i: int) -> Any:
            return builder.gep(base, [builder.mul(stride, LONG(i))])

        rows = [emit_load(builder, row(args[0], args[1], i), vector) for i in range(n)]
        # Swap the off-diagonal blocks of ever smaller squares.
        for size in (n >> level for level in range(1, n.bit_length())):
            low = [n + j - size if j & size else j for j in range(n)]
            high = [n + j if j & size else j + size for j in range(n)]
            rows = [
                shuffle(
                    builder, rows[i & ~size], rows[i | size], high if i & size else low
                )
                for i in range(n)
            ]
        for i, value in enumerate(rows):
            emit_store(builder, row(args[2], args[3], i), value)

    return types.void(source, types.int64, target, types.int64), emit
