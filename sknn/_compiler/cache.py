"""Compiled kernels on disk: one self-checking file each, named for all that shaped it.

Numba's own cache misses edits to other files, fails without a writable folder or on
a truncated file, and loses entries when processes write at once.
"""

import hashlib
import os
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs

from sknn._compiler.simd.target import CPU_NAME, FEATURES, TRIPLE

_PACKAGE = Path(__file__).parents[1]
_SOURCE_FOLDERS = ("_formulas", "_compiler", "_host", "_backends/cpu")
_CHECKSUM_BYTES = 32


def _build_digest() -> str:
    versions = numba.__version__, llvmlite.__version__, str(numba.config.OPT)
    digest = hashlib.sha256(repr((versions, TRIPLE, CPU_NAME, FEATURES)).encode())
    for folder in _SOURCE_FOLDERS:
        for source in sorted((_PACKAGE / folder).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:24]


# Taken at import, so that it describes the code in memory even after an upgrade.
_BUILD = _build_digest()


def _path(name: str) -> Path:
    root = os.environ.get("SKNN_CACHE_DIR") or platformdirs.user_cache_dir("sknn")
    return Path(root, _BUILD, name)


def read(name: str) -> Any:
    """Return what was written under `name`, or None if it is missing or damaged."""
    try:
        content = _path(name).read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return (
        pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None
    )


def write(name: str, entry: Any) -> None:
    """Store an entry if the folder allows it. Readers see all of it or none."""
    path, payload = _path(name), pickle.dumps(entry)
    draft = path.with_name(uuid.uuid4().hex)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(payload).digest() + payload)
        draft.replace(path)
