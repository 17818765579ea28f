"""A matrix product, blocked for the first-level cache and cut into register tiles."""

from collections.abc import Callable

from sknn._backends.cpu.jit import inline
from sknn._backends.cpu.simd.integers import ceil_divide, divide, smaller
from sknn._backends.cpu.simd.pointers import Reals, stack_array
from sknn._backends.cpu.simd.target import TILE_ROWS, TILE_VECTORS, VECTOR_BYTES
from sknn._backends.cpu.simd.tile import ROW_TILE_VECTORS, make_tile, transpose
from sknn._backends.cpu.simd.vectors import lanes, load_first, store

# A panel of b stays in the first-level cache while the rows of a stream past it.
PANEL_DEPTH = 256 if VECTOR_BYTES < 64 else 128
PANEL_BYTES = PANEL_DEPTH * TILE_VECTORS * VECTOR_BYTES
START_BYTES = ROW_TILE_VECTORS * VECTOR_BYTES
# Copying a panel together pays when it is scattered over many pages and much reused.
PACKING_ROWS, PACKING_VECTORS = 24, 32768 // VECTOR_BYTES


def make_product(finish: Callable | None, transposed: bool = False) -> Callable:
    """Return `product`, which writes `c = finish(start + a @ b, saved)`.

    `a` is (m, k). `b` is (k, n) and is not read beyond that; if `transposed` it is
    stored as (n, k), padded with zeros to whole vectors both ways. `c` and `saved` are
    padded to whole vectors. `start` is one row of which `n_start` elements exist, the
    rest being 0; with `n_start` below 0, the product is added to `c`.
    """
    tile = make_tile(finish)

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
        n_start: int,
        c: Reals,
        c_row: int,
        saved: Reals,
    ) -> None:
        step = lanes(c)
        packed, first_row = stack_array(c, PANEL_BYTES), stack_array(c, START_BYTES)
        packs = (m >= PACKING_ROWS) & (k * b_row > PACKING_VECTORS * step)
        # Even heights: 9 rows run faster as 5 + 4 than as 6 + 3.
        n_tiles = ceil_divide(m, TILE_ROWS)
        low = divide(m, n_tiles)
        tall_rows = (m - low * n_tiles) * (low + 1)
        for front in range(0, k, PANEL_DEPTH):
            depth = smaller(PANEL_DEPTH, k - front)
            j = 0
            while j < n:
                vectors = smaller(TILE_VECTORS, ceil_divide(n - j, step))
                if transposed:
                    panel, panel_row = packed, vectors * step
                    for column in range(0, panel_row, step):
                        for level in range(0, depth, step):
                            transpose(
                                b + ((j + column) * b_row + front + level),
                                b_row,
                                packed + (level * panel_row + column),
                                panel_row,
                            )
                else:
                    if (m == 1) & (n - j >= ROW_TILE_VECTORS * step):
                        vectors = ROW_TILE_VECTORS
                    panel, panel_row = b + (front * b_row + j), b_row
                    if packs | (j + vectors * step > n):
                        panel_row = vectors * step
                        for level in range(depth):
                            for column in range(0, panel_row, step):
                                part = panel + (level * b_row + column)
                                store(
                                    packed + (level * panel_row + column),
                                    load_first(part, n - j - column),
                                )
                        panel = packed
                initial, initial_row = c + j, c_row
                if (front == 0) & (n_start >= 0):
                    initial, initial_row = first_row, 0
                    for column in range(0, vectors * step, step):
                        part = start + (j + column)
                        store(
                            first_row + column, load_first(part, n_start - j - column)
                        )
                i = 0
                while i < m:
                    rows = low + (i < tall_rows)
                    tile(
                        rows,
                        vectors,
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
                    i += rows
                j += vectors * step

    return product
