"""The register tile at the heart of every matrix product, and a square transpose."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sknn._compiler.llvmlite_internals import keep_rolled
from sknn._compiler.numba_internals import unpack_tuple
from sknn._compiler.simd.bfloat import emit_add_paired_products
from sknn._compiler.simd.pointers import Reals, emit_prefetch
from sknn._compiler.simd.target import (
    CACHE_LINE,
    TILE_ROWS,
    TILE_VECTORS,
    VECTOR_BYTES,
)
from sknn._compiler.simd.vectors import (
    Vector,
    emit_load,
    emit_store,
    shuffle,
    splat,
    vector_for,
)
from sknn._compiler.tracing import Traced

LONG = ir.IntType(64)
ROW_TILE_VECTORS = 8
"""A lone row needs this many accumulators to keep two FMA pipes busy."""
SHAPES = [
    *product(range(1, TILE_ROWS + 1), range(1, TILE_VECTORS + 1)),
    (1, ROW_TILE_VECTORS),
]


class Operands(NamedTuple):
    """The arguments of `tiles` after its shape. Strides count elements."""

    n_down: int
    n_across: int
    depth: int
    a: Reals
    a_row: int
    a_column: int
    b: Reals
    b_row: int
    start: Reals
    start_row: int
    c: Reals
    c_row: int
    saved: Reals
    is_last: bool


def _repeat(builder: Any, count: Any, firsts: list, body: Callable[..., list]) -> list:
    """Emit a loop of one turn or more, in which `body` maps values to their next."""
    entry, loop, done = builder.block, *(builder.append_basic_block() for _ in range(2))
    builder.branch(loop)
    builder.position_at_end(loop)
    phis = [builder.phi(value.type) for value in (count, *firsts)]
    nexts = [builder.sub(phis[0], LONG(1)), *body(*phis[1:])]
    for phi, first, following in zip(phis, (count, *firsts), nexts, strict=True):
        phi.add_incoming(first, entry)
        phi.add_incoming(following, builder.block)
    # Unrolling a tile gains nothing, and multiplies the time to compile it.
    keep_rolled(
        builder.cbranch(builder.icmp_signed(">", nexts[0], LONG(0)), loop, done)
    )
    builder.position_at_end(done)
    return nexts[1:]


def _emit_tiles(
    builder: Any,
    vector: Vector,
    shape: tuple[int, int],
    finish: Any,
    is_paired: bool,
    given: Operands,
) -> None:
    rows, vectors = shape
    per_line = min(CACHE_LINE // VECTOR_BYTES, vectors)

    def down(base: Any, stride: Any, n_rows: int) -> Any:
        return builder.gep(base, [builder.mul(stride, LONG(n_rows))])

    def places(base: Any, stride: Any, n_rows: int = rows) -> list[Any]:
        steps = [LONG(j * vector.lanes) for j in range(vectors)]
        starts = [down(base, stride, i) for i in range(n_rows)]
        return [builder.gep(row, [step]) for row in starts for step in steps]

    def wrap(value: Any) -> Traced:
        return Traced(builder, value, vector.dtype)

    def read(place: Any) -> Any:
        return emit_load(builder, place, vector)

    def add_product(total: Any, left: Any, right: Any) -> Any:
        if is_paired:
            return emit_add_paired_products(builder, total, left, right)
        return wrap(left).intrinsic("fmuladd", wrap(right), wrap(total)).value

    def add_outer_product(a: Any, b: Any, *sums: Any) -> list:
        right, totals = [read(place) for place in places(b, given.b_row, 1)], []
        for i in range(rows):
            scalar = builder.load(down(a, given.a_row, i))
            left = splat(builder, scalar, vector.lanes)
            for j in range(vectors):
                totals.append(add_product(sums[i * vectors + j], left, right[j]))
        return [down(a, given.a_column, 1), down(b, given.b_row, 1), *totals]

    def one_tile(a: Any, b: Any, start: Any, c: Any, saved: Any) -> list:
        # A tile begins by reading its cells, so those of the next are fetched now.
        for place in places(down(c, given.c_row, rows), given.c_row)[::per_line]:
            emit_prefetch(builder, place, to_write=True)
        firsts = [a, b, *map(read, places(start, given.start_row))]
        _, _, *totals = _repeat(builder, given.depth, firsts, add_outer_product)
        cells = list(zip(places(c, given.c_row), totals, strict=True))
        finishes = given.is_last if finish else ir.IntType(1)(0)
        with builder.if_else(finishes) as (finished, unfinished):
            with finished:
                others = places(saved, given.c_row) if finish else []
                for (place, total), other in zip(cells, others, strict=False):
                    value = finish(wrap(total), wrap(read(other)))
                    emit_store(builder, place, value.value)
            with unfinished:
                for place, total in cells:
                    emit_store(builder, place, total)
        strides = given.a_row, LONG(0), given.start_row, given.c_row, given.c_row
        return [*map(down, (a, b, start, c, saved), strides, [rows] * 5)]

    def one_panel(*tops: Any) -> list:
        _repeat(builder, given.n_down, [given.a, *tops], one_tile)
        return [builder.gep(top, [LONG(vectors * vector.lanes)]) for top in tops]

    tops = [given.b, given.start, given.c, given.saved]
    _repeat(builder, given.n_across, tops, one_panel)


def make_tiles(finish: Callable | None, is_paired: bool = False) -> Callable:
    """Return `tiles(rows, vectors, *Operands)`, which sets `c = start + a @ b`.

    It covers `n_down` by `n_across` tiles of one of `SHAPES`. `a` has two strides, so
    it may be a transpose. The others have one, and `saved` shares that of `c`. If
    `is_last`, `finish(c, saved)` is stored instead. `depth` is at least 1, and each
    sum runs in order, so a result does not depend on the shape of its tile. If
    `is_paired`, `a` and `b` hold pairs of bfloat16 numbers.
    """

    @intrinsic
    def tiles(typing_context: Any, *arguments: Any) -> Any:
        reals, scalars = (
            Operands(*arguments[2:]).c,
            {int: types.int64, bool: types.boolean},
        )
        hints = int, int, *Operands.__annotations__.values()
        kinds = [scalars.get(hint, reals) for hint in hints]

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            rows, vectors, *operands = (
                context.cast(builder, *each)
                for each in zip(
                    unpack_tuple(builder, args[0]),
                    arguments,
                    kinds,
                    strict=True,
                )
            )
            end = builder.append_basic_block()
            code = builder.add(builder.mul(vectors, LONG(TILE_ROWS)), rows)
            switch = builder.switch(code, end)
            for shape in SHAPES:
                case = builder.append_basic_block()
                switch.add_case(LONG(shape[1] * TILE_ROWS + shape[0]), case)
                builder.position_at_end(case)
                _emit_tiles(
                    builder,
                    vector_for(reals),
                    shape,
                    finish,
                    is_paired,
                    Operands(*operands),
                )
                builder.branch(end)
            builder.position_at_end(end)

        return types.void(types.StarArgTuple.from_types(arguments)), emit

    return tiles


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
