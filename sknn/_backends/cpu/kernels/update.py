"""The stage that sums the shards' gradients and applies the optimizer's rule."""

from collections.abc import Callable
from typing import Any

from sknn._backends.cpu.kernels.common import own_parameter_rows
from sknn._backends.cpu.records import SLOT_DOUBLES, Block, Job, Layer
from sknn._compiler.jit import Kernel, inline
from sknn._compiler.simd.integers import divide, smaller
from sknn._compiler.simd.pointers import (
    Reals,
    prefetch,
    prefetch_to_write,
)
from sknn._compiler.simd.vectors import (
    add_product,
    broadcast,
    lane_sum,
    lanes,
    line_length,
    load,
    store,
    traced,
)
from sknn._formulas.optimizers import OPTIMIZERS


@inline
def _sum_shards(first: Reals, slot: int, n_shards: int, is_merged: int) -> Any:
    """Add pair by pair, so that the sum is the same if `merge_pair` has begun it."""
    total = broadcast(first, 0)
    for shard in range(0, n_shards, 2):
        pair = load(first + shard * slot)
        if (is_merged == 0) & (shard + 1 < n_shards):
            pair = pair + load(first + (shard + 1) * slot)
        total = total + pair
    return total


@inline
def step_numbers(
    job: Job, rate: float, shrink: float, alpha: float, inverse_total: float
) -> tuple[float, ...]:
    """Return the fields of `optimizers.Step`."""
    return (
        rate,
        shrink,
        alpha,
        inverse_total,
        job.first_gain,
        job.second_gain,
        job.epsilon,
    )


def make_step(optimizer: str) -> Callable:
    """Return a function that updates a vector of weights, and returns the old ones."""
    rule = traced(OPTIMIZERS[optimizer].update)
    has_second = OPTIMIZERS[optimizer].n_moments > 1

    @inline
    def take_step(weights: Reals, slot: int, summed_gradient: Any, numbers: Any) -> Any:
        old, first = load(weights), load(weights + slot)
        second = load(weights + 2 * slot) if has_second else first
        rate, shrink, alpha, inverse_total, first_gain, second_gain, epsilon = numbers
        new, first, second = rule(
            old,
            summed_gradient,
            first,
            second,
            rate,
            shrink,
            alpha,
            inverse_total,
            first_gain,
            second_gain,
            epsilon,
        )
        store(weights, new)
        store(weights + slot, first)
        if has_second:
            store(weights + 2 * slot, second)
        return old

    return take_step


@Kernel
def update(optimizer: str) -> Callable:
    """Write this thread's rows of parameters and moments, and add to `penalties`."""
    take_step = make_step(optimizer)

    def stage(layer: Layer, job: Job, block: Block) -> None:
        first, stop = own_parameter_rows(layer, block)
        slot, step, n_shards = layer.slot, lanes(layer.bias), job.live_shards
        is_merged, stride = job.merges_pairs, layer.weight_stride
        if (block.n_parts > 1) & (n_shards > 1):
            # As in `shards`, the lines that other cores hold are asked for at once.
            for j in range(first * stride, stop * stride, line_length(layer.bias)):
                for shard in range(0, n_shards, 1 + is_merged):
                    prefetch(layer.gradient + (shard * slot + j))
            for j in range(first * stride, stop * stride, line_length(layer.bias)):
                prefetch_to_write(layer.bias + j)
        zero = broadcast(layer.bias, 0)
        penalty = layer.penalties + divide(first, layer.granule) * SLOT_DOUBLES
        while first < stop:
            squares = zero
            for row in range(first, smaller(first + layer.granule, stop)):
                weights = layer.bias + row * layer.weight_stride
                sums = layer.gradient + row * layer.weight_stride
                width, alpha, shrink = layer.weight_width, job.alpha, job.shrink
                if row == 0:
                    width, alpha, shrink = layer.width, 0.0, 1.0
                numbers = step_numbers(job, job.rate, shrink, alpha, job.inverse_total)
                for j in range(0, width, step):
                    total = load(sums + j)
                    if n_shards > 1:
                        total = _sum_shards(sums + j, slot, n_shards, is_merged)
                    weight = take_step(weights + j, slot, total, numbers)
                    squares = add_product(squares, weight, weight)
                if row == 0:
                    squares = zero
            penalty[0] += lane_sum(squares) * job.loss_factor
            penalty, first = penalty + SLOT_DOUBLES, first + layer.granule

    return stage
