"""The `--device` option, which points the backends' shared suite at a backend."""

import os

import pytest

from sknn._backends import DEVICES, get_backend


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=DEVICES,
        default="cpu",
        help="The backend under test. With NUMBA_ENABLE_CUDASIM=1, cuda needs no GPU.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "large: too slow for the CUDA simulator")


def pytest_runtest_setup(item):
    simulated = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    if simulated and item.get_closest_marker("large"):
        pytest.skip("too slow for the CUDA simulator")


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("device")


@pytest.fixture(scope="session")
def backend(device):
    return get_backend(device)
