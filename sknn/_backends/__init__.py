"""Where the arithmetic runs. `interface` says what every backend offers."""

from functools import cache
from importlib import import_module
from typing import cast

from sknn._backends.interface import Backend

DEVICES = ("cpu", "cuda")


@cache
def get_backend(device: str) -> Backend:
    """Import a backend on first use, so that `import sknn` never touches CUDA."""
    return cast(Backend, import_module(f"{__name__}.{device}"))
