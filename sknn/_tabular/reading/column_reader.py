"""Reads one column as its entry in the schema says."""

import math
from typing import Any

import numpy as np

from sknn._tabular.reading import cells
from sknn._tabular.reading.calendar_parts import ROLES, calendar_parts
from sknn._tabular.reading.levels import Levels
from sknn._tabular.reading.number_formats import PLAIN
from sknn._tabular.reading.quantities import FORMATS, Quantities
from sknn._tabular.reading.schema import Column


class ColumnReader:
    def __init__(self, position: int, column: Column) -> None:
        self.position, self.kind = position, column["kind"]
        self.name = position if column["name"] is None else column["name"]
        self.is_literal = column.get("is_literal", False)
        is_plain = column.get("formats") == [PLAIN] and not column.get("unit")
        self.is_plain_text = is_plain and ("has_markers" in column or self.is_literal)
        """Whether `fit` had to parse its numbers, and they were as in a program."""
        self.roles = {"number": ("number",), "date": ROLES}.get(self.kind, ())
        self.quantities = (
            Quantities(column, self.name) if self.kind in FORMATS else None
        )
        self.levels = None
        if "levels" in column:
            self.levels = Levels(column["levels"], is_literal=self.is_literal)

    def numbers_of(self, floats: Any) -> list:
        """Return what the column's floats become in a table, one for each role."""
        if self.kind == "date":
            return calendar_parts(floats)
        return [floats] if self.quantities else []

    def read(
        self, values: np.ndarray, parsed: dict[Any, float] | None = None
    ) -> tuple[Any, Any]:
        """Return the floats and the codes. `fit` has `parsed` the cells already."""
        floats = cells.floats_of(values, self.kind) if self.quantities else None
        if floats is not None and not self.levels:
            return floats, None
        seen: dict[Any, int] = {}
        ranks = np.array(
            [seen.setdefault(cell, len(seen)) for cell in cells.cells_of(values)]
        )
        if parsed is not None:
            floats = np.array([parsed.get(cell, math.nan) for cell in seen])[ranks]
        elif self.quantities and floats is None:
            floats = np.array(self.quantities.read(list(seen)), np.float64)[ranks]
        if not self.levels:
            return floats, None
        return floats, np.array(list(map(self.levels.code_of, seen)))[ranks]


def flattened(values: np.ndarray, name: Any, is_literal: bool = False) -> np.ndarray:
    """Refuse a column of lists or complex numbers, and make text of a stray list."""
    types = set(map(type, values)) if values.dtype == object else {values.dtype.type}
    if any(issubclass(kind, complex | np.complexfloating) for kind in types):
        raise ValueError(f"Complex data not supported: column {name!r} of X.")
    if all(kind.__hash__ for kind in types):
        return values
    is_nested = np.array([type(cell).__hash__ is None for cell in values])
    n_present = sum(not cells.is_gap(cell) for cell in values[~is_nested])
    if is_nested.sum() > n_present and not is_literal:
        raise ValueError(f"Column {name!r} of X is nested. Split it into columns.")
    values = values.copy()
    values[is_nested] = list(map(str, values[is_nested]))
    return values
