"""CUDA is touched only when asked for, and whatever it lacks is named."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sknn import MLPRegressorXW

X, y = np.eye(3), np.arange(3.0)
FIT = """
import sys
from sknn import MLPRegressorXW
def fit(device):
    return MLPRegressorXW(max_iter=1, device=device).fit([[0.0], [1.0]], [0.0, 1.0])
"""


def run(script, **environment):
    return subprocess.run(
        [sys.executable, "-W", "ignore", "-c", FIT + script],
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "0"} | environment,
        capture_output=True,
        text=True,
    )


def test_the_cpu_never_touches_cuda():
    loaded = run("fit('cpu').predict([[2.0]]); print(*sys.modules)").stdout.split()
    assert "sknn._backends.cpu" in loaded
    packages = ("numba.cuda", "numba_cuda", "cuda.", "sknn._backends.cuda")
    assert not [name for name in loaded if name.startswith(packages)]


def test_a_missing_extra():
    error = run("sys.modules['numba_cuda'] = None; fit('cuda')").stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    assert "sknn[cuda12]" in error


def test_a_missing_gpu():
    pytest.importorskip("numba_cuda")
    error = run("fit('cuda')", CUDA_VISIBLE_DEVICES="").stderr.splitlines()[-1]
    assert error.startswith('RuntimeError: device="cuda" found no usable NVIDIA GPU')


@pytest.fixture
def cuda(monkeypatch):
    """Numba's `cuda` module, posing as a working GPU until memory is asked for."""
    pytest.importorskip("numba_cuda")
    from cuda.bindings.driver import CUresult
    from numba import cuda

    from sknn._backends.cuda import device, workspace

    def refuse(*_):
        raise device.CudaAPIError(CUresult.CUDA_ERROR_OUT_OF_MEMORY, "cuMemAlloc")

    monkeypatch.setattr(cuda, "current_context", lambda: None)
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(cuda, "device_array", refuse)
    monkeypatch.setattr(device, "has_grid_barrier", lambda: False)
    monkeypatch.setattr(workspace, "run_kernel", lambda *_: None)
    return cuda


@pytest.mark.parametrize("method", ["fit", "partial_fit", "predict"])
def test_exhausted_memory_leaves_the_model_as_it_was(cuda, method):
    model = MLPRegressorXW(max_iter=1).fit(X, y)
    expected = model.predict(X)
    call = getattr(model.set_params(device="cuda"), method)
    with pytest.raises(MemoryError, match=r"GPU has no room .* set_params"):
        call(X) if method == "predict" else call(X, -y)
    np.testing.assert_array_equal(model.set_params(device="cpu").predict(X), expected)


def test_a_gpu_too_full_to_open(cuda, monkeypatch):
    monkeypatch.setattr(cuda, "current_context", cuda.device_array)
    with pytest.raises(RuntimeError, match=r"memory to spare.*Cause: .*cuMemAlloc"):
        MLPRegressorXW(device="cuda").fit(X, y)


def test_a_missing_compiler(cuda, monkeypatch):
    monkeypatch.setattr(cuda, "is_available", lambda: False)
    with pytest.raises(ImportError, match=r"NVVM.*sknn\[cuda12\]"):
        MLPRegressorXW(device="cuda").fit(X, y)


def test_a_missing_nvrtc(cuda, monkeypatch):
    def fail():
        raise RuntimeError('Failure finding "libnvrtc.so"')

    monkeypatch.setattr(cuda.runtime, "get_version", fail)
    with pytest.raises(ImportError, match=r"NVRTC.*sknn\[cuda12\]"):
        MLPRegressorXW(device="cuda").fit(X, y)
