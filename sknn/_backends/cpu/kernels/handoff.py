"""How the leading thread hands shares of a phase to its helpers.

The leader takes back any share that has not been picked up by the time it has done
its own. So it never waits for a helper that is absent, late or without a core.
"""

import ctypes

import numpy as np

from sknn._backends.cpu.records import MAILBOX_SPACING, Job, Mailbox
from sknn._compiler.jit import inline, kernel
from sknn._compiler.simd.atomics import acquire, exchange, pause, release
from sknn._compiler.simd.pointers import address_of, call, pointer_to, prefetch
from sknn._compiler.simd.target import CACHE_LINE

IDLE, POSTED, TAKEN, DISMISSED = range(4)
PROGRESS_START, JOB_BYTES = vars(Job)["pause_at"].offset, ctypes.sizeof(Job)
# About 10 µs. Waiting longer means that the other thread may need this core.
SPINS = 400
# About a millisecond, which outlasts the Python between two epochs.
PATIENCE = SPINS + 2000


@inline
def _wait(mailbox: Mailbox, waited: int) -> None:
    if waited < SPINS:
        pause()
    else:
        call(mailbox.give_way)


@kernel
def share_out(job: Job, phase: int, leader: int, n_members: int) -> None:
    """Have the whole team do a phase, and return when all of it is done."""
    for member in range(1, n_members):
        mailbox = job.mailboxes[member * MAILBOX_SPACING]
        mailbox.work, mailbox.job, mailbox.phase = job.work, address_of(job), phase
        mailbox.member, mailbox.n_members = member, n_members
        release(mailbox, POSTED)
    call(job.work, job, phase, leader, n_members)
    for member in range(1, n_members):
        mailbox = job.mailboxes[member * MAILBOX_SPACING]
        if acquire(mailbox) == POSTED and exchange(mailbox, POSTED, IDLE):
            call(job.work, job, phase, member, n_members)
    for member in range(1, n_members):
        mailbox = job.mailboxes[member * MAILBOX_SPACING]
        waited = 0
        while acquire(mailbox) == TAKEN:
            _wait(mailbox, waited)
            waited += 1


@kernel
def serve(mailbox: Mailbox) -> None:
    """Do the work that is posted, until dismissed or left idle for long."""
    waited = 0
    while waited < PATIENCE:
        state = acquire(mailbox)
        if state == DISMISSED:
            return
        if state == POSTED:
            # The job has changed too. Its lines can travel while the share is claimed.
            for offset in range(PROGRESS_START, JOB_BYTES + CACHE_LINE, CACHE_LINE):
                prefetch(pointer_to(np.uint8, mailbox.job + offset))
        if state == POSTED and exchange(mailbox, POSTED, TAKEN):
            call(
                mailbox.work,
                mailbox.job,
                mailbox.phase,
                mailbox.member,
                mailbox.n_members,
            )
            release(mailbox, IDLE)
            waited = 0
        _wait(mailbox, waited)
        waited += 1
