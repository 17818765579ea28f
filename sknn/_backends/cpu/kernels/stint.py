"""The compiled loop over epochs."""

from sknn._backends.cpu.records import EpochLoop, Job
from sknn._compiler.jit import inline, kernel
from sknn._compiler.simd.pointers import address_of, call
from sknn._formulas import stopping

_track_loss = inline(stopping.track_loss)


@inline
def _run_whole(loop: EpochLoop, job: Job) -> None:
    job.position, job.pause_at = 0, job.n_rows
    call(loop.drive, job)


@kernel
def run_epochs(loop: EpochLoop) -> None:
    """Shuffle, train and take note, until `n_epochs` are done or patience runs out."""
    job, loop.n_done = loop.job[0], 0
    while (loop.n_done < loop.n_epochs) & (loop.bad_epochs <= loop.patience):
        if loop.shuffle:
            call(loop.shuffle, loop.shuffle_task)
        _run_whole(loop, job)
        loop.losses[loop.n_done], loop.penalties[loop.n_done] = job.loss, job.penalty
        loop.best_loss, loop.bad_epochs = _track_loss(
            job.loss / loop.loss_divisor + job.penalty,
            loop.best_loss,
            loop.bad_epochs,
            loop.tol,
        )
        if address_of(loop.validation):
            _run_whole(loop, loop.validation[0])
            outlet, transfer = loop.outlet[0], loop.transfer[0]
            outlet.results = (
                outlet.results + loop.validation[0].n_rows * outlet.n_outputs
            )
            call(loop.copy_state, transfer)
            transfer.parameters = transfer.parameters + transfer.n_parameters
        loop.n_done += 1
