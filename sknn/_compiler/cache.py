"""Compiled kernels on disk: one self-checking file each, named for all that shaped it.

Numba's own cache misses edits to other files, fails without a writable folder or on
a truncated file, and loses entries when processes write at once.
"""

import hashlib
import marshal
import os
import pickle
import pkgutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

import llvmlite
import numba
import platformdirs

from sknn._compiler.simd.target import CPU_NAME, FEATURES, TRIPLE

_PACKAGE = Path(__file__).parents[1]
_KERNEL_PACKAGES = (
    "sknn._formulas",
    "sknn._compiler",
    "sknn._host",
    "sknn._backends.cpu",
)
_CHECKSUM_BYTES = 32
# Later versions of the format vary with the reference counts of what they encode.
_REPEATABLE_MARSHAL = 2


def _find_modules(folder: Path, package: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and the finder of each module in a package, and import none."""
    for finder, name, is_package in pkgutil.iter_modules([str(folder)]):
        yield f"{package}.{name}", finder
        if is_package:
            yield from _find_modules(folder / name, f"{package}.{name}")


def _without_slices(value: Any) -> Any:
    """From Python 3.14 code holds slices, which that version of the format cannot."""
    if isinstance(value, CodeType):
        return value.replace(co_consts=_without_slices(value.co_consts))
    if isinstance(value, tuple):
        return tuple(map(_without_slices, value))
    return repr(value) if isinstance(value, slice) else value


def _content(name: str, finder: Any) -> bytes | None:
    """Return a module's source, or else its bytecode, or else None."""
    loader = finder.find_spec(name).loader
    if (source := loader.get_source(name)) is not None:
        return source.encode()
    code = loader.get_code(name)
    return code and marshal.dumps(_without_slices(code), _REPEATABLE_MARSHAL)


def _build_digest() -> str | None:
    """Name all that shapes the kernels. If it cannot be read, nothing is cached."""
    # The import system is asked, since a zip or a frozen program has no .py files.
    contents = [
        _content(name, finder)
        for name, finder in sorted(_find_modules(_PACKAGE, "sknn"))
        if name.startswith(_KERNEL_PACKAGES)
    ]
    if not contents or None in contents:
        return None
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    target = TRIPLE, CPU_NAME, FEATURES, str(numba.config.OPT)
    described = marshal.dumps((versions, target, contents), _REPEATABLE_MARSHAL)
    return hashlib.sha256(described).hexdigest()[:24]


# Taken at import, so that it describes the code in memory even after an upgrade.
_BUILD = _build_digest()


def _root() -> Path:
    return Path(os.environ.get("SKNN_CACHE_DIR") or platformdirs.user_cache_dir("sknn"))


def read(name: str) -> Any:
    """Return what was written under `name`, or None if it is missing or damaged."""
    if _BUILD is None:
        return None
    try:
        content = (_root() / _BUILD / name).read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return (
        pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None
    )


def write(name: str, entry: Any) -> None:
    """Store an entry if the folder allows it. Readers see all of it or none."""
    if _BUILD is None:
        return
    path, payload = _root() / _BUILD / name, pickle.dumps(entry)
    draft = path.with_name(uuid.uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        draft.replace(path)
    except OSError:
        # The disk may be full, and Windows replaces no file that is being read.
        with suppress(OSError):
            draft.unlink()
