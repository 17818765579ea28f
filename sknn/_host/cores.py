"""How many cores a call may use, and keeping BLAS's own threads off them."""

import os
import sys
import threading
from contextlib import ExitStack
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


def _pool_limits() -> list[int]:
    return [pool.num_threads for pool in _thread_pools().lib_controllers]


class _SerialBlas:
    """Holds BLAS to one thread, so that its sums have one order and no thread spins.

    The limit is the whole process's, so the last of overlapping users lifts it.
    """

    def __init__(self) -> None:
        self._limit, self._n_users = ExitStack(), 0
        self._lock = threading.RLock()
        self.callers_limits: list[int] = []
        """While it is held, the pools' limits as they were."""

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self.callers_limits = _pool_limits()
                limit = _thread_pools().limit(limits=1, user_api="blas")
                self._limit.enter_context(limit)
            self._n_users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limit.close()
                self.callers_limits = []

    def renew_lock(self) -> None:
        self._lock = threading.RLock()


serial_blas = _SerialBlas()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=serial_blas.renew_lock)


def available_threads() -> int:
    """Count the cores that affinity, quotas, threadpoolctl and joblib leave us."""
    limits = serial_blas.callers_limits or _pool_limits()
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [*limits, int(setting) if setting.isdecimal() else 0]
    return min([joblib.cpu_count(only_physical_cores=True), *filter(None, limits)])
