"""A product that skips the zeros of its left operand, as in pixels or one-hot columns.

The other terms are added in the order of the plain product, which so gives the same
bits. Each multiplication needs a load of its own, so b is kept in the nearest cache.
"""

from collections.abc import Callable

import numpy as np

from sknn._compiler.jit import inline
from sknn._compiler.simd.integers import ceil_divide, divide, smaller
from sknn._compiler.simd.pointers import (
    Longs,
    Reals,
    address_of,
    pointer_to,
    prefetch,
    stack_array,
)
from sknn._compiler.simd.skipping import make_skipping_row, nonzero_lanes
from sknn._compiler.simd.target import VECTOR_BYTES
from sknn._compiler.simd.tile import ROW_TILE_VECTORS
from sknn._compiler.simd.vectors import (
    lane_numbers,
    lanes,
    line_length,
    load,
    store,
    traced,
)

DEPTH, HALF = 64, 32
"""A mask has a bit for each level, and vectors of masks have lanes of half the size."""
MASK_BYTES, ROWS_AHEAD = 2 * VECTOR_BYTES, 4

_mark = traced(lambda bits, x, bit: bits | np.where(x == 0, 0, bit))


@inline
def _mask_rows(a: Reals, stride: int, m: int, depth: int, masks: Longs) -> None:
    """Write which levels of each row are not 0, where a row's levels are neighbours."""
    whole = -1 if depth == DEPTH else (1 << depth) - 1
    for i in range(m):
        row, mask = a + i * stride, 0
        for level in range(0, depth, lanes(a)):
            prefetch(row + (ROWS_AHEAD * stride + level))
            mask |= nonzero_lanes(load(row + level)) << level
        masks[i] = mask & whole


@inline
def _mask_columns(a: Reals, stride: int, m: int, depth: int, masks: Longs) -> None:
    """Write the same where a level's rows are neighbours."""
    lane_masks = stack_array(pointer_to(np.uint32, 0), MASK_BYTES)
    for i in range(0, m, lanes(a)):
        for half in range(2):
            bits, bit = lane_numbers(a) - lane_numbers(a), 1
            for level in range(half * HALF, smaller(half * HALF + HALF, depth)):
                place = a + (level * stride + i)
                prefetch(place + 2 * line_length(a))
                bits, bit = _mark(bits, load(place), bit), 2 * bit
            store(lane_masks + half * lanes(a), bits)
        for lane in range(lanes(a)):
            high = np.int64(lane_masks[lanes(a) + lane])
            masks[i + lane] = high << HALF | np.int64(lane_masks[lane])


def make_skipping_product(
    finish: Callable | None, by_columns: bool = False
) -> Callable:
    """Return what `product.make_product` does, for operands padded to whole vectors.

    `a` has a column stride of 1 or, if `by_columns`, a row stride of 1.
    """
    row_product = make_skipping_row(finish)
    find_masks = _mask_columns if by_columns else _mask_rows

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
        step, masks = lanes(c), pointer_to(np.int64, address_of(packed))
        n_vectors = divide(n, step)
        # Even panels, as a narrow one would wait on the latency of its few sums.
        width = step * ceil_divide(n_vectors, ceil_divide(n_vectors, ROW_TILE_VECTORS))
        full_depth = ceil_divide(k, ceil_divide(k, DEPTH)) if by_columns else DEPTH
        for front in range(0, k, full_depth):
            depth = smaller(full_depth, k - front)
            adds = (front > 0) | (address_of(start) == address_of(c))
            # With the masks at hand, a wrong guess at a row's end is found out early.
            corner = a + front * a_column
            find_masks(corner, a_column if by_columns else a_row, m, depth, masks)
            for j in range(0, n, width):
                for i in range(m):
                    target = c + (i * c_row + j)
                    row_product(
                        divide(smaller(width, n - j), step),
                        masks[i],
                        corner + i * a_row,
                        a_column,
                        b + (front * b_row + j),
                        b_row,
                        target if adds else start + j,
                        target,
                        front + depth == k,
                    )

    return product
