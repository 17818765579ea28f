"""Run measurements in a process of their own, pinned to some cores (Linux only).

Libraries size their thread pools at start and idle pools spin, so contenders that
shared a process would slow each other.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path

from tqdm import tqdm

from benchmarks.peers import SKNN

ROOT = Path(__file__).parent.parent
# Either would hold a peer's BLAS to kernels or block sizes for another processor.
BLAS_OVERRIDES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


def available_cores():
    return len(os.sched_getaffinity(0))


def run_pinned(label, tasks, cores, environment=None):
    """Call each function of a dict; return the results of those that did not raise."""
    if not tasks:
        return {}
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    inherited = {k: v for k, v in os.environ.items() if k not in BLAS_OVERRIDES}
    quiet = {"PYTHONWARNINGS": "ignore", "JAX_PLATFORMS": "cpu"}
    with tempfile.NamedTemporaryFile() as results:
        subprocess.run(
            [sys.executable, "-m", "benchmarks.worker", results.name],
            input=pickle.dumps((f"{label} on {cores} core(s)", tasks)),
            cwd=ROOT,
            env=inherited | quiet | (environment or {}),
            preexec_fn=lambda: os.sched_setaffinity(0, chosen),
            check=True,
        )
        return pickle.load(results)


def time_cases(contender, cases, cores, repeats, environment=None):
    """Return each case's Timing by name. A peer has the better of one and all cores."""
    tasks = {case.name: partial(case.time, contender, repeats) for case in cases}
    timings = run_pinned(contender, tasks, cores, environment)
    if contender != SKNN and cores > 1:
        tasks = {case.name: tasks[case.name] for case in cases if not case.needs_cores}
        for name, timing in run_pinned(contender, tasks, 1, environment).items():
            timings[name] = min(timing, timings.get(name, timing))
    return timings


def main():
    label, tasks = pickle.load(sys.stdin.buffer)
    results = {}
    for name, task in tqdm(tasks.items(), label, disable=None):
        try:
            results[name] = task()
        except Exception:  # one broken case should not cost the rest of a long run
            print(f"{label}: {name} failed\n{traceback.format_exc()}", file=sys.stderr)
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main()
