"""Every use of Numba beyond its documented API, so that an upgrade breaks one file.

`pyproject.toml` bounds Numba to the releases that this has been tested with.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from numba.core import config
from numba.core.cgutils import alloca_once, get_or_insert_function, unpack_tuple
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

__all__ = [
    "MachineCode",
    "alloca_once",
    "compiling",
    "describe_target",
    "get_or_insert_function",
    "load_code",
    "machine_code",
    "unpack_tuple",
]

if sys.platform != "win32":
    # A child forked in the middle of a compile would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.__init__,
    )


@contextmanager
def compiling() -> Iterator[None]:
    """Take Numba's compiler for this thread, and have it ignore NUMBA_DISABLE_JIT.

    Projects set that variable to measure the coverage of their own functions. Kernels
    are made of pointers and vectors, so they cannot run as plain Python.
    """
    with global_compiler_lock:
        was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        # Numba makes so many objects that collecting them took a sixth of a compile.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            config.DISABLE_JIT = was_disabled
            if was_collecting:
                gc.enable()


def describe_target() -> tuple[str, str, str]:
    """Return the LLVM triple, processor name and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


class MachineCode(NamedTuple):
    """A compiled C function, in a form that can be pickled."""

    symbol: str
    library: Any


def machine_code(cfunc: Any) -> MachineCode:
    return MachineCode(cfunc.native_name, cfunc._library.serialize_using_object_code())


def load_code(code: MachineCode) -> int:
    """Link a function into this process, and return its address."""
    library = cpu_target.target_context.codegen().unserialize_library(code.library)
    return library.get_pointer_to_function(code.symbol)
