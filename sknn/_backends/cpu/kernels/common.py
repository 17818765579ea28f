"""Index arithmetic that several stages share."""

from sknn._backends.cpu.records import Block, Job, Layer
from sknn._compiler.jit import inline
from sknn._compiler.simd.integers import ceil_divide, smaller
from sknn._compiler.simd.pointers import address_of


@inline
def data_row(job: Job, position: int) -> int:
    return job.order[position] if address_of(job.order) else position


@inline
def later_row(job: Job, position: int) -> int:
    """Return the row to fetch while the one at `position` is worked on."""
    return data_row(job, smaller(position + job.look_ahead, job.n_rows - 1))


@inline
def own_parameter_rows(layer: Layer, block: Block) -> tuple[int, int]:
    """Return the range of a layer's parameter rows that is this thread's to change."""
    if block.n_parts == 1:
        return 0, layer.n_rows
    granules = ceil_divide(layer.n_rows, layer.granule)
    # Rounding up favours the leading thread, which starts first.
    first = ceil_divide(granules * block.part, block.n_parts) * layer.granule
    stop = ceil_divide(granules * (block.part + 1), block.n_parts) * layer.granule
    return smaller(first, layer.n_rows), smaller(stop, layer.n_rows)
