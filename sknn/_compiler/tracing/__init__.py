"""Turn a formula into LLVM IR, by calling it with operands that record what it does.

The same formula gives vector code for a processor and scalar code for a GPU. Unlike
Numba's own typing, tracing never widens float32 to float64, and it costs almost no
compile time. A formula may use arithmetic, comparisons, bit operations, `astype`,
`view`, and the NumPy and SciPy functions named in `_FUNCTIONS`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.lib.mixins import NDArrayOperatorsMixin

from sknn._compiler.llvmlite_internals import type_suffix
from sknn._compiler.numba_internals import get_or_insert_function
from sknn._compiler.tracing import elementary

# Fusing a multiply with an add is the only liberty taken, so NaN and infinity survive.
_CONTRACT = ("contract",)
_INSTRUCTIONS = {  # for floats, for unsigned integers
    "add": ("fadd", "add"),
    "subtract": ("fsub", "sub"),
    "multiply": ("fmul", "mul"),
    "divide": ("fdiv", "udiv"),
    "bitwise_and": ("", "and_"),
    "bitwise_or": ("", "or_"),
    "bitwise_xor": ("", "xor"),
    "left_shift": ("", "shl"),
    "right_shift": ("", "lshr"),
}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
}


def element_type(dtype: np.dtype) -> ir.Type:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, signature, name), args)


class Traced(NDArrayOperatorsMixin):
    """An LLVM scalar or vector that behaves like a NumPy array of `dtype`."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value, dtype: Any) -> None:
        self.builder, self.value, self.dtype = builder, value, np.dtype(dtype)

    def _type_for(self, dtype: Any) -> ir.Type:
        element = element_type(np.dtype(dtype))
        if isinstance(self.value.type, ir.VectorType):
            return ir.VectorType(element, self.value.type.count)
        return element

    def like(self, other: Any) -> "Traced":
        """Give a Python number this value's type. Traced values pass through."""
        if isinstance(other, Traced):
            return other
        llvm_type, number = self.value.type, self.dtype.type(other).item()
        if isinstance(llvm_type, ir.VectorType):
            number = [ir.Constant(llvm_type.element, number)] * llvm_type.count
        return Traced(self.builder, ir.Constant(llvm_type, number), self.dtype)

    def view(self, dtype: Any) -> "Traced":
        value = self.builder.bitcast(self.value, self._type_for(dtype))
        return Traced(self.builder, value, dtype)

    def astype(self, dtype: Any) -> "Traced":
        source, target = self.dtype, np.dtype(dtype)
        widens = target.itemsize > source.itemsize
        if (source.kind == "f") == (target.kind == "f"):
            if source.itemsize == target.itemsize:
                return Traced(self.builder, self.value, target)
            extend = {"f": "fpext", "i": "sext"}.get(source.kind, "zext")
            cast = extend if widens else "fptrunc" if source.kind == "f" else "trunc"
        else:
            cast = {"f": "fptosi", "i": "sitofp"}.get(source.kind, "uitofp")
        value = getattr(self.builder, cast)(self.value, self._type_for(target))
        return Traced(self.builder, value, target)

    def intrinsic(self, name: str, *others: "Traced") -> "Traced":
        llvm_type = self.value.type
        values = [operand.value for operand in (self, *others)]
        name = f"llvm.{name}.{type_suffix(llvm_type)}"
        result = call_llvm(self.builder, name, llvm_type, *values)
        return Traced(self.builder, result, self.dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
        name, builder = ufunc.__name__, self.builder
        operands = [self.like(operand) for operand in inputs]
        if any(operand.dtype != self.dtype for operand in operands):
            raise TypeError(f"The operands of {name} differ in dtype.")
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*operands)
        values, is_float = (
            [operand.value for operand in operands],
            self.dtype.kind == "f",
        )
        if name in _COMPARISONS:
            compare = builder.fcmp_ordered if is_float else builder.icmp_unsigned
            return Traced(builder, compare(_COMPARISONS[name], *values), bool)
        if name not in _INSTRUCTIONS:
            return NotImplemented
        instruction = getattr(builder, _INSTRUCTIONS[name][not is_float])
        flags = {"flags": _CONTRACT} if is_float else {}
        return Traced(builder, instruction(*values, **flags), self.dtype)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function.__name__](*args)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on its operands; use np.where.")


def _where(condition: Traced, chosen: Any, other: Any) -> Traced:
    model = chosen if isinstance(chosen, Traced) else other
    values = condition.value, model.like(chosen).value, model.like(other).value
    return Traced(model.builder, model.builder.select(*values), model.dtype)


def _absolute(x: Traced) -> Traced:
    if not x.builder.module.triple.startswith("nvptx"):
        return x.intrinsic("fabs")
    # NVIDIA's compiler refuses LLVM's intrinsic, and has its own in libdevice.
    name = "__nv_fabsf" if x.dtype.itemsize == 4 else "__nv_fabs"
    return Traced(x.builder, call_llvm(x.builder, name, x.value.type, x.value), x.dtype)


_FUNCTIONS: dict[str, Callable[..., Traced]] = {
    "where": _where,
    "ones_like": lambda x: x.like(1),
    "negative": lambda x: x.like(-0.0) - x,
    "absolute": _absolute,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "sign": lambda x: _where(x > 0, 1, _where(x < 0, -1, x)),
    # One instruction each. A NaN in the first operand comes through.
    "maximum": lambda x, y: _where(x < y, y, x),
    "minimum": lambda x, y: _where(x > y, y, x),
    "exp": elementary.exp,
    "expit": elementary.expit,
    "log": elementary.log,
    "logaddexp": elementary.logaddexp,
    "ndtr": elementary.ndtr,
    "tanh": elementary.tanh,
}


def trace(formula: Callable[..., Any], operands: Sequence[Traced]) -> list[Traced]:
    """Emit `formula(*operands)`, and return its one or more results."""
    results = formula(*operands)
    return list(results) if isinstance(results, tuple) else [results]
