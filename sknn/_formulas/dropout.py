"""Dropout masks as a hash of where a unit is, so that any thread or GPU agrees.

The whole numbers here are uint32.
"""

import numpy as np

from sknn._formulas import Operand


def _mix(bits: Operand) -> Operand:
    """Scramble 32 bits, with the constants of Chris Wellons's "lowbias32"."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return bits ^ (bits >> 16)


def row_key(seed: Operand, step: Operand, layer: Operand, row: Operand) -> Operand:
    """Key one row of a minibatch. `step` counts from 1, `layer` and `row` from 0."""
    return _mix(_mix(_mix(_mix(seed) + step) + layer) + row)


def mask(key: Operand, unit: Operand, rate: Operand) -> Operand:
    """Return 0 for a dropped unit and 1 / (1 - rate) for a kept one."""
    # Both precisions hold 24 bits exactly.
    draw = (_mix(key + unit) >> 8).astype(np.int32).astype(rate.dtype)
    return np.where(draw < rate * 2.0**24, 0, 1 / (1 - rate))
