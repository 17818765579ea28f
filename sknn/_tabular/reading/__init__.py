"""A table as users hold it, read into numbers and category codes.

A schema holds one dict a column: its "kind" and, for text, its "levels". Neither
pandas nor polars is imported, so both stay optional.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from sknn._tabular.reading import cells
from sknn._tabular.reading.cells import DATES, DURATIONS, LARGEST, NUMBERS

Schema = list[dict[str, Any]]

DAY = 86_400.0
# Text is also read as numbers or dates if this share of it parses, so that a few
# cells of "?" or "n/a" do not cost a column its order.
PARSED_SHARE = 0.9


class Table(NamedTuple):
    numbers: np.ndarray
    """(rows, numeric columns), with NaN for gaps."""
    codes: np.ndarray
    """(rows, text columns). Levels count from 1, commonest first; 0 is any other."""

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table(self.numbers[rows], self.codes[rows])


def as_table(X: Any) -> Any:
    """Return a frame as it is, and anything else as a two-dimensional array."""
    # Ask the class, as pandas makes an attribute of each column.
    if hasattr(type(X), "collect"):
        raise TypeError("X is a lazy frame. Call its collect() first.")
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        if 0 in X.shape:
            raise ValueError(f"X needs a row and a column, but has shape {X.shape}.")
        return X
    if isinstance(X, list | tuple):
        # NumPy would turn the numbers in rows of mixed types into text.
        X = np.array(X, dtype=object)
    elif np.ma.is_masked(X):
        X = np.where(X.mask, np.array(None), X.data)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def learn_schema(X: Any, rows: np.ndarray | slice = slice(None)) -> Schema:
    """Decide from some rows what each column of a table from `as_table` holds."""
    return [
        _describe(values[rows], is_category) for _, values, is_category in _columns(X)
    ]


class Reader:
    """Reads tables from `as_table` in the way that a schema says."""

    def __init__(self, schema: Schema) -> None:
        self._columns = [
            (column["kind"], "levels" in column and cells.Levels(column["levels"]))
            for column in schema
        ]

    def read(self, X: Any, is_lenient: bool = False) -> Table:
        """If lenient, a cell of the wrong kind is a gap rather than an error."""
        numbers, codes = [], []
        for (name, values, _), (kind, levels) in zip(
            _columns(X), self._columns, strict=True
        ):
            if levels:
                codes.append(levels.codes(values))
            if kind in ("number", "date"):
                try:
                    floats = cells.floats(values, kind, is_lenient or bool(levels))
                except ValueError as error:
                    raise ValueError(
                        f"Column {name!r} of X held {kind}s in fit, but {error}."
                    ) from None
                numbers += _calendar(floats) if kind == "date" else [floats]
        n_rows = X.shape[0]
        # A network needs an input, even if no column turns out to hold anything.
        numbers = numbers or [np.zeros(n_rows)]
        stacked = np.array(numbers, np.float64).reshape(-1, n_rows).T
        return Table(
            stacked.clip(-LARGEST, LARGEST, out=stacked),
            np.array(codes, np.int32).reshape(-1, n_rows).T,
        )


def _named_columns(X: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(X, np.ndarray):
        return enumerate(X.T)
    return X.items() if hasattr(X, "items") else zip(X.columns, X, strict=True)


def _values_of(series: Any, dtype: str) -> np.ndarray:
    if dtype.startswith("period"):
        series = series.dt.to_timestamp()
    elif getattr(series.dtype, "tz", None):
        series = series.dt.tz_convert(None)
    if not dtype.endswith("int128"):
        values = np.asarray(series)
        # A gap turns integers into floats, which would round long IDs.
        is_converted = values.dtype.kind == "f" and "float" not in dtype
        if not (is_converted and (abs(values) >= 2**53).any()):
            return values
    return np.array(series.to_list(), object)


def _columns(X: Any) -> Iterator[tuple[Any, np.ndarray, bool]]:
    """Yield each column's name and values, and whether it is declared a category."""
    for name, values in _named_columns(X):
        dtype = ""
        if not isinstance(values, np.ndarray):
            dtype = str(values.dtype).lower()
            values = _values_of(values, dtype)
        if values.ndim != 1:
            raise ValueError(f"Column {name!r} of X is nested. Split it into columns.")
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r} of X.")
        if values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
        yield name, values, dtype.startswith(("categor", "enum"))


def _describe(values: np.ndarray, is_category: bool) -> dict[str, Any]:
    types = {values.dtype.type}
    if values.dtype == object:
        types = {type(cell) for cell in values if not cells.is_gap(cell)}
    elif values.dtype.kind in "fmM" and np.isnan(values).all():
        types = set()
    if not types:
        return {"kind": "empty"}
    for kind, accepted in ("number", NUMBERS + DURATIONS), ("date", DATES):
        if not is_category and all(issubclass(found, accepted) for found in types):
            return {"kind": kind}
    counts = Counter(cells.labels(values))
    # A level that occurs once teaches nothing, so a column of IDs stores nothing.
    levels = [level for level, count in counts.most_common() if count > 1]
    return {"kind": "text" if is_category else _kind_of_text(counts), "levels": levels}


def _kind_of_text(counts: Counter) -> str:
    present = {text: count for text, count in counts.items() if text and text.strip()}
    for kind in "number", "date":
        parsed = sum(
            n for text, n in present.items() if cells.parse(text, kind) is not None
        )
        if parsed and parsed >= PARSED_SHARE * sum(present.values()):
            return kind
    return "text"


def _calendar(seconds: np.ndarray) -> list[np.ndarray]:
    """Return the time, and its place in the day, the week, the month and the year."""
    days = np.floor(seconds / DAY)
    dates = np.nan_to_num(days).astype(np.int64).astype("M8[D]")
    gaps = days * 0
    in_month, in_year = (
        (dates - dates.astype(unit)).astype(np.int64) + gaps
        for unit in ("M8[M]", "M8[Y]")
    )
    # 1970 began on a Thursday. Starting at Monday keeps the weekend together.
    return [seconds, seconds - days * DAY, (days + 3) % 7, in_month, in_year]
