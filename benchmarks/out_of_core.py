"""Fit and predict from a read-only file larger than the process may allocate (Linux).

RLIMIT_DATA caps a process's private memory, but not the files that it maps read-only.
"""

import argparse
import resource
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from sklearn.metrics import r2_score

from benchmarks import report
from benchmarks.worker import available_cores, run_pinned
from sknn import MLPRegressorXW

GIB = 2**30
COLUMNS, CHUNK_ROWS = 128, 2**16
OPTIONS = {"Defaults": {}, "`shuffle=False`": {"shuffle": False}}


def write_data(folder, n_rows):
    random = np.random.default_rng(0)
    X = open_memmap(folder / "X.npy", "w+", np.float32, (n_rows, COLUMNS))
    y = open_memmap(folder / "y.npy", "w+", np.float32, (n_rows,))
    for start in range(0, n_rows, CHUNK_ROWS):
        rows = X[start : start + CHUNK_ROWS]
        random.standard_normal(dtype=np.float32, out=rows)
        y[start : start + CHUNK_ROWS] = np.sin(rows[:, 0]) + rows[:, 1] * rows[:, 2]
        rows *= 100  # raw units, so that the fit has to standardize them
    X.flush()
    y.flush()


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), report.duration(time.perf_counter() - start)


def measure(options, folder, limit):
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    X, y = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in "Xy")
    with suppress(MemoryError):
        np.empty_like(X)
        raise RuntimeError("This shows nothing: a copy of X fits within the limit.")
    model = MLPRegressorXW(max_iter=1, random_state=0, **options)
    model.fit(X[:1000], y[:1000]).predict(X[:1000])  # compiles
    _, fit = timed(model.fit, X, y)
    predictions, predict = timed(model.predict, X)
    score = f"{r2_score(y, predictions):.3f}"
    return {"Fit, one epoch": fit, "Predict every row": predict, "R²": score}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file-gib", type=float, default=4)
    parser.add_argument("--limit-gib", type=float, default=1)
    parser.add_argument("--write", action="store_true", help="regenerate docs/results")
    arguments, cores = parser.parse_args(), available_cores()
    n_rows = int(arguments.file_gib * GIB) // (4 * COLUMNS)
    limit, rows = int(arguments.limit_gib * GIB), []
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), n_rows)
        for name, options in OPTIONS.items():
            task = partial(measure, options, Path(folder), limit)
            cells = run_pinned(name, {name: task}, cores).get(name)
            if cells is None:
                raise SystemExit(f"{name} failed; nothing was written.")
            rows.append({"Options": name, **cells})
    footer = (
        f"X is a file of {arguments.file_gib:g} GiB ({n_rows:,} rows of {COLUMNS} "
        f"float32), and the process may allocate {arguments.limit_gib:g} GiB "
        "(`RLIMIT_DATA`). The system may cache the file, so the times leave out the "
        f"disk. {report.conditions('out_of_core', cores, [])}"
    )
    report.publish({"out_of_core": report.table(rows)}, footer, arguments.write)


if __name__ == "__main__":
    # A worker finds `measure` by its module's name, which must not be __main__.
    from benchmarks import out_of_core

    out_of_core.main()
