"""Independent tasks on several threads, with results that do not depend on them."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from sknn._host.cores import available_threads

Result = TypeVar("Result")

POLL_SECONDS = 0.05


def count_threads(ceiling: int | None) -> int:
    return min(available_threads(), ceiling) if ceiling else available_threads()


def side_by_side(
    task: Callable[[Any], Result], items: Sequence, n_threads: int
) -> list[Result]:
    """Map `task` over `items`. An error or Ctrl-C also stops the tasks under way."""
    if min(n_threads, len(items)) == 1:
        return [task(item) for item in items]
    lock, busy, is_over = threading.Lock(), set(), False

    def run(item: Any) -> Result:
        try:
            with lock:
                if is_over:
                    raise KeyboardInterrupt
                busy.add(threading.get_ident())
            return task(item)
        finally:
            with lock:
                busy.discard(threading.get_ident())

    with ThreadPoolExecutor(n_threads, "sknn") as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            pending = set(futures)
            while pending:
                # On Windows, and in some shells, Ctrl-C does not end a wait.
                done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        except BaseException:
            # Signals reach the main thread only, and a fold can train for minutes.
            with lock:
                is_over = True
                for thread in busy:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                    )
            raise
    return [future.result() for future in futures]
