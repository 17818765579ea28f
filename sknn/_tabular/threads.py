"""Independent tasks on several threads, with results that do not depend on them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from sknn._host.cores import available_threads, serial_blas
from sknn._tabular.ensemble.interface import Workers

POLL_SECONDS = 0.05


def count_threads(ceiling: int | None) -> int:
    return min(available_threads(), ceiling) if ceiling else available_threads()


def make_workers(n_threads: int, stop: threading.Event | None = None) -> Workers:
    stop = stop or threading.Event()
    return Workers(partial(_side_by_side, n_threads, stop), stop)


def _side_by_side(
    n_threads: int, stop: threading.Event, task: Callable[[Any], Any], items: Sequence
) -> list:
    def run(item: Any) -> Any:
        # Some BLAS libraries keep a limit for each thread.
        with serial_blas:
            return task(item)

    if min(n_threads, len(items)) <= 1:
        return [run(item) for item in items]
    pool = ThreadPoolExecutor(n_threads, "sknn")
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
        stop.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
