"""Stages that make it cheaper for the shards of a batch to lie on different cores.

A cache line takes up to 130 ns to cross between cores. These stages send fewer lines,
and ask for many at once so that the waits overlap.
"""

from sknn._backends.cpu.records import Block, Job, Slots
from sknn._compiler.jit import kernel
from sknn._compiler.simd.pointers import prefetch, prefetch_to_write
from sknn._compiler.simd.vectors import lanes, line_length, load, store


@kernel
def fetch_parameters(slots: Slots, job: Job, block: Block) -> None:
    """Ask for the weights that others have updated, and the gradient that they read."""
    if (job.n_members > 1) & block.is_first:
        step = line_length(slots.parameters)
        if block.begins_share:
            for j in range(0, slots.size, step):
                prefetch(slots.parameters + j)
        if (block.shard & job.merges_pairs) == 0:
            for j in range(0, slots.size, step):
                prefetch_to_write(slots.gradients + (block.shard * slots.slot + j))


@kernel
def merge_pair(slots: Slots, job: Job, block: Block) -> None:
    """Add an odd shard's gradient to the one before it, as the update would have."""
    odd = slots.gradients + block.shard * slots.slot
    even = odd + -slots.slot
    for j in range(0, slots.size, lanes(odd)):
        store(even + j, load(even + j) + load(odd + j))
