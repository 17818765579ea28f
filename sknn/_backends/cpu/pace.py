"""Finding by trial how many threads are fastest, which changes no result.

No model can tell beforehand. A hand-off between two cores takes from 40 to 260 ns,
depending on where they lie, and other programs may be using them.
"""

TRIAL_CYCLES = 1.5e6
# No core gets through the cycles that `layout` estimates faster than this.
FASTEST_CYCLE = 1 / 6e9
FIRST_RETRY, LONGEST_RETRY = 0.008, 0.25


class Pace:
    def __init__(self) -> None:
        self._records: dict[int, tuple[float, float]] = {}
        """Recent seconds and cycles of work, by the size of the team."""
        self._alone = FASTEST_CYCLE
        """A hopeful guess at one thread's seconds a cycle."""
        self._spent, self._retry_at = 0.0, FIRST_RETRY

    def choose(self, most: int) -> tuple[int, bool]:
        """Return a number of threads, and whether it is only on trial."""
        best, lowest = most, float("inf")
        for size in (most >> halvings for halvings in range(most.bit_length())):
            seconds, cycles = self._records.get(size, (0, 0))
            if cycles < TRIAL_CYCLES:
                if self._alone / size < lowest:
                    return size, True
            elif seconds / cycles < lowest:
                best, lowest = size, seconds / cycles
        if self._spent > self._retry_at:
            self._records = {best: self._records[best]}
            self._retry_at = self._spent + min(2 * self._spent, LONGEST_RETRY)
        return best, False

    def record(self, size: int, seconds: float, cycles: float) -> None:
        self._spent += seconds
        old_seconds, old_cycles = self._records.get(size, (0, 0))
        memory = 0.75 if old_cycles > 4 * TRIAL_CYCLES else 1
        seconds, cycles = seconds + memory * old_seconds, cycles + memory * old_cycles
        self._records[size] = seconds, cycles
        if size == 1:
            self._alone = 0.8 * seconds / cycles
