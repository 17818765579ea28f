"""The structs through which Python and the kernels talk. Strides count elements."""

from typing import Annotated, Any

from sknn._compiler.simd.pointers import (
    Doubles,
    Ints,
    Longs,
    Reals,
    Struct,
    struct,
    with_fields_of,
)
from sknn._formulas.optimizers import Settings


@struct
class Source(Struct):
    """The data, and the buffer that dense rows are gathered into."""

    values: int
    row_stride: int
    column_stride: int
    n_columns: int
    offset: Doubles
    factor: Doubles
    rows: Reals
    stride: int
    non_finite: int
    """Set by a kernel that meets such a value."""


@struct
class LoggedStep(Struct):
    """The fields of `Job` that change from one update to the next."""

    rate: float
    shrink: float
    inverse_total: float
    loss_factor: float


@struct
class Layer(Struct):
    """One layer's parameters and its buffers of rows.

    Buffers are `width` wide: `n_units` rounded up to whole vectors. The element before
    each row of `inputs` is 1, and in a trainer `bias` is the row before `weights`, so
    one product gives the gradient of both. An output layer of one unit keeps its
    weights as a single row instead, and its outputs with a stride of 1.
    """

    index: int
    n_inputs: int
    n_units: int
    width: int

    inputs: Reals
    input_stride: int
    input_slopes: Reals
    input_deltas: Reals
    outputs: Reals
    stride: int
    slopes: Reals
    deltas: Reals

    bias: Reals
    weights: Reals
    weight_stride: int
    weight_width: int
    """How much of each row of weights may be read."""
    scratch: Reals
    """Room for each thread's copies of panels, which a small stack could not hold."""
    scratch_size: int
    """Of each thread's room."""

    # Training only. Moments and then each shard's gradient follow the parameters,
    # `slot` elements apart.
    slot: int
    gradient: Reals
    zeros: Reals
    """A row as wide as any."""
    n_rows: int
    """Rows of parameters, the bias included."""
    granule: int
    """Threads share those rows in runs of this many, each with its own penalty sum."""
    penalties: Doubles

    # A first layer on sparse data only.
    indptr: Longs
    indices: Ints
    values: Reals
    centre: Reals
    centred_bias: Reals

    # Its training only. See `kernels.backlog`.
    replay: int
    """The kernel that takes a strip of rows through the steps that it has missed."""
    log: Annotated[Any, LoggedStep]
    """One for each batch of the window."""
    strip_shift: int
    """The base-2 logarithm of the rows in a strip."""
    last_read: Longs
    """For each strip, the serial number of the last batch that read it. If that is of
    this window, the strip has yet to take that batch's step, and holds its gradient."""


@struct
class Head(Struct):
    """What follows the last layer. Its buffers have the layout of that layer's."""

    n_outputs: int
    stride: int
    outputs: Reals
    deltas: Reals
    targets: Reals
    weights: Reals
    first_settings: Reals
    second_settings: Reals
    losses: Reals
    loss_stride: int
    all_targets: Reals
    loss_sums: Doubles
    results: Reals


@struct
class Slots(Struct):
    """All the layers' parameters and gradients, as runs of `size` elements."""

    parameters: Reals
    gradients: Reals
    size: int
    slot: int
    """From one shard's gradient to the next."""


@struct
class Piece(Struct):
    """Where a layer's bias, or its weights, lie within each slot."""

    start: int
    stride: int
    n_rows: int
    n_columns: int


@struct
class Transfer(Struct):
    """A copy between padded slots and flat arrays, whose pieces lie end to end."""

    pieces: Annotated[Any, Piece]
    n_pieces: int
    padded: Reals
    slot: int
    n_parameters: int
    action: int
    n_slots: int
    parameters: Reals
    moments: Reals
    is_finite: int


@struct
class Stage(Struct):
    """A kernel and its first argument. A program is a list that ends with kernel 0."""

    kernel: int
    subject: int


@struct
class Mailbox(Struct):
    """Where the leading thread leaves work for one helper."""

    state: int
    work: int
    job: int
    phase: int
    member: int
    n_members: int
    give_way: int
    """The address of the system call that yields the core."""


Program = Annotated[Any, Stage]
SLOT_DOUBLES = 16
"""Sums that different threads write lie this far apart, to share no cache line."""
MAILBOX_SPACING = 4


@struct
@with_fields_of(Settings)
class Job(Struct):
    """One pass over some rows, and how far it has got.

    The pass is cut into batches, a batch into rounds, and a round into blocks of rows.
    See `layout` for how threads share a round.
    """

    before_batch: Program
    per_block: Program
    per_pair: Program
    per_round: Program
    after_batch: Program
    after_window: Program

    order: Longs
    """Row numbers, or null for 0, 1, 2 ..."""
    sample_weights: Doubles
    n_rows: int
    batch_size: int
    window: int
    """Batches between two runs of `after_window`."""
    look_ahead: int
    """How far on in the order lie rows that the same thread will soon want."""
    round_rows: int
    block_rows: int
    member_rows: int
    """Rows of buffer for each thread, or 0 if they all fill one pool."""
    row_quantum: int
    n_shards: int

    work: int
    dispatch: int
    """`work` itself, or a kernel that shares it among the team."""
    mailboxes: Annotated[Any, Mailbox]
    n_members: int

    tallies: Doubles
    """Each shard's sum of losses, and then each granule's sum of squared weights."""
    n_tallies: int

    pause_at: int
    position: int
    round_stop: int
    batch_start: int
    batch_stop: int
    window_stop: int
    serial: int
    """Counts the batches of all passes. Unlike `step`, it never goes back."""
    window_start: int
    """The serial number of the window's first batch."""
    live_shards: int
    merges_pairs: int
    """Whether shards 0 and 1, 2 and 3 ... each fall to one thread of several."""
    step: int
    rate: float
    shrink: float
    inverse_total: float
    loss_factor: float
    """Turns a sum over the batch into its share of the epoch's mean, times rows."""
    rows_counted: int
    loss: float
    penalty: float
    """These two are the fields of `Epoch`, once the pass has ended."""


@struct
class Block(Struct):
    """The rows that a stage works on, and its part of the parameters."""

    position: int
    """Of the first row, in the job's order."""
    row: int
    """Of the first row, in the buffers."""
    count: int
    shard: int
    is_first: int
    """Whether these rows begin their shard's gradient."""
    begins_share: int
    """Whether they are the first of their thread's."""
    part: int
    n_parts: int
    member: int
    """Whose share this is."""


@struct
class EpochLoop(Struct):
    """A stint, and the addresses of the kernels that it calls."""

    job: Annotated[Any, Job]
    drive: int
    shuffle: int
    shuffle_task: int
    n_epochs: int
    n_done: int
    losses: Doubles
    penalties: Doubles

    # The fields of `Plateau`.
    best_loss: float
    bad_epochs: int
    tol: float
    patience: float
    loss_divisor: float

    validation: Annotated[Any, Job]
    """The pass over held-out rows, or null. Its results and the copy of the parameters
    move on after each epoch."""
    outlet: Annotated[Any, Head]
    copy_state: int
    transfer: Annotated[Any, Transfer]
