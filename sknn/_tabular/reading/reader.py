"""Reads tables as a schema says, matching their columns with those of `fit`."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from sknn._tabular.reading import format1
from sknn._tabular.reading.cells import LARGEST
from sknn._tabular.reading.column_reader import ColumnReader, flattened
from sknn._tabular.reading.columns import Columns, as_table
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


class Reader:
    def __init__(self, schema: list[Column]) -> None:
        self._schema, self.n_columns = schema, len(schema)
        names = [column["name"] for column in schema]
        self.keys = None if None in names else names
        """The names that columns are matched by, which may be integers."""
        self.names = names if all(isinstance(name, str) for name in names) else None
        """The names, if they are all text, as scikit-learn's feature names must be."""
        self.columns = [
            ColumnReader(position, column)
            for position, column in enumerate(schema)
            if column["kind"] != "ignored"
        ]
        self.number_sources = [
            Source(column.position, role)
            for column in self.columns
            for role in column.roles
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

    def read(self, X: Any) -> Table:
        X = as_table(X)
        places = self._places_in(X)
        indices = [places[column.position] for column in self.columns]
        if len(X) == 1:
            row = X.only_row(indices)
            if all(type(cell).__hash__ for cell in row):
                return self._read_row(row)
        parts = (
            column.read(flattened(X.values(index), column.name, column.is_literal))
            for index, column in zip(indices, self.columns, strict=True)
        )
        return self._joined(parts, len(X))

    def _joined(self, parts: Iterable[tuple[Any, Any]], n_rows: int) -> Table:
        """Make a table of the floats and the codes of each of `columns`."""
        numbers = np.zeros((len(self.number_sources), n_rows))
        codes = np.empty((len(self.code_sources), n_rows), np.int32)
        free_numbers, free_codes = iter(numbers), iter(codes)
        for column, (floats, level_codes) in zip(self.columns, parts, strict=True):
            for part in column.numbers_of(floats):
                next(free_numbers)[:] = part
            if column.levels:
                next(free_codes)[:] = level_codes
        return Table(numbers.clip(-LARGEST, LARGEST, out=numbers).T, codes.T)

    def _read_row(self, row: list) -> Table:
        """Read one row without making an array of each column, which costs far more."""
        numbers, codes = [], []
        for cell, column in zip(row, self.columns, strict=True):
            if column.quantities:
                value = min(max(column.quantities.read_one(cell), -LARGEST), LARGEST)
                numbers += column.numbers_of(value)
            if column.levels:
                codes.append(column.levels.code_of(cell))
        return Table(np.array([numbers or [0]], float), np.array([codes], np.int32))

    def places_among(self, names: list) -> list[int]:
        """Return where among these names each column of `fit` is."""
        # A name also matches as text, since JSON and CSV make text of integers.
        places = {str(name): at for at, name in enumerate(names)}
        if missing := [key for key in self.keys or () if str(key) not in places]:
            raise ValueError(
                f"X lacks columns that fit had: {', '.join(map(repr, missing))}."
            )
        exact = {name: at for at, name in enumerate(names)}
        return [exact.get(key, places[str(key)]) for key in self.keys or ()]

    def _places_in(self, X: Columns) -> Sequence[int]:
        """Return where in X each column of `fit` is."""
        if self.keys is not None and X.names is not None and X.names != self.keys:
            return self.places_among(X.names)
        if X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {X.shape[1]} features, but predict is expecting "
                f"{self.n_columns} features as input."
            )
        if self.names and X.names is None:
            warnings.warn(
                "X does not have valid feature names, but fit had them. Its columns "
                "are matched by position.",
                stacklevel=5,
            )
        elif self.keys is None and X.names and isinstance(X.names[0], str):
            warnings.warn(
                "X has feature names, but fit had none. Its columns are matched by "
                "position.",
                stacklevel=5,
            )
        return range(self.n_columns)


def learn(X: Any, rows: np.ndarray | slice = slice(None)) -> tuple[Reader, Table]:
    """Decide from some rows what each column holds, and read the table.

    Text that only the other rows hold is not parsed. Any losses share one warning.
    """
    X, schema, parts, concerns = as_table(X), [], [], []
    for index in range(X.shape[1]):
        name = None if X.names is None else _plain_name(X.names[index])
        shown = index if name is None else name
        values = flattened(X.values(index), shown)
        found = describe(values[rows], X.is_category(index))
        schema.append({"name": name} | found.column)
        if found.column["kind"] != "ignored":
            parts.append(ColumnReader(index, schema[-1]).read(values, found.values))
        if found.concern:
            concerns.append(f"Column {shown!r} of X {found.concern}.")
    if concerns:
        warnings.warn(" ".join(concerns), stacklevel=3)
    reader = Reader(schema)
    return reader, reader._joined(parts, len(X))


def _plain_name(name: Any) -> str | int:
    """Return a name in a builtin type. pandas allows dates, tuples and others."""
    return int(name) if type(name) is int or isinstance(name, np.integer) else str(name)


def _format_of(column: Column) -> str | None:
    if "formats" not in column:
        return None
    return f"{' or '.join(column['formats'])} {column.get('unit', '')}".strip()
