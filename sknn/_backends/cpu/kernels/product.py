"""A matrix product, blocked for the first-level cache and cut into register tiles."""

from collections.abc import Callable

from sknn._compiler.jit import inline
from sknn._compiler.simd.integers import ceil_divide, divide, smaller
from sknn._compiler.simd.pointers import Reals, address_of, prefetch, stack_array
from sknn._compiler.simd.target import TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from sknn._compiler.simd.tile import ROW_TILE_VECTORS, make_tiles, transpose
from sknn._compiler.simd.vectors import lanes, line_length, load, load_first, store

# A panel of b stays in the first-level cache while the rows of a stream past it.
PANEL_DEPTH = 256 if VECTOR_BYTES < 64 else 128
# If a is read by columns, each level takes another line of it, which crowds that cache.
COLUMNS_DEPTH = 128
SPARE = int(TILE_VECTORS > 2)
"""Vectors that a panel can give up to its neighbour, and not be left with one."""
START_BYTES = TILE_VECTORS * VECTOR_BYTES
# Copying a panel together pays when it is scattered over many pages and much reused.
PACKING_ROWS, PACKING_VECTORS = 24, 32768 // VECTOR_BYTES
# Neighbouring panels are copied together, as memory yields long runs much faster. With
# an odd number, each of the copies still spreads over all the sets of the cache.
GROUP_PANELS = 5 if VECTOR_BYTES < 64 else 3
GROUP_VECTORS, ROWS_AHEAD = GROUP_PANELS * TILE_VECTORS, 8
SCRATCH_VECTORS = PANEL_DEPTH * GROUP_VECTORS
# For fewer rows, reading b is the cost. Long rows of it then go by a few at a time, in
# streams that the processor prefetches, and no more than one set of its cache holds.
STREAM_DEPTH, STREAM_VECTORS = 8, 2048 // VECTOR_BYTES


@inline
def _copy_group(b: Reals, b_row: int, depth: int, group: Reals) -> None:
    """Write `group = b[:depth, :width]`, where the width is that of a whole group."""
    width = GROUP_VECTORS * lanes(b)
    for _ in range(depth):
        # From the end: if b is unaligned, the last group has fetched the first line.
        for column in range(width - 1, -1, -line_length(b)):
            prefetch(b + (ROWS_AHEAD * b_row + column))
        for column in range(0, width, lanes(b)):
            store(group + column, load(b + column))
        b, group = b + b_row, group + width


@inline
def _copy_panel(
    b: Reals, b_row: int, depth: int, n: int, panel: Reals, width: int
) -> None:
    """Write `panel = b[:depth, :width]`, with zeros for the columns from `n` on."""
    for level in range(depth):
        for column in range(0, width, lanes(b)):
            part = load_first(b + (level * b_row + column), n - column)
            store(panel + (level * width + column), part)


@inline
def _transpose_panel(
    b: Reals, b_row: int, depth: int, n: int, panel: Reals, width: int
) -> None:
    """Write `panel = b[:width, :depth].T`, in whole squares."""
    for column in range(0, width, lanes(b)):
        for level in range(0, depth, lanes(b)):
            transpose(
                b + (column * b_row + level),
                b_row,
                panel + (level * width + column),
                width,
            )


def make_product(
    finish: Callable | None, transposed: bool = False, by_columns: bool = False
) -> Callable:
    """Return `product`, which writes `c = finish(start + a @ b, saved)`.

    `a` is (m, k). `b` is (k, n) and is not read beyond that; if `transposed` it is
    stored as (n, k), padded with zeros to whole vectors both ways. `c` and `saved` are
    padded to whole vectors. `start` is one row of n elements, or else `c` itself.
    `packed` is room for `SCRATCH_VECTORS`.
    """
    tiles = make_tiles(finish)
    panel_depth = COLUMNS_DEPTH if by_columns else PANEL_DEPTH
    pack = _transpose_panel if transposed else _copy_panel

    @inline
    def product(
        m: int,
        n: int,
        k: int,
        a: Reals,
        a_row: int,
        a_column: int,
        b: Reals,
        b_row: int,
        start: Reals,
        c: Reals,
        c_row: int,
        saved: Reals,
        packed: Reals,
    ) -> None:
        step, first_row = lanes(c), stack_array(c, START_BYTES)
        is_large = k * b_row > PACKING_VECTORS * step
        packs = transposed | is_large & (m >= PACKING_ROWS)
        streams = is_large & (not packs) & (n >= STREAM_VECTORS * step)
        full_depth = STREAM_DEPTH if streams else panel_depth
        # Even heights: 9 rows run faster as 5 + 4 than as 6 + 3.
        n_tiles = ceil_divide(m, TILE_ROWS)
        low = divide(m, n_tiles)
        n_tall = m - low * n_tiles
        for front in range(0, k, full_depth):
            depth = smaller(full_depth, k - front)
            adds = (front > 0) | (address_of(start) == address_of(c))
            j = 0
            while j < n:
                # Even widths too: a last panel of one vector would wait on latencies.
                left = ceil_divide(n - j, step)
                vectors = smaller(
                    TILE_VECTORS - (left == TILE_VECTORS + 1) * SPARE, left
                )
                initial, initial_row = (c + j, c_row) if adds else (start + j, 0)
                offset = j * b_row + front if transposed else front * b_row + j
                panel, panel_row, n_across = b + offset, b_row, 1
                is_partial = j + vectors * step > n
                if not transposed and packs & (n - j >= GROUP_VECTORS * step):
                    _copy_group(panel, b_row, depth, packed)
                    panel, panel_row = packed, GROUP_VECTORS * step
                    n_across = GROUP_PANELS
                elif packs | is_partial:
                    pack(panel, b_row, depth, n - j, packed, vectors * step)
                    panel, panel_row = packed, vectors * step
                    if is_partial & (not adds):
                        _copy_panel(initial, 0, 1, n - j, first_row, panel_row)
                        initial = first_row
                elif (m == 1) & (n - j >= ROW_TILE_VECTORS * step):
                    vectors = ROW_TILE_VECTORS
                    n_across = divide(n - j, ROW_TILE_VECTORS * step)
                elif vectors == TILE_VECTORS:
                    n_across = divide(n - j, TILE_VECTORS * step)
                    n_across -= SPARE * (left == n_across * TILE_VECTORS + 1)
                i = 0
                while i < m:
                    is_tall = (i == 0) & (n_tall > 0)
                    rows, n_down = (
                        low + is_tall,
                        n_tall if is_tall else n_tiles - n_tall,
                    )
                    tiles(
                        rows,
                        vectors,
                        n_down,
                        n_across,
                        depth,
                        a + (i * a_row + front * a_column),
                        a_row,
                        a_column,
                        panel,
                        panel_row,
                        initial + i * initial_row,
                        initial_row,
                        c + (i * c_row + j),
                        c_row,
                        saved + (i * c_row + j),
                        front + depth == k,
                    )
                    i += rows * n_down
                j += n_across * vectors * step

    return product
