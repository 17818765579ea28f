"""The mathematics, written once as elementwise NumPy expressions.

A formula has no loops and no branches on its operands. It runs as it stands on
arrays, and the backends trace it into SIMD or GPU code (`_compiler.tracing` lists
the operations that it may use). Python numbers take the operands' precision.
"""

from typing import Any, TypeAlias

Operand: TypeAlias = Any
"""A NumPy array or scalar, or a value that is being traced."""
