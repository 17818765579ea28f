"""How a batch is cut up for the caches and shared among threads.

There are two ways to share, and in both the order of every sum follows from the
shapes alone, so the number of threads never changes a result.

Sharded: a batch is a fixed number of shards, each with a gradient of its own. A
thread takes its rows forward and back while they are in its first-level cache, and
only gradients cross between cores. This suits few parameters and many rows.

Pooled: threads take rows forward and back into one pool of buffers, and then each
computes the gradient of its own parameters from all the rows. This suits the rest.
"""

import os
from itertools import pairwise
from typing import NamedTuple

from sknn._backends.interface import Network, Plan
from sknn._compiler.memory import round_up
from sknn._compiler.simd.target import HAS_BFLOAT16, VECTOR_BYTES, lanes_of
from sknn._compiler.simd.vectors import INTERLEAVE

MAX_THREADS = min(os.cpu_count() or 1, 64)
# A hand-off and the cache misses that follow it take about 1 µs. A share of 4 µs pays.
SHARE_CYCLES = 12_000
# The longest stretch between two looks for Ctrl-C, some 30 ms.
ROUND_CYCLES = 1e8
FIRST_LEVEL_BYTES, SECOND_LEVEL_BYTES = 24 * 1024, 256 * 1024
POOL_ROWS = 512
SPARSE_ROW_VALUES = 100
"""What a sparse row is taken to hold, as a layout comes before its data."""
# Ctrl-C waits for the end of a window. Past some tens of batches, a longer one saves
# no time that shows beside the arithmetic.
WINDOW_CYCLES, LONGEST_WINDOW = 1e9, 64
# Weights of fewer bytes stay in cache with their moments, and are fastest in order.
CACHED_BYTES = 3 * 2**20
# Rounding a matrix of weights pays once this many rows are multiplied by it.
BFLOAT16_ROWS = 64
SHARD_BYTES = 32 * 2**20
"""The most memory for the gradients of all shards."""


class Layout(NamedTuple):
    n_shards: int
    is_pooled: bool
    block_rows: int
    round_rows: int
    n_threads: int
    """The most that would pay."""
    row_cycles: float
    """A rough cost of one row, its part of the update included."""
    window: int = 1
    """How many batches the update of a layer on sparse data may fall behind."""
    uses_bfloat16: bool = False

    def threads_for(self, n_rows: int) -> int:
        return min(self.n_threads, int(n_rows * self.row_cycles / SHARE_CYCLES) or 1)


def row_quantum(network: Network) -> int:
    """Stages may spill over the rows up to the next multiple of this."""
    return max(lanes_of(network.dtype), INTERLEAVE)


def gap_rows(network: Network) -> int:
    """Unused rows between two threads' parts of a buffer.

    Without them a core's prefetcher takes lines of the narrowest buffers from the next
    core, which costs microseconds a batch. Large networks do not notice that.
    """
    return min(2048 // network.dtype.itemsize, 2**17 // sum(network.sizes))


def _forward_cycles(network: Network, sparse: bool) -> float:
    """Two FMAs, or 16 bytes of X, a cycle. A sparse value costs eight dense ones."""
    sizes, lanes = network.sizes, lanes_of(network.dtype)
    if sparse:
        sizes = (8 * min(sizes[0], SPARSE_ROW_VALUES), *sizes[1:])
    products = sum(inputs * units for inputs, units in pairwise(sizes))
    reading = 0 if sparse else sizes[0] * network.dtype.itemsize / 16
    return (products / 2 + 2 * sum(sizes)) / lanes + reading + 10


def _rows_that_fit(network: Network, wanted: int) -> int:
    """Take fewer rows at once in a network so large that they would hold up Ctrl-C."""
    return min(wanted, max(int(2 * ROUND_CYCLES / _forward_cycles(network, True)), 16))


def _block_rows(network: Network) -> int:
    """Keep a block in the nearest cache that leaves its products enough rows."""
    row_bytes = sum(network.sizes) * network.dtype.itemsize
    # Each block reads all the parameters, which should not outweigh its rows.
    fewest = max(4 * network.n_parameters // sum(network.sizes), 6)
    rows = max(SECOND_LEVEL_BYTES // row_bytes, fewest)
    n_bytes = network.n_parameters * network.dtype.itemsize
    if n_bytes > FIRST_LEVEL_BYTES:
        # Processors with AVX-512 have the second-level cache for taller blocks. The
        # bfloat16 product takes no more than `paired.A_ROWS`.
        is_tall = VECTOR_BYTES == 64 and n_bytes > 4 * SECOND_LEVEL_BYTES
        return _rows_that_fit(network, min(rows, 256 if is_tall else 128))
    return min(max(FIRST_LEVEL_BYTES // row_bytes, 50), rows, 192)


def look_ahead(network: Network, batch_size: int) -> int:
    """Return how many rows early to fetch the data.

    Whole batches ahead lie the rows that will fall to the same thread.
    """
    row_bytes, rows = network.sizes[0] * network.dtype.itemsize, round_up(8, batch_size)
    if rows * row_bytes <= SECOND_LEVEL_BYTES // 2:
        return rows
    # Long rows are gathered eight at a time.
    return min(FIRST_LEVEL_BYTES // 2 // row_bytes + 8, 32)


def forward_layout(network: Network, sparse: bool, n_threads: int | None) -> Layout:
    cycles, block_rows = _forward_cycles(network, sparse), _block_rows(network)
    round_rows = max(int(ROUND_CYCLES / cycles), 2 * block_rows)
    threads = min(n_threads or MAX_THREADS, MAX_THREADS)
    return Layout(1, False, block_rows, round_rows, threads, cycles)


def training_layout(plan: Plan) -> Layout:
    network, batch = plan.network, plan.batch_size
    parameters, units = network.n_parameters, sum(network.sizes[1:])
    n_bytes = parameters * network.dtype.itemsize
    row_cycles = 3 * _forward_cycles(network, plan.sparse)
    update_cycles = 12 * parameters / lanes_of(network.dtype)
    shares = (batch * row_cycles + update_cycles) // SHARE_CYCLES
    # A power of two divides evenly among the usual numbers of cores.
    n_shards = 1 << int(max(min(shares, batch // 48, 32), 1)).bit_length() - 1
    is_pooled = plan.sparse or (
        shares > 1
        and (
            n_shards == 1
            or n_shards * parameters > 2 * batch * (units + network.sizes[0])
            or n_shards * n_bytes > SHARD_BYTES
        )
    )
    if n_bytes > FIRST_LEVEL_BYTES and batch < 96 * n_shards:
        # A gradient that outgrows the first-level cache needs more rows to pay for it.
        n_shards = max(n_shards // 2, min(n_shards, 2))
    block_rows = min(_block_rows(network), batch)
    if is_pooled:
        pool_rows = _rows_that_fit(network, POOL_ROWS)
        block_rows = round_up(block_rows, row_quantum(network))
        n_shards, round_rows, threads = 1, min(batch, pool_rows), int(max(shares, 1))
    else:
        round_rows = max(int(ROUND_CYCLES / row_cycles), 48 * n_shards)
        threads = n_shards
    threads = min(threads, plan.n_threads or threads, MAX_THREADS)
    cycles = row_cycles + update_cycles / batch
    window = int(min(max(WINDOW_CYCLES / (batch * cycles), 1), LONGEST_WINDOW))
    if n_bytes < CACHED_BYTES:
        window = 1
    bfloat16 = plan.bfloat16 and HAS_BFLOAT16 and batch >= BFLOAT16_ROWS
    return Layout(
        n_shards, is_pooled, block_rows, round_rows, threads, cycles, window, bfloat16
    )
