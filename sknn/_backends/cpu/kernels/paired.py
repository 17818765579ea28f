"""A product of float32 matrices that multiplies in bfloat16 and sums in float32.

Both operands are rounded as they are copied, and each two levels of the sum become one
level of pairs. The register tile then runs as it does on float32, at half the depth.
"""

from collections.abc import Callable

from sknn._compiler.jit import inline
from sknn._compiler.simd.bfloat import pair_lanes, pair_neighbours
from sknn._compiler.simd.integers import ceil_divide, divide, smaller
from sknn._compiler.simd.pointers import Reals, address_of, prefetch
from sknn._compiler.simd.target import TILE_ROWS, TILE_VECTORS
from sknn._compiler.simd.tile import make_tiles, transpose
from sknn._compiler.simd.vectors import load_first, store

LANES = 16
# A panel of b, this many pairs deep, stays in the first-level cache.
LEVELS, PANEL_WIDTH = 128, TILE_VECTORS * LANES
# The copies of this many rows of a and columns of b share the second-level cache.
A_ROWS, B_COLUMNS = 288, 4 * PANEL_WIDTH
# The odd number of cache lines spreads a column over all the sets.
ALONG_STRIDE, ACROSS_STRIDE = LEVELS + LANES, A_ROWS + LANES
A_SIZE, B_SIZE = (A_ROWS + LANES) * ALONG_STRIDE, LEVELS * B_COLUMNS
SCRATCH_VECTORS = (A_SIZE + B_SIZE) // LANES + ALONG_STRIDE
ROWS_AHEAD = 4


@inline
def _pair_along(source: Reals, stride: int, n_rows: int, depth: int, to: Reals) -> None:
    """Copy rows along which the sum runs, `ALONG_STRIDE` apart."""
    for _ in range(n_rows):
        for level in range(0, depth, 2 * LANES):
            first, second = source + level, source + (level + LANES)
            prefetch(first + ROWS_AHEAD * stride)
            prefetch(second + ROWS_AHEAD * stride)
            pairs = pair_neighbours(
                load_first(first, depth - level),
                load_first(second, depth - level - LANES),
            )
            store(to + (level >> 1), pairs)
        source, to = source + stride, to + ALONG_STRIDE


@inline
def _pair_across(
    source: Reals, stride: int, depth: int, n: int, to: Reals, to_row: int, jump: int
) -> None:
    """Copy rows across which the sum runs. Each panel begins `jump` after the last."""
    for level in range(0, depth, 2):
        n_second = n if level + 1 < depth else 0
        for j in range(0, n, LANES):
            first, second = source + j, source + (stride + j)
            prefetch(first + 2 * ROWS_AHEAD * stride)
            prefetch(second + 2 * ROWS_AHEAD * stride)
            pairs = pair_lanes(
                load_first(first, n - j), load_first(second, n_second - j)
            )
            store(to + (divide(j, PANEL_WIDTH) * jump + (j & (PANEL_WIDTH - 1))), pairs)
        source, to = source + 2 * stride, to + to_row


@inline
def _pair_panels(b: Reals, b_row: int, depth: int, n: int, panels: Reals) -> None:
    _pair_across(b, b_row, depth, n, panels, PANEL_WIDTH, LEVELS * PANEL_WIDTH)


@inline
def _transpose_panels(b: Reals, b_row: int, depth: int, n: int, panels: Reals) -> None:
    strip = panels + B_SIZE
    for j in range(0, n, LANES):
        _pair_along(b + j * b_row, b_row, LANES, depth, strip)
        top = panels + ((j & -PANEL_WIDTH) * LEVELS + (j & (PANEL_WIDTH - 1)))
        for level in range(0, ceil_divide(depth, 2), LANES):
            transpose(
                strip + level, ALONG_STRIDE, top + level * PANEL_WIDTH, PANEL_WIDTH
            )


def make_paired_product(
    finish: Callable | None, transposed: bool = False, by_columns: bool = False
) -> Callable:
    """Return what `product.make_product` does, for `start` padded to whole vectors.

    `a` has at most `A_ROWS` rows, and a column stride of 1 or, if `by_columns`, a row
    stride of 1.
    """
    tiles = make_tiles(finish, is_paired=True)
    pair_b = _transpose_panels if transposed else _pair_panels
    pair_row, pair_column = (1, ACROSS_STRIDE) if by_columns else (ALONG_STRIDE, 1)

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
        panels = packed + A_SIZE
        for front in range(0, k, 2 * LEVELS):
            depth = smaller(2 * LEVELS, k - front)
            adds = (front > 0) | (address_of(start) == address_of(c))
            corner = a + front * a_column
            if by_columns:
                _pair_across(
                    corner,
                    a_column,
                    depth,
                    m,
                    packed,
                    pair_column,
                    PANEL_WIDTH,
                )
            else:
                _pair_along(corner, a_row, m, depth, packed)
            for j in range(0, n, PANEL_WIDTH):
                if j & (B_COLUMNS - 1) == 0:
                    offset = j * b_row + front if transposed else front * b_row + j
                    width = smaller(B_COLUMNS, n - j)
                    pair_b(b + offset, b_row, depth, width, panels)
                i = 0
                while i < m:
                    rows = smaller(TILE_ROWS, m - i)
                    n_down, place = divide(m - i, rows), i * c_row + j
                    tiles(
                        rows,
                        smaller(TILE_VECTORS, ceil_divide(n - j, LANES)),
                        n_down,
                        1,
                        ceil_divide(depth, 2),
                        packed + i * pair_row,
                        pair_row,
                        pair_column,
                        panels + (j & (B_COLUMNS - 1)) * LEVELS,
                        PANEL_WIDTH,
                        c + place if adds else start + j,
                        c_row if adds else 0,
                        c + place,
                        c_row,
                        saved + place,
                        front + depth == k,
                    )
                    i += rows * n_down

    return product
