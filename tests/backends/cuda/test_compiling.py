"""Every kernel compiles and links for sm_90, with no driver, to the code we expect."""

import re
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("numba_cuda")

from cuda.bindings import nvjitlink
from numba.cuda import codegen, dispatcher
from numba.cuda.cudadrv.libs import get_cudalib

from sknn._backends.cuda import kernels, program

SM_90 = (9, 0)
DTYPES = ["float32", "float64"]
TILINGS = {"narrow": program.NARROW, "wide": program.WIDE}
# What any GPU that numba-cuda supports allows a block.
MAX_STATIC_SHARED_BYTES, MAX_REGISTERS = 48 * 1024, 64 * 1024


# The grid barrier comes ready assembled, so the PTX that is inspected only calls it.
pytestmark = pytest.mark.filterwarnings("ignore:Not adding .*cudadevrt")


@pytest.fixture(autouse=True)
def no_driver(monkeypatch):
    """Answer Numba's questions about the GPU, and stop before the code is loaded."""
    gpu = SimpleNamespace(compute_capability=SM_90)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: gpu)
    monkeypatch.setattr(codegen.CUDACodeLibrary, "_ensure_cc", lambda *_: SM_90)
    monkeypatch.setattr(dispatcher._Kernel, "bind", lambda _: None)


def assembler_report(compiled):
    """Link as Numba does, but ask the assembler what the kernel uses."""
    options = ["-arch=sm_90", "-lto", "-verbose", "-Xptxas=-v", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    code = compiled.library.get_ltoir()
    nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "kernel")
    if compiled.cooperative:
        runtime = get_cudalib("cudadevrt", static=True)
        nvjitlink.add_file(linker, nvjitlink.InputType.LIBRARY, runtime)
    nvjitlink.complete(linker)
    report = bytearray(nvjitlink.get_info_log_size(linker))
    nvjitlink.get_info_log(linker, report)
    nvjitlink.destroy(linker)
    return report.decode()


def check_code(kernel, dtype):
    """Check what holds for every kernel. Return it compiled, and its assembly."""
    (compiled,) = kernel.overloads.values()
    assert compiled.library.get_cubin().code.startswith(b"\x7fELF")
    ptx = compiled.library.get_lto_ptx()
    assert ".target sm_90" in ptx
    assert (".f64" in ptx) == (dtype == "float64")
    assert not re.search(r"\b(atom|red)\.", ptx), "sums must have a fixed order"
    assert ".local" not in ptx, "a thread's arrays must stay in registers"
    return compiled, ptx


@pytest.mark.parametrize(
    ("dtype", "tiling", "fused"),
    list(product(DTYPES, TILINGS, [True, False])),
)
def test_the_kernel_that_runs_programs(dtype, tiling, fused):
    tiling = TILINGS[tiling]
    # Go round the cache, which must not keep a kernel that was never loaded.
    kernel = kernels.run_kernel.__wrapped__(np.dtype(dtype), tiling, fused)
    compiled, ptx = check_code(kernel, dtype)
    assert compiled.cooperative == fused
    assert "ld.shared.v" in ptx, "products should read shared memory in vectors"
    assert "ld.global.nc" not in ptx, "this cache would miss other blocks' writes"

    report = assembler_report(compiled)
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}
    registers = max(map(int, re.findall(r"(\d+) registers", report)))
    assert registers * tiling.n_threads <= MAX_REGISTERS
    shared = max(map(int, re.findall(r"(\d+) bytes smem", report)))
    assert tiling.width**2 * np.dtype(dtype).itemsize <= shared
    assert shared <= MAX_STATIC_SHARED_BYTES


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_kernel_that_gathers_rows(dtype):
    check_code(kernels.gather_kernel.__wrapped__(np.dtype(dtype)), dtype)
