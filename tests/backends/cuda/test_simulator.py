"""Run the CUDA backend's tests in Numba's simulator, which needs its own process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("numba_cuda")

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "module",
    [
        "test_backends.py",
        "cuda/test_launches.py",
        "cuda/test_races.py",
        "cuda/test_cuda_estimators.py",
    ],
)
def test_in_the_simulator(module):
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--device=cuda", TESTS / module],
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    # pytest also fails if it finds nothing to run.
    assert run.returncode == 0, run.stdout + run.stderr
