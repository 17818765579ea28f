"""Reads tables as a schema says, matching their columns with those of `fit`."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sknn._tabular.reading import cells, format1
from sknn._tabular.reading.calendar_parts import ROLES, calendar_parts
from sknn._tabular.reading.cells import LARGEST
from sknn._tabular.reading.columns import Columns, as_table
from sknn._tabular.reading.levels import Levels
from sknn._tabular.reading.quantities import FORMATS, Quantities
from sknn._tabular.reading.schema import Column, describe


class Table(NamedTuple):
    numbers: np.ndarray
    """(rows, numeric columns), with NaN for gaps."""
    codes: np.ndarray
    """(rows, text columns). Levels count from 1, commonest first; 0 is any other."""

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table(self.numbers[rows], self.codes[rows])


class Source(NamedTuple):
    """Where a column of a `Table` comes from."""

    column: int
    """The position of the user's column in `fit`."""
    role: str
    """"number", "levels", one of the calendar's `ROLES`, or "filler".

    A filler of zeros stands in if no column is numeric, as a network needs an input.
    """


class ColumnReader(NamedTuple):
    position: int
    name: Any
    quantities: Quantities | None
    levels: Levels | None


class Reader:
    def __init__(self, schema: list[Column]) -> None:
        self._schema, self.n_columns = schema, len(schema)
        names = [column["name"] for column in schema]
        self.keys = None if None in names else names
        """The names that columns are matched by, which may be integers."""
        self.names = names if all(isinstance(name, str) for name in names) else None
        """The names, if they are all text, as scikit-learn's feature names must be."""
        self.columns = [
            _column_reader(position, column)
            for position, column in enumerate(schema)
            if column["kind"] != "ignored"
        ]
        self.number_sources = [
            Source(position, role)
            for position, _, quantities, _ in self.columns
            if quantities
            for role in (ROLES if quantities.kind == "date" else ["number"])
        ] or [Source(0, "filler")]
        self.code_sources = [
            Source(column.position, "levels")
            for column in self.columns
            if column.levels
        ]
        self.times = [
            index
            for index, (_, role) in enumerate(self.number_sources)
            if role == "time"
        ]
        """The columns of `Table.numbers` that hold seconds since 1970."""

    @classmethod
    def learn(cls, X: Any, rows: np.ndarray | slice = slice(None)) -> Self:
        """Decide from some rows what each column holds, and warn once of any loss."""
        X, schema, concerns = as_table(X), [], []
        for index in range(X.shape[1]):
            name = None if X.names is None else _plain_name(X.names[index])
            shown = index if name is None else name
            values = _flat(X.values(index)[rows], shown)
            column, concern = describe(values, X.is_category(index))
            schema.append({"name": name} | (column or {}))
            if concern:
                concerns.append(f"Column {shown!r} of X {concern}.")
        if concerns:
            warnings.warn(" ".join(concerns), stacklevel=2)
        return cls(schema)

    @classmethod
    def from_state(cls, state: list[Column]) -> Self:
        return cls(state)

    @classmethod
    def from_format1(cls, schema: list[Column], names: Sequence | None) -> Self:
        return cls(format1.upgrade(schema, names))

    def state(self) -> list[Column]:
        """Return all that the reader knows, in builtin types."""
        return self._schema

    @property
    def report(self) -> list[dict[str, Any]]:
        return [
            {
                "name": position if column["name"] is None else column["name"],
                "read_as": column["kind"],
                "format": _format_of(column),
                "gaps": column["gaps"],
            }
            for position, column in enumerate(self._schema)
        ]

    def read(self, X: Any, is_lenient: bool = False) -> Table:
        """If lenient, a cell of the wrong kind is a gap rather than an error."""
        X = as_table(X)
        places = self.places_in(X)
        indices = [places[column.position] for column in self.columns]
        if len(X) == 1:
            row = X.first_row(indices)
            if all(type(cell).__hash__ for cell in row):
                return self._read_row(row, is_lenient)
        numbers = np.zeros((len(self.number_sources), len(X)))
        codes = np.empty((len(self.code_sources), len(X)), np.int32)
        free_numbers, free_codes = iter(numbers), iter(codes)
        for index, column in zip(indices, self.columns, strict=True):
            is_literal = self._schema[column.position].get("is_literal", False)
            values = _flat(X.values(index), column.name, is_literal)
            floats, level_codes = _read_column(column, values, is_lenient)
            if column.quantities:
                is_date = column.quantities.kind == "date"
                for part in calendar_parts(floats) if is_date else [floats]:
                    next(free_numbers)[:] = part
            if column.levels:
                next(free_codes)[:] = level_codes
        return Table(numbers.clip(-LARGEST, LARGEST, out=numbers).T, codes.T)

    def _read_row(self, row: list, is_lenient: bool) -> Table:
        """Read one row without making an array of each column, which costs far more."""
        numbers, codes = [], []
        for cell, (_, _, quantities, levels) in zip(row, self.columns, strict=True):
            if quantities:
                value = quantities.read_one(cell, is_lenient)
                if quantities.kind == "date":
                    numbers += calendar_parts(value)
                else:
                    numbers.append(min(max(value, -LARGEST), LARGEST))
            if levels:
                codes.append(levels.code_of(cell))
        return Table(
            np.array([numbers or [0]], np.float64), np.array([codes], np.int32)
        )

    def places_in(self, X: Columns) -> Sequence[int]:
        """Return where in X each column of `fit` is."""
        if self.keys is not None and X.names is not None and X.names != self.keys:
            # Names are compared as text, since JSON and CSV make text of integers.
            places = {str(_plain_name(name)): at for at, name in enumerate(X.names)}
            if missing := [name for name in self.keys if str(name) not in places]:
                raise ValueError(
                    f"X lacks columns that fit had: {', '.join(map(repr, missing))}."
                )
            exact = {name: at for at, name in enumerate(X.names)}
            return [exact.get(name, places[str(name)]) for name in self.keys]
        if X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {X.shape[1]} features, but predict is expecting "
                f"{self.n_columns} features as input."
            )
        if self.names and X.names is None:
            warnings.warn(
                "X does not have valid feature names, but fit had them. Its columns "
                "are matched by position.",
                stacklevel=2,
            )
        elif self.keys is None and X.names and isinstance(X.names[0], str):
            warnings.warn(
                "X has feature names, but fit had none. Its columns are matched by "
                "position.",
                stacklevel=2,
            )
        return range(self.n_columns)


def _plain_name(name: Any) -> str | int:
    """Return a name in a builtin type. pandas allows dates, tuples and others."""
    return int(name) if isinstance(name, int | np.integer) else str(name)


def _column_reader(position: int, column: Column) -> ColumnReader:
    name = position if column["name"] is None else column["name"]
    quantities = Quantities(column, name) if column["kind"] in FORMATS else None
    levels = None
    if "levels" in column:
        levels = Levels(column["levels"], is_literal=column.get("is_literal", False))
    return ColumnReader(position, name, quantities, levels)


def _format_of(column: Column) -> str | None:
    if "formats" not in column:
        return None
    return f"{' or '.join(column['formats'])} {column.get('unit', '')}".strip()


def _flat(values: np.ndarray, name: Any, is_literal: bool = False) -> np.ndarray:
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


def _read_column(
    column: ColumnReader, values: np.ndarray, is_lenient: bool
) -> tuple[Any, Any]:
    """Return a column's floats and codes. Each distinct cell is parsed only once."""
    _, _, quantities, levels = column
    floats = cells.floats_of(values, quantities.kind) if quantities else None
    codes = None
    if floats is None or levels:
        seen: dict[Any, int] = {}
        ranks = np.array(
            [seen.setdefault(cell, len(seen)) for cell in cells.cells_of(values)]
        )
        if quantities and floats is None:
            floats = np.array(quantities.read(list(seen), is_lenient), np.float64)[
                ranks
            ]
        if levels:
            codes = np.array(list(map(levels.code_of, seen)))[ranks]
    return floats, codes
