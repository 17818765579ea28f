"""Finding by trial how many threads are fastest, which changes no result.

No model can tell beforehand. A hand-off between two cores takes from 40 to 260 ns,
depending on where they lie, and other programs may be using them.
"""

from collections.abc import Hashable
from functools import lru_cache
from threading import get_ident

TRIAL_CYCLES = 1e6
# No core gets through the cycles that `layout` estimates faster than this.
FASTEST_CYCLE = 1 / 6e9
# For this many seconds a new team is still drawing its data into the right caches.
TEAM_WARM_UP, SOLO_WARM_UP = 0.005, 0.0002
FIRST_RETRY, LONGEST_RETRY = 0.04, 0.4


class Pace:
    def __init__(self) -> None:
        self._records: dict[int, tuple[float, float]] = {}
        """Recent seconds and cycles of work, by the size of the team."""
        self._alone = FASTEST_CYCLE
        """A hopeful guess at one thread's seconds a cycle."""
        self._spent, self._retry_at = 0.0, FIRST_RETRY
        self._size, self._warm_at, self._most = 0, 0.0, 1

    def is_best_alone(self) -> bool:
        """Say whether the last choice would now be one thread, and no mere trial."""
        return self._most > 1 and self.choose(self._most) == (1, False)

    def choose(self, most: int) -> tuple[int, bool]:
        """Return a number of threads, and whether it is only on trial."""
        best, lowest, self._most = most, float("inf"), most
        for size in (most >> halvings for halvings in range(most.bit_length())):
            seconds, cycles = self._records.get(size, (0, 0))
            if cycles < TRIAL_CYCLES:
                if self._alone / size < lowest:
                    return size, True
            elif seconds / cycles < lowest:
                best, lowest = size, seconds / cycles
        if self._spent > self._retry_at:
            self._records = {best: self._records[best]}
            self._retry_at = self._spent + min(3 * self._spent, LONGEST_RETRY)
        return best, False

    def record(self, size: int, seconds: float, cycles: float) -> None:
        warm_up = TEAM_WARM_UP if size > 1 else SOLO_WARM_UP
        began, self._spent = self._spent, self._spent + seconds
        if size != self._size:
            self._size, self._warm_at = size, began + warm_up
        # The first call also pays for fresh memory. A long one outlasts its warm-up.
        if began == 0 or (began < self._warm_at and seconds < 2 * TEAM_WARM_UP):
            return
        old_seconds, old_cycles = self._records.get(size, (0, 0))
        memory = 0.75 if old_cycles > 4 * TRIAL_CYCLES else 1
        seconds, cycles = seconds + memory * old_seconds, cycles + memory * old_cycles
        self._records[size] = seconds, cycles
        if size == 1:
            self._alone = 0.8 * seconds / cycles


def pace_of(work: Hashable) -> Pace:
    """Return what this thread has found out about some work, in earlier calls too.

    A short fit ends before its trials do, but a search makes many such fits.
    """
    return _remembered(work, get_ident())


@lru_cache(maxsize=64)
def _remembered(work: Hashable, thread: int) -> Pace:
    return Pace()
