"""The update of a first layer on sparse data, put off until its rows are read.

A batch reads few rows of weights, yet the penalty and the moments move all of them.
Streaming them through memory at every step would cost far more than the arithmetic.
So each step's numbers are logged, and a row takes the steps that it has missed in one
go, while it is in cache: when a batch needs it, and at the end of a window of batches.
The arithmetic is that of a step at a time. If X is centred, the centred bias reads all
the rows at every step, so a window is a single batch.

Rows catch up in strips, wide enough that their square roots and divisions overlap.
Strips are dealt into buckets, and buckets to threads. Each bucket sums its own
penalty, so the order of that sum does not depend on the number of threads.
"""

from collections.abc import Callable

from sknn._backends.cpu.kernels.common import data_row
from sknn._backends.cpu.kernels.update import make_step, step_numbers
from sknn._backends.cpu.records import SLOT_DOUBLES, Block, Job, Layer
from sknn._compiler.jit import Kernel, inline, kernel
from sknn._compiler.simd.integers import ceil_divide, smaller
from sknn._compiler.simd.pointers import address_of, call, prefetch
from sknn._compiler.simd.vectors import (
    add_product,
    broadcast,
    lane_sum,
    lanes,
    load,
    store,
)
from sknn._formulas.optimizers import OPTIMIZERS

N_BUCKETS = 64
"""One for each bit of a mask."""
# Neighbouring strips share a bucket, which gives the prefetchers runs to follow.
RUN_SHIFT = 4
# With this many steps in flight, the divider need not wait for any of their results.
STRIP_VECTORS = 8
# With up to this many strips for each row of a batch, clearing them all is quicker than
# finding those that it reads.
FEW_STRIPS = 4


@inline
def _bucket(strip: int) -> int:
    return (strip >> RUN_SHIFT) & (N_BUCKETS - 1)


@inline
def _own_buckets(block: Block) -> int:
    """Return a mask. Dealing in turn spreads common words that are numbered first."""
    mask = 0
    for bucket in range(block.part, N_BUCKETS, block.n_parts):
        mask |= 1 << bucket
    return mask


@Kernel
def replay(optimizer: str) -> Callable:
    """Take a strip through the batches before `stop`, and fetch the strip `later`."""
    take_step, n_slots = make_step(optimizer), 1 + OPTIMIZERS[optimizer].n_moments

    def replay(layer: Layer, job: Job, strip: int, stop: int, later: int) -> None:
        shift = layer.strip_shift
        has_gradient = layer.last_read[strip] >= job.window_start
        first = layer.last_read[strip] if has_gradient else job.window_start
        slot, stride, width = layer.slot, layer.weight_stride, layer.weight_width
        top, step = strip << shift, lanes(layer.weights)
        n_rows = smaller(1 << shift, layer.n_inputs - top)
        size = (n_rows - 1) * stride + width
        wanted = layer.weights + (later << shift) * stride
        weights = layer.weights + top * stride
        sums = layer.gradient + (top + 1) * stride
        zero = penalty = broadcast(weights, 0)
        for serial in range(first, stop):
            logged, squares = layer.log[serial - job.window_start], zero
            numbers = step_numbers(
                job, logged.rate, logged.shrink, job.alpha, logged.inverse_total
            )
            # All of `later` at once would fill the queue of misses, and stall.
            fetched = wanted + smaller(2 * (serial - first), n_slots - 1) * slot
            if address_of(layer.centre):
                # The rank-one term. The bias's gradient is the sum of the deltas.
                for row in range(n_rows):
                    minus_centre = broadcast(weights, -layer.centre[top + row])
                    for j in range(0, width, step):
                        place = row * stride + j
                        prefetch(fetched + place)
                        prefetch(fetched + (slot + place))
                        total = load(sums + place) if has_gradient else zero
                        delta_sum = load(layer.gradient + j)
                        total = add_product(total, minus_centre, delta_sum)
                        weight = take_step(weights + place, slot, total, numbers)
                        squares = add_product(squares, weight, weight)
            else:
                for j in range(0, size, step):
                    prefetch(fetched + j)
                    prefetch(fetched + (slot + j))
                    total = load(sums + j) if has_gradient else zero
                    weight = take_step(weights + j, slot, total, numbers)
                    squares = add_product(squares, weight, weight)
            has_gradient = False
            factor = broadcast(weights, logged.loss_factor)
            penalty = add_product(penalty, squares, factor)
        layer.penalties[_bucket(strip) * SLOT_DOUBLES] += lane_sum(penalty)

    return replay


@inline
def _prepare_strip(layer: Layer, job: Job, strip: int, later: int) -> None:
    """Bring a strip up to the present batch, and clear its gradient."""
    shift = layer.strip_shift
    if job.serial > job.window_start:
        call(layer.replay, layer, job, strip, job.serial, later)
    layer.last_read[strip] = job.serial
    sums, stride = layer.gradient + layer.weight_stride, layer.weight_stride
    stop = smaller(strip + 1 << shift, layer.n_inputs)
    for j in range((strip << shift) * stride, stop * stride, lanes(sums)):
        store(sums + j, broadcast(sums, 0))


@kernel
def prepare_batch(layer: Layer, job: Job, block: Block) -> None:
    """Log the batch's step, and prepare this thread's share of the strips it reads."""
    shift, owned = layer.strip_shift, _own_buckets(block)
    if block.part == 0:
        logged = layer.log[job.serial - job.window_start]
        logged.rate, logged.shrink = job.rate, job.shrink
        logged.inverse_total, logged.loss_factor = job.inverse_total, job.loss_factor
    n_strips = ceil_divide(layer.n_inputs, 1 << shift)
    if (job.window == 1) & (
        n_strips <= FEW_STRIPS * (job.batch_stop - job.batch_start)
    ):
        for strip in range(n_strips):
            if (owned >> _bucket(strip)) & 1:
                _prepare_strip(layer, job, strip, strip)
        return
    # Each strip waits until the next is found, which is fetched meanwhile.
    waiting = -1
    for position in range(job.batch_start, job.batch_stop):
        row = data_row(job, position)
        for entry in range(layer.indptr[row], layer.indptr[row + 1]):
            strip = layer.indices[entry] >> shift
            is_new = (owned >> _bucket(strip)) & (strip != waiting)
            if is_new and layer.last_read[strip] != job.serial:
                if waiting >= 0:
                    _prepare_strip(layer, job, waiting, strip)
                waiting = strip
    if waiting >= 0:
        _prepare_strip(layer, job, waiting, waiting)


@kernel
def sparse_gradient(layer: Layer, job: Job, block: Block) -> None:
    """Add `[1, X].T @ deltas` to the rows of the gradient that this thread prepared."""
    shift, owned = layer.strip_shift, _own_buckets(block)
    sums, width, stride = layer.gradient, layer.width, layer.weight_stride
    for i in range(block.count):
        row = data_row(job, block.position + i)
        deltas = layer.deltas + (block.row + i) * layer.stride
        if block.part == 0:
            earlier = layer.zeros if block.is_first & (i == 0) else sums
            for j in range(0, width, lanes(sums)):
                store(sums + j, load(earlier + j) + load(deltas + j))
        for entry in range(layer.indptr[row], layer.indptr[row + 1]):
            column = layer.indices[entry]
            if (owned >> _bucket(column >> shift)) & 1:
                value = broadcast(sums, layer.values[entry])
                target = sums + (column + 1) * stride
                for j in range(0, width, lanes(sums)):
                    total = add_product(load(target + j), value, load(deltas + j))
                    store(target + j, total)


@kernel
def close_window(layer: Layer, job: Job, block: Block) -> None:
    """Bring all of this thread's strips up to date."""
    owned, run = _own_buckets(block), 1 << RUN_SHIFT
    n_strips = ceil_divide(layer.n_inputs, 1 << layer.strip_shift)
    for first in range(0, n_strips, run):
        if (owned >> _bucket(first)) & 1:
            for strip in range(first, smaller(first + run, n_strips)):
                later = strip + 2
                if later >= first + run:
                    later += (block.n_parts - 1) * run
                call(layer.replay, layer, job, strip, job.serial + 1, later)
