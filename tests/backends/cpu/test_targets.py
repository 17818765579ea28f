"""The builds for other processors, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

from sknn._compiler.simd import target

pytestmark = pytest.mark.skipif(not target.IS_X86, reason="the builds are for x86")
TESTS = Path(__file__).parents[1]
AVX2 = "+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma"
BUILDS = {
    "sse2": ("generic", "", 16),
    "avx2": ("haswell", AVX2, 32),
    "avx512": ("skylake-avx512", f"{AVX2},+avx512f,+avx512vl,+avx512dq,+avx512bw", 64),
}

COMPILE = """
import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen

if {neon}:
    # Numba has no cross-compiler, so take its IR before it makes x86 code of that.
    JITCPUCodegen.magic_tuple = lambda self: ("aarch64-linux-gnu", "generic", "+neon")
    JITCodeLibrary._finalize_specific = lambda self: None
    JITCodeLibrary.get_pointer_to_function = lambda self, name: 1
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
from sknn._backends.cpu.kernels import activation, dense, handoff, loss, update

for kernel, *variant in [
    (dense.backward, "float32", "relu", "plain"),
    (activation.activate, "float64", "softplus", True),
    (update.update, "float32", "adam"),
    (loss.softmax, "float32"),
    (handoff.serve,),
]:
    library = kernel.compile(*variant)._library
    if {neon}:
        module = llvm.parse_assembly(library.get_llvm_str())
        machine = llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine()
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        print(machine.emit_assembly(module))
    else:
        print(library.get_asm_str())
"""


def python(build, *arguments):
    name, features, _ = BUILDS[build]
    environment = os.environ | {
        "NUMBA_CPU_NAME": name,
        "NUMBA_CPU_FEATURES": features,
        "PYTHONPATH": str(TESTS / "cpu"),
    }
    run = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    return run.stdout


@pytest.mark.parametrize("build", BUILDS)
def test_kernels_give_right_results(build):
    _, features, vector_bytes = BUILDS[build]
    if vector_bytes == target.VECTOR_BYTES:
        pytest.skip("the other tests run this build")
    host, plugins = get_host_cpu_features(), []
    if not all(host[feature[1:]] for feature in features.split(",") if feature):
        build, plugins = "avx2", ["-p", "wide_vectors"]
        if not host["avx2"]:
            pytest.skip("this processor lacks the instructions")
    files = (
        TESTS / "cpu" / "test_bounds.py",
        TESTS.parent / "formulas" / "test_formulas.py",
    )
    chosen = (
        "remainder or deep or skipping or streamed or softmax or error_bound or ends"
    )
    assert " passed" in python(
        build, "-m", "pytest", "-q", *plugins, "-k", chosen, *files
    )


def test_avx512_build_compiles_to_full_width():
    assembly = python("avx512", "-c", COMPILE.format(neon=False))
    assert any("vfmadd" in line and "zmm" in line for line in assembly.splitlines())


def test_neon_build_compiles_to_vector_instructions():
    assembly = python("sse2", "-c", COMPILE.format(neon=True))
    for instruction, lanes in [("fmla", ".4s"), ("fmla", ".2d"), ("fsqrt", ".4s")]:
        assert any(
            instruction in line and lanes in line for line in assembly.splitlines()
        )
