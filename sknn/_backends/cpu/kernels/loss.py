"""Stages that turn the last layer's outputs into losses and deltas."""

from collections.abc import Callable

import numpy as np

from sknn._backends.cpu.kernels.common import data_row
from sknn._backends.cpu.records import SLOT_DOUBLES, Block, Head, Job
from sknn._compiler.jit import Kernel, kernel
from sknn._compiler.simd.pointers import address_of
from sknn._compiler.simd.vectors import (
    broadcast,
    lane_max,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_first,
    store,
    traced,
)
from sknn._formulas import Operand
from sknn._formulas.losses import ELEMENTWISE_LOSSES

_exp, _log, _larger = traced(np.exp), traced(np.log), traced(np.maximum)
_hide_spare = traced(lambda u, lane, count: np.where(lane < count, u, -np.inf))


@Kernel
def elementwise_loss(name: str) -> Callable:
    """Write weighted `losses` and `deltas`."""
    formula = ELEMENTWISE_LOSSES[name]

    @traced
    def weighted(weight: Operand, *operands: Operand) -> tuple[Operand, ...]:
        # A row of weight 0 has no say, even if its loss overflows.
        return tuple(
            np.where(weight > 0, weight * part, 0) for part in formula(*operands)
        )

    def stage(head: Head, job: Job, block: Block) -> None:
        first = block.row * head.stride
        for j in range(first, first + block.count * head.stride, lanes(head.outputs)):
            loss, delta = weighted(
                load(head.weights + j),
                load(head.outputs + j),
                load(head.targets + j),
                load(head.first_settings + j),
                load(head.second_settings + j),
            )
            store(head.losses + j, loss)
            store(head.deltas + j, delta)

    return stage


@kernel
def softmax(head: Head, job: Job, block: Block) -> None:
    """Write probabilities to `deltas`, and the log of their divisor to `losses`."""
    stride, step, end = head.stride, lanes(head.outputs), block.row + block.count
    outputs, shares = head.outputs, head.deltas
    peaks, totals = head.targets, head.losses
    # Short passes over all rows let the processor overlap their long latencies.
    last = (head.n_outputs - 1) & -step
    for i in range(block.row, end):
        row = outputs + i * stride
        peak = _hide_spare(load(row + last), lane_numbers(row), head.n_outputs - last)
        store(row + last, peak)
        for j in range(0, last, step):
            peak = _larger(load(row + j), peak)
        peaks[i] = lane_max(peak)
    for i in range(block.row, end):
        peak, total = broadcast(outputs, peaks[i]), broadcast(outputs, 0)
        for j in range(i * stride, i * stride + last + 1, step):
            share = _exp(load(outputs + j) - peak)
            store(shares + j, share)
            total = total + share
        totals[i] = lane_sum(total)
    for i in range(block.row, end):
        factor = broadcast(outputs, 1 / totals[i])
        for j in range(i * stride, i * stride + last + 1, step):
            store(shares + j, load(shares + j) * factor)
    for i in range(block.row, end, step):
        store(totals + i, _log(load(totals + i)) + load(peaks + i))


@kernel
def cross_entropy(head: Head, job: Job, block: Block) -> None:
    """Turn what `softmax` wrote into weighted `losses` and `deltas`."""
    stride, weighted = head.stride, address_of(job.sample_weights)
    for i in range(block.row, block.row + block.count):
        row = data_row(job, block.position + i - block.row)
        label = i * stride + np.int64(head.all_targets[row])
        head.losses[i] -= head.outputs[label]
        head.deltas[label] -= 1
        if weighted:
            head.losses[i] *= job.sample_weights[row]
            weight = broadcast(head.deltas, job.sample_weights[row])
            for j in range(i * stride, (i + 1) * stride, lanes(head.deltas)):
                store(head.deltas + j, load(head.deltas + j) * weight)


@kernel
def sum_losses(head: Head, job: Job, block: Block) -> None:
    """Add the block's `losses` to the shard's sum."""
    if block.part == 0:
        losses, n = (
            head.losses + block.row * head.loss_stride,
            block.count * head.loss_stride,
        )
        total = broadcast(losses, 0)
        for j in range(0, n, lanes(losses)):
            total = total + load_first(losses + j, n - j)
        head.loss_sums[block.shard * SLOT_DOUBLES] += lane_sum(total) * job.loss_factor
