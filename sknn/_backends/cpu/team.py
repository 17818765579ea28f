"""The helper threads of one call."""

import ctypes
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from weakref import WeakSet

from sknn._backends.cpu.cores import available_threads
from sknn._backends.cpu.kernels import handoff
from sknn._backends.cpu.records import MAILBOX_SPACING, Job, Mailbox

if sys.platform == "win32":
    _give_way = ctypes.windll.kernel32.SwitchToThread
else:
    _give_way = ctypes.CDLL(None).sched_yield
GIVE_WAY = ctypes.cast(_give_way, ctypes.c_void_p).value or 0

# Finding the cores and starting threads takes some 0.5 ms, so shorter calls run alone.
START_UP_CYCLES = 5e6

_working: WeakSet["Team"] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_working.clear)


class Team:
    """Threads that are started when the work is seen to pay for them."""

    def __init__(self) -> None:
        self._cycles = 0.0
        self._pool: ThreadPoolExecutor | None = None
        self._helpers: dict[int, Future] = {}

    def limit(self, wanted: int, cycles: float) -> int:
        """Return how many of `wanted` threads may take on `cycles` more of work."""
        self._cycles += cycles
        if wanted == 1 or self._cycles < START_UP_CYCLES:
            return 1
        if self._pool is None:
            self._start()
        # Calls that run side by side in Python threads divide the cores.
        return min(wanted, self._cores // len(_working)) or 1

    def rally(self, job: Job, size: int) -> None:
        """Put `size` threads on the job, this one included."""
        job.n_members, job.dispatch = size, job.work
        if size > 1:
            assert self._pool is not None
            job.dispatch = handoff.share_out.address()
            job.mailboxes = ctypes.addressof(self._mailboxes)
            for member in range(1, size):
                if member not in self._helpers or self._helpers[member].done():
                    self._helpers[member] = self._pool.submit(self._serve, member)

    def _start(self) -> None:
        self._cores = available_threads()
        self._mailboxes = (Mailbox * (self._cores * MAILBOX_SPACING))()
        for mailbox in self._mailboxes[::MAILBOX_SPACING]:
            mailbox.give_way = GIVE_WAY
        self._pool = ThreadPoolExecutor(self._cores, "sknn")
        _working.add(self)

    def _serve(self, member: int) -> None:
        handoff.serve.function()(
            ctypes.byref(self._mailboxes[member * MAILBOX_SPACING])
        )

    def dismiss(self, job: Job) -> None:
        """Leave the job to this thread, and return once every helper has ended."""
        self._cycles, job.n_members, job.dispatch = 0.0, 1, job.work
        if self._pool is not None:
            _working.discard(self)
            for mailbox in self._mailboxes[::MAILBOX_SPACING]:
                mailbox.state = handoff.DISMISSED
            pool, self._pool, self._helpers = self._pool, None, {}
            pool.shutdown()
