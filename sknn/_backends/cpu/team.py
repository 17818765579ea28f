"""The helper threads of one call."""

import ctypes
import os
import sys
from contextlib import suppress
from threading import Thread
from weakref import WeakSet

from sknn._backends.cpu.kernels import handoff
from sknn._backends.cpu.records import MAILBOX_SPACING, Job, Mailbox
from sknn._host.cores import available_threads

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
        self._cycles, self._cores = 0.0, 0
        self._helpers: dict[int, Thread] = {}

    def limit(self, wanted: int, cycles: float) -> int:
        """Return how many of `wanted` threads may take on `cycles` more of work."""
        self._cycles += cycles
        if wanted == 1 or self._cycles < START_UP_CYCLES:
            return 1
        if not self._cores:
            self._start()
        # Calls that run side by side in Python threads divide the cores.
        return min(wanted, self._cores // (len(_working) or 1)) or 1

    def rally(self, job: Job, size: int) -> None:
        """Put `size` threads on the job, this one included."""
        job.n_members, job.dispatch = size, job.work
        if size > 1:
            job.dispatch = handoff.share_out.address()
            job.mailboxes = ctypes.addressof(self._mailboxes[0])
            for member in range(1, size):
                if member not in self._helpers or not self._helpers[member].is_alive():
                    self._hire(member)

    def _start(self) -> None:
        cores = available_threads()
        self._mailboxes = (Mailbox * (cores * MAILBOX_SPACING))()[::MAILBOX_SPACING]
        for mailbox in self._mailboxes:
            mailbox.give_way = GIVE_WAY
        self._cores = cores
        _working.add(self)

    def _hire(self, member: int) -> None:
        serve, mailbox = handoff.serve.function(), ctypes.byref(self._mailboxes[member])
        helper = self._helpers[member] = Thread(None, serve, "sknn", [mailbox])
        with suppress(RuntimeError):  # the leader does the share of a refused thread
            helper.start()

    def dismiss(self, job: Job) -> None:
        """Leave the job to this thread, and return once every helper has ended."""
        self._cycles, job.n_members, job.dispatch = 0.0, 1, job.work
        if self._cores:
            _working.discard(self)
            for mailbox in self._mailboxes:
                mailbox.state = handoff.DISMISSED
            helpers, self._helpers, self._cores = self._helpers, {}, 0
            for helper in filter(Thread.is_alive, helpers.values()):
                helper.join()
