"""The compiled loop over batches, and the walk of one thread through its share."""

from sknn._backends.cpu.kernels.common import data_row
from sknn._backends.cpu.records import SLOT_DOUBLES, Block, Job, Program
from sknn._compiler.jit import inline, kernel
from sknn._compiler.simd.integers import ceil_divide, divide, smaller
from sknn._compiler.simd.pointers import address_of, call, stack_struct
from sknn._formulas import optimizers

PREPARE, ROWS, PARAMETERS, CLOSE = range(4)
SHARD_ROWS = 16
"""A short last batch leaves shards idle rather than give them fewer rows than this."""

_new_block = stack_struct(Block)
_rate_and_shrink = inline(optimizers.rate_and_shrink)


@inline
def _run(program: Program, job: Job, block: Block) -> None:
    i = 0
    while program[i].kernel:
        call(program[i].kernel, program[i].subject, job, block)
        i += 1


@kernel
def work(job: Job, phase: int, member: int, n_members: int) -> None:
    """Do one thread's share of one phase of the current round."""
    block = _new_block()
    block.member = member
    start, n_rows = job.position, job.round_stop - job.position
    begins_batch = start == job.batch_start
    if phase != ROWS:
        block.position, block.row, block.count = start, 0, n_rows
        block.shard, block.is_first = 0, begins_batch
        block.part, block.n_parts = member, n_members
        program = job.before_batch if phase == PREPARE else job.per_round
        _run(job.after_window if phase == CLOSE else program, job, block)
        if (phase == PARAMETERS) & (job.round_stop == job.batch_stop):
            _run(job.after_batch, job, block)
        return
    block.part, block.n_parts = 0, 1
    is_pooled = job.member_rows == 0
    n_shares, quantum = (
        (n_members, job.row_quantum) if is_pooled else (job.live_shards, 1)
    )
    n_quanta = ceil_divide(n_rows, quantum)
    first_share = divide(n_shares * member, n_members)
    block.begins_share = 1
    merges = (job.merges_pairs != 0) & (job.round_stop == job.batch_stop)
    for share in range(first_share, divide(n_shares * (member + 1), n_members)):
        row = divide(n_quanta * share, n_shares) * quantum
        stop = smaller(divide(n_quanta * (share + 1), n_shares) * quantum, n_rows)
        block.shard, block.is_first = share, begins_batch
        while row < stop:
            even = ceil_divide(stop - row, ceil_divide(stop - row, job.block_rows))
            block.count = smaller((even + quantum - 1) & -quantum, stop - row)
            block.position = start + row
            block.row = row if is_pooled else member * job.member_rows
            _run(job.per_block, job, block)
            row += block.count
            block.is_first = block.begins_share = 0
        if merges & share & 1:
            _run(job.per_pair, job, block)


@inline
def _begin_batch(job: Job) -> bool:
    """Set out the next batch, and return whether any of its rows has a weight."""
    start = job.position
    if start == job.window_stop:
        job.window_start = job.serial + 1
        job.window_stop = smaller(start + job.window * job.batch_size, job.n_rows)
        if (job.window > 1) & (job.pause_at < job.window_stop):
            # Python never sees weights that have steps still to take.
            job.pause_at = job.window_stop
    n_rows = smaller(job.batch_size, job.n_rows - start)
    job.batch_start, job.batch_stop = start, start + n_rows
    total = 1.0 * n_rows
    if address_of(job.sample_weights):
        total = 0.0
        for position in range(start, start + n_rows):
            total += job.sample_weights[data_row(job, position)]
    if total != 0:
        job.step += 1
        job.serial += 1
        job.rate, job.shrink = _rate_and_shrink(job, job.step)
        job.inverse_total, job.loss_factor = 1 / total, n_rows / total
        job.rows_counted += n_rows
        job.live_shards = smaller(job.n_shards, ceil_divide(n_rows, SHARD_ROWS))
        if job.before_batch[0].kernel:
            call(job.dispatch, job, PREPARE, 0, job.n_members)
    return total != 0


@inline
def _run_round(job: Job) -> None:
    job.round_stop = smaller(job.position + job.round_rows, job.batch_stop)
    job.merges_pairs = (job.n_members > 1) & (
        job.live_shards % (2 * job.n_members) == 0
    )
    call(job.dispatch, job, ROWS, 0, job.n_members)
    updates = (job.round_stop == job.batch_stop) & (job.after_batch[0].kernel != 0)
    if updates | (job.per_round[0].kernel != 0):
        call(job.dispatch, job, PARAMETERS, 0, job.n_members)
    job.position = job.round_stop


@inline
def _sum_tallies(job: Job) -> None:
    loss = squares = 0.0
    for i in range(job.n_tallies):
        if i < job.n_shards:
            loss += job.tallies[i * SLOT_DOUBLES]
        else:
            squares += job.tallies[i * SLOT_DOUBLES]
    n_rows = job.rows_counted + (job.rows_counted == 0)
    job.loss, job.penalty = loss / n_rows, 0.5 * job.alpha * squares / n_rows


@kernel
def drive(job: Job) -> None:
    """Run whole rounds from `position` until `pause_at`. Call again to go on."""
    if job.position == 0:
        job.batch_stop = job.window_stop = job.rows_counted = 0
        for i in range(job.n_tallies):
            job.tallies[i * SLOT_DOUBLES] = 0
    while job.position < job.pause_at:
        if job.position < job.batch_stop or _begin_batch(job):
            _run_round(job)
        else:
            job.position = job.batch_stop
        if (job.position == job.window_stop) & (job.after_window[0].kernel != 0):
            call(job.dispatch, job, CLOSE, 0, job.n_members)
    if job.position == job.n_rows:
        _sum_tallies(job)
