"""The shared formulas as device functions.

Each takes the number of a formula in its family first. A whole block takes the same
branch, so the choice costs little, and one kernel serves every kind of network.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.extending import intrinsic

from sknn._backends.cuda.device import SIMULATED
from sknn._compiler.tracing import Traced, trace
from sknn._formulas import Operand, dropout
from sknn._formulas.activations import ACTIVATIONS
from sknn._formulas.losses import ELEMENTWISE_LOSSES
from sknn._formulas.optimizers import OPTIMIZERS


def _compiled(formulas: Sequence[Callable], n_results: int) -> Callable:
    @intrinsic
    def choose(typing_context: Any, number: Any, operands: Any) -> Any:
        real = operands[-1]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            traced = []
            for position, kind in enumerate(operands):
                value = builder.extract_value(values[1], position)
                operand = Traced(builder, value, str(kind))
                is_whole = isinstance(kind, types.Integer)
                traced.append(operand.astype(np.uint32) if is_whole else operand)
            blocks = [builder.append_basic_block("formula") for _ in formulas]
            done = builder.append_basic_block("done")
            switch = builder.switch(values[0], blocks[0])
            with builder.goto_block(done):
                merged = builder.phi(context.get_value_type(signature.return_type))
            for case, (formula, block) in enumerate(zip(formulas, blocks, strict=True)):
                switch.add_case(case, block)
                builder.position_at_end(block)
                results = [result.value for result in trace(formula, traced)]
                packed = context.make_tuple(builder, signature.return_type, results)
                merged.add_incoming(packed, builder.block)
                builder.branch(done)
            builder.position_at_end(done)
            return merged

        return types.UniTuple(real, n_results)(types.int64, operands), emit

    return choose


def _simulated(formulas: Sequence[Callable], n_results: int) -> Callable:
    def choose(number: int, operands: tuple) -> tuple:
        real = type(operands[-1])
        scalars = [
            operand if isinstance(operand, real) else np.uint32(int(operand) % 2**32)
            for operand in operands
        ]
        with np.errstate(all="ignore"):
            return tuple(np.array(formulas[number](*scalars), real).reshape(n_results))

    return choose


def _family(formulas: Sequence[Callable], n_results: int) -> Callable:
    """Return `f(number, operands)`, which gives a tuple of results.

    Whole operands wrap to uint32. The last operand sets the precision.
    """
    return (_simulated if SIMULATED else _compiled)(formulas, n_results)


def _dropout_mask(*operands: Operand) -> Operand:
    *place, unit, rate = operands
    return dropout.mask(dropout.row_key(*place), unit, rate)


NUMBERS = {
    name: number
    for family in (ACTIVATIONS, ELEMENTWISE_LOSSES, OPTIMIZERS)
    for number, name in enumerate(family)
}
activation = _family([entry.formula for entry in ACTIVATIONS.values()], 2)
loss = _family(list(ELEMENTWISE_LOSSES.values()), 2)
update = _family([optimizer.update for optimizer in OPTIMIZERS.values()], 3)
dropout_mask = _family([_dropout_mask], 1)
exp = _family([np.exp], 1)
log = _family([np.log], 1)
