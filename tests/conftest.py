"""The `--device` option, which points the backends' shared suite at a backend."""

import os
import sys

import pytest

from sknn._backends import DEVICES, get_backend

pytest.register_assert_rewrite("backend_problems")

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
# These need Numba's real CUDA target, or start the simulator themselves.
OUTSIDE_SIMULATOR = ["compiling", "cuda_errors", "simulator"]
collect_ignore = [
    f"backends/cuda/test_{name}.py" for name in OUTSIDE_SIMULATOR if SIMULATED
]


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=DEVICES,
        default="cpu",
        help="The backend under test. With NUMBA_ENABLE_CUDASIM=1, cuda needs no GPU.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "large: too slow for the CUDA simulator")
    config.addinivalue_line("markers", "cuda: launches kernels, so needs --device cuda")
    config.addinivalue_line("markers", "simulator: looks inside the CUDA simulator")


def pytest_collection_modifyitems(config, items):
    """Leave out what belongs to another device. `cuda/test_simulator.py` runs it."""
    unwanted = {"large" if SIMULATED else "simulator"}
    if config.getoption("device") != "cuda":
        unwanted.add("cuda")
    left_out = {item for item in items if any(map(item.get_closest_marker, unwanted))}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("device")


@pytest.fixture
def backend(device, monkeypatch):
    backend = get_backend(device)
    if device == "cuda" and SIMULATED:
        # Each simulated thread is a Python thread, so blocks of 4 stand in for blocks
        # of 256. Their tiles are so small that small networks cross every edge.
        program = backend.program
        monkeypatch.setattr(program, "NARROW", program.Tiling(2, 2, 4))
        monkeypatch.setattr(program, "ENOUGH_WIDE_TILES", sys.maxsize)
        # The simulator polls at each barrier, and keeps the GIL for this long.
        sys.setswitchinterval(1e-4)
    return backend


@pytest.fixture
def start(backend):
    """Make trainers that hold a problem's state and data, and release them after."""
    trainers = []

    def start(problem):
        trainers.append(trainer := backend.Trainer(problem.plan))
        trainer.bind(problem.data)
        trainer.load(problem.state)
        return trainer

    yield start
    for trainer in trainers:
        trainer.release()
