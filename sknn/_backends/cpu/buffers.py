"""The memory of a pass. Kernels hold bare addresses, so it is kept alive here."""

import ctypes

import numpy as np

from sknn._backends.cpu.layout import Layout, gap_rows
from sknn._backends.cpu.records import Stage
from sknn._backends.interface import Network
from sknn._compiler.jit import Kernel
from sknn._compiler.memory import address, aligned_zeros, padded, round_up, stride_for
from sknn._compiler.simd.pointers import Struct
from sknn._compiler.simd.target import CACHE_LINE, lanes_of
from sknn._compiler.simd.vectors import INTERLEAVE


class Buffers:
    """Makes and owns the buffers of rows, the stages and the programs of one pass."""

    def __init__(self, network: Network, layout: Layout, is_training: bool) -> None:
        self.dtype, self.layout = network.dtype, layout
        self._real, self._is_training = self.dtype.type.__name__, is_training
        self._kept: list[object] = []
        spill = INTERLEAVE * lanes_of(self.dtype)
        if layout.is_pooled:
            self.member_rows, self.n_rows = 0, round_up(layout.round_rows, spill)
        else:
            rows = round_up(layout.block_rows, spill)
            self.member_rows = rows + round_up(gap_rows(network), spill)
            self.n_rows = self.member_rows * (layout.n_threads - 1) + rows

    def array(self, size: int) -> np.ndarray:
        self._kept.append(memory := aligned_zeros(size, self.dtype))
        return memory

    def rows(self, stride: int) -> int:
        """Return the address of zeroed rows, enough for all the threads."""
        return address(self.array(self.n_rows * stride))

    def input_rows(self, n_columns: int) -> tuple[int, int]:
        """Return the address and stride of rows that a layer takes as its inputs.

        In training a 1 stands before each row, and yields the gradient of the bias.
        """
        dtype, margin = self.dtype, CACHE_LINE // self.dtype.itemsize
        stride = stride_for(padded(n_columns, dtype) + lanes_of(dtype), dtype)
        memory = self.array(margin + self.n_rows * stride)
        if self._is_training:
            memory[margin - 1 :: stride] = 1
        return address(memory) + CACHE_LINE, stride

    def stage(self, kernel: Kernel, subject: Struct, *variant: object) -> Stage:
        self._kept.append(subject)
        return Stage(kernel.address(self._real, *variant), ctypes.addressof(subject))

    def program(self, stages: list[Stage]) -> int:
        self._kept.append(program := (Stage * (len(stages) + 1))(*stages))
        return ctypes.addressof(program)
