"""A test of rows against bounds, for calls too short to afford NumPy's overhead."""

import ctypes

import numpy as np

from sknn._compiler.jit import kernel
from sknn._compiler.memory import address
from sknn._compiler.simd.pointers import Doubles, Struct, struct


@struct
class Bounded(Struct):
    values: Doubles
    floor: Doubles
    ceiling: Doubles
    n_columns: int
    n_rows: int
    n_outside: int


@kernel
def count_outside(task: Bounded) -> None:
    n_inside = 0
    for i in range(task.n_rows):
        row = task.values + i * task.n_columns
        for j in range(task.n_columns):
            n_inside += (row[j] >= task.floor[j]) & (row[j] <= task.ceiling[j])
    task.n_outside = task.n_rows * task.n_columns - n_inside


class BoundedRows:
    """Room for rows of float64, with a floor and a ceiling for each column."""

    def __init__(self, capacity: int, n_columns: int) -> None:
        self.values = np.ones((capacity, n_columns))
        self.floor, self.ceiling = np.zeros((2, n_columns))
        arrays = self.values, self.floor, self.ceiling
        self._task = Bounded(*map(address, arrays), n_columns)
        self._count, self._address = (
            count_outside.function(),
            ctypes.addressof(self._task),
        )

    def are_inside(self, n_rows: int) -> bool:
        """Test the first rows, which must be within the capacity. NaN is outside."""
        self._task.n_rows = n_rows
        self._count(self._address)
        return not self._task.n_outside
