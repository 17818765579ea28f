"""A pytest plugin that makes sknn take AVX-512's shapes, which LLVM then splits up."""

from numba.core.codegen import JITCPUCodegen

_describe = JITCPUCodegen.magic_tuple


def _with_avx512(codegen):
    triple, name, features = _describe(codegen)
    return triple, name, f"{features},+avx512f"


JITCPUCodegen.magic_tuple = _with_avx512
