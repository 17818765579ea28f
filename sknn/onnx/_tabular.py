"""The graphs of the tabular estimators: their own `predict`, on a table of tensors."""

from typing import Any

import numpy as np

from sknn._tabular.reading import Reader, Table
from sknn._tabular.reading.cells import LARGEST
from sknn.onnx._columns import codes_of, floats_of
from sknn.onnx._converters import labels_of
from sknn.onnx._graph import input_tensor, widths_of
from sknn.onnx._tensor import Tensor

# The first with regular expressions. It dates from 2023.
OLDEST_OPSET = 20


def regression(operator: Any) -> Tensor:
    if (opset := operator.target_opset) is not None and _main(opset) < OLDEST_OPSET:
        raise ValueError(
            f"A tabular model needs a target_opset of {OLDEST_OPSET} or more."
        )
    model = operator.raw_operator._model
    return model.predictor.predict(_table(model.reader, operator.inputs))


def classification(operator: Any) -> tuple[Tensor, Tensor]:
    probabilities: Any = regression(operator)
    return labels_of(operator, np.argmax(probabilities, axis=1)), probabilities


def _main(opset: int | dict[str, int]) -> int:
    return opset.get("", OLDEST_OPSET) if isinstance(opset, dict) else opset


def _columns(reader: Reader, variables: list) -> list[Tensor]:
    """Return a tensor of shape (rows, 1) for each column of `fit`."""
    n_columns = reader.n_columns
    n_inputs = len(variables) if reader.keys else n_columns
    if widths_of(variables, n_columns, n_inputs) == [n_columns]:
        matrix = input_tensor(variables[0], n_columns)
        return [matrix[:, [index]] for index in range(n_columns)]
    if reader.keys:
        places = reader.places_among([variable.raw_name for variable in variables])
        variables = [variables[place] for place in places]
    return [input_tensor(variable, 1) for variable in variables]


def _table(reader: Reader, variables: list) -> Table:
    given, numbers, codes = _columns(reader, variables), [], []
    for column in reader.columns:
        cells = given[column.position]
        if column.quantities:
            numbers += column.numbers_of(floats_of(column, cells))
        if column.levels:
            codes.append(codes_of(column, cells))
    zeros = _zeros_like(given[0])
    return Table(
        np.clip(np.concatenate(numbers or [zeros], axis=1), -LARGEST, LARGEST),
        np.concatenate(codes, axis=1) if codes else zeros.astype(np.int64)[:, :0],
    )


def _zeros_like(cells: Tensor) -> Any:
    shape = Tensor(np.ones(2, np.int64), "Shape", cells)
    return Tensor(np.zeros((1, 1), np.float32), "ConstantOfShape", shape).astype(float)
