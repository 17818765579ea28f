"""Compile kernels to C functions, once, and hand out their addresses.

Kernels call each other by address. Linking them instead would have Numba optimise
every callee again inside each of its callers.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache as memoize
from types import FunctionType
from typing import Any

import numba

from sknn._compiler import cache
from sknn._compiler.numba_internals import compiling, load_code, machine_code
from sknn._compiler.simd.pointers import numba_type

_OPTIONS = {"error_model": "numpy", "boundscheck": False, "_nrt": False}


def inline(helper: Callable[..., Any]) -> Any:
    """Mark a helper that becomes part of each kernel that calls it."""
    with compiling():
        return numba.njit(inline="always")(helper)


@memoize
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(
            "sknn: compiling for this processor. This takes a few seconds, once.",
            file=sys.stderr,
        )


class Kernel:
    """A family of functions that return nothing, given by a function that builds one.

    The builder's arguments are a variant: strings and numbers that are fixed at compile
    time. The built function's annotations are its signature.
    """

    def __init__(self, build: Callable[..., Any]) -> None:
        self._build = build
        self._addresses: dict[tuple, int] = {}
        self.function = memoize(self._function)

    def address(self, real: str | None = None, *variant: Any) -> int:
        """Return the code for the dtype `real` and a variant, compiling if need be."""
        key = real, *variant
        if key not in self._addresses:
            with compiling():
                if key not in self._addresses:
                    self._addresses[key] = self._load(real, variant)
        return self._addresses[key]

    def _function(self, real: str | None = None, *variant: Any) -> Callable[..., None]:
        """Return a function of one struct's address, which releases the GIL."""
        return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.address(real, *variant))

    def compile(self, real: str | None = None, *variant: Any) -> Any:
        """Return Numba's `CFunc`, with no cache involved."""
        built = self._build(*variant)
        # Variants that shared a symbol would be taken for each other.
        function = FunctionType(
            built.__code__, built.__globals__, closure=built.__closure__
        )
        function.__qualname__ = self._name(real, variant)
        hints = [
            hint for name, hint in built.__annotations__.items() if name != "return"
        ]
        signature = numba.void(*(numba_type(hint, real) for hint in hints))
        with compiling():
            return numba.cfunc(signature, **_OPTIONS)(function)

    def _name(self, real: str | None, variant: tuple) -> str:
        return "_".join(map(str, (self._build.__name__, real or "any", *variant)))

    def _load(self, real: str | None, variant: tuple) -> int:
        name = self._name(real, variant)
        if code := cache.read(name):
            return load_code(code)
        _announce_compiling()
        compiled = self.compile(real, *variant)
        cache.write(name, machine_code(compiled))
        return compiled.address


def kernel(function: Callable[..., None]) -> Kernel:
    """Mark a kernel that has no variants."""

    def build() -> Callable[..., None]:
        return function

    build.__name__ = function.__name__
    return Kernel(build)
