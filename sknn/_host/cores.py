"""How many cores a call may use, and keeping BLAS's own threads off them."""

import os
import sys
import threading
from collections import defaultdict
from functools import cache
from typing import Any

import joblib
from threadpoolctl import LibController, ThreadpoolController

_thread_pools = cache(ThreadpoolController)


def _pool_limits() -> list[int]:
    return [pool.num_threads for pool in _thread_pools().lib_controllers]


def _set_limits(limits: dict[LibController, int]) -> None:
    # Once a thread has set OpenBLAS's limit, threadpoolctl ignores all other threads
    # until that one leaves a `with` block. This block, on no pools, serves for that.
    with _thread_pools().select(filepath=[]).limit():
        for pool, n_threads in limits.items():
            pool.set_num_threads(n_threads)


class _SerialBlas:
    """Holds BLAS to one thread, so that its sums have one order and no thread spins.

    A pool of POSIX threads, as in NumPy's and SciPy's wheels, has one limit for the
    whole process, so the last of overlapping users lifts it. Others, such as MKL, may
    have one for each thread, so only the user that lowered one can lift it.
    """

    def __init__(self) -> None:
        self._lock, self._n_users = threading.RLock(), 0
        self._shared_limits: dict[LibController, int] = {}
        self._own_limits: dict[int, list[dict[LibController, int]]] = defaultdict(list)
        self.callers_limits: list[int] = []
        """While it is held, the pools' limits as they were."""

    def __enter__(self) -> None:
        with self._lock:
            self.callers_limits = self.callers_limits or _pool_limits()
            pools = _thread_pools().select(user_api="blas").lib_controllers
            lowered = [pool for pool in pools if (pool.num_threads or 1) > 1]
            own: dict[LibController, int] = {}
            for pool in lowered:
                is_shared = getattr(pool, "threading_layer", None) == "pthreads"
                (self._shared_limits if is_shared else own)[pool] = pool.num_threads
            self._own_limits[threading.get_ident()].append(own)
            self._n_users += 1
            _set_limits(dict.fromkeys(lowered, 1))

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._n_users -= 1
            limits = self._own_limits[threading.get_ident()].pop()
            if not self._n_users:
                limits |= self._shared_limits
                self._own_limits.clear()
                self._shared_limits, self.callers_limits = {}, []
            # A limit that someone else has changed in the meantime is theirs.
            _set_limits({p: n for p, n in limits.items() if p.num_threads == 1})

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
