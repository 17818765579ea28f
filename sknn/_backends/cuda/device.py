"""Finding the GPU, taking its memory and launching on it, with errors that help."""

import warnings
from typing import Any, TypeAlias

import numpy as np
from numba import cuda
from numba.cuda.core.errors import NumbaPerformanceWarning
from numba.cuda.cudadrv.driver import CudaAPIError

DeviceArray: TypeAlias = Any
Kernel: TypeAlias = Any

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
_CUDA_ERROR_OUT_OF_MEMORY = 2

# Inlined, a device function's small arrays stay in registers. The simulator knows
# none of the compiler's options.
device_function = cuda.jit(device=True, **({} if SIMULATED else {"forceinline": True}))


def require_gpu() -> None:
    try:
        cuda.current_context()
    except Exception as error:  # Each layer above the driver has errors of its own.
        cause = " ".join(str(error).split()).rstrip(" :")
        raise RuntimeError(
            'device="cuda" found no usable NVIDIA GPU. Check that nvidia-smi lists one '
            f'with memory to spare, or call set_params(device="cpu"). Cause: {cause}'
        ) from error
    if not cuda.is_available():
        raise _lacking("the NVVM compiler")
    try:
        cuda.runtime.get_version()  # This loads NVRTC, which every compile consults.
    except Exception as error:
        raise _lacking("the NVRTC library") from error


def _lacking(part: str) -> ImportError:
    return ImportError(
        f'device="cuda" needs {part}. Install "sknn[cuda12]" or "sknn[cuda13]", or '
        'call set_params(device="cpu").'
    )


def has_grid_barrier() -> bool:
    return SIMULATED or bool(cuda.get_current_device().COOPERATIVE_LAUNCH)


def free_bytes() -> float:
    return cuda.current_context().get_memory_info().free


def allocate(length: int, dtype: Any) -> DeviceArray:
    try:
        return cuda.device_array(length, dtype)
    except CudaAPIError as error:
        if error.code != _CUDA_ERROR_OUT_OF_MEMORY:
            raise
        raise MemoryError(
            f"The GPU has no room for another {length * np.dtype(dtype).itemsize:,} "
            'bytes. Free its memory, use smaller layers or dtype="float32", or call '
            'set_params(device="cpu").'
        ) from error


def write(array: DeviceArray, start: int, values: np.ndarray) -> None:
    """Copy `values`, flattened, into a one-dimensional array."""
    array[start : start + values.size].copy_to_device(values.ravel())


def read(array: DeviceArray, start: int, shape: tuple[int, int]) -> np.ndarray:
    return array[start : start + shape[0] * shape[1]].copy_to_host().reshape(shape)


def copy_start(source: DeviceArray, target: DeviceArray, length: int) -> None:
    target[:length].copy_to_device(source[:length])


def upload(values: np.ndarray) -> DeviceArray:
    array = allocate(values.size, values.dtype)
    write(array, 0, values)
    return array


def launch(kernel: Kernel, n_blocks: int, n_threads: int, *arguments: Any) -> None:
    # Numba warns of any grid under 128 blocks, and a small network needs no more.
    with warnings.catch_warnings(action="ignore", category=NumbaPerformanceWarning):
        configured = kernel[n_blocks, n_threads]
    configured(*arguments)
