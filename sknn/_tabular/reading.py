"""A table as users hold it, read into numbers and category codes.

A schema holds one dict a column: its "kind" and, for text, its "levels". Only NumPy
and the standard library look at the values, so pandas and polars stay optional.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing, check_array

Schema = list[dict[str, Any]]

# Infinities become this, which is beyond real data and can still be squared.
LARGEST = 1e100
DAY = 86_400.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
NUMBERS: Any = (Real, Decimal, np.bool_)
DATES = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64)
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


def learn_schema(X: Any) -> Schema:
    """Decide what each column of a table from `as_table` holds."""
    return [_describe(values, is_category) for _, values, is_category in _columns(X)]


def read(X: Any, schema: Schema) -> Table:
    """Read a table from `as_table` in the way that `schema` says."""
    numbers, codes = [], []
    for (name, values, _), column in zip(_columns(X), schema, strict=True):
        kind, is_text = column["kind"], "levels" in column
        if is_text:
            known = {level: code for code, level in enumerate(column["levels"], 1)}
            codes.append([known.get(label, 0) for label in _labels(values)])
        if kind in ("number", "date"):
            try:
                floats = _floats(values, kind, is_lenient=is_text)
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


def _columns(X: Any) -> Iterator[tuple[Any, np.ndarray, bool]]:
    """Yield each column's name and values, and whether it is declared a category."""
    for index, name in enumerate(getattr(X, "columns", range(X.shape[1]))):
        is_array = isinstance(X, np.ndarray)
        column = X[:, index] if is_array else _safe_indexing(X, index, axis=1)
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_convert(None)
        values = np.asarray(column)
        if values.ndim != 1:
            raise ValueError(f"Column {name!r} of X is nested. Split it into columns.")
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r} of X.")
        if values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
        yield name, values, str(column.dtype).lower().startswith(("categor", "enum"))


def _is_gap(value: Any) -> bool:
    """Recognise None, NaN, NaT, and pandas' NA, which is neither true nor false."""
    if value is None:
        return True
    differs = value != value
    return differs is True or differs is np.True_ or type(value).__name__ == "NAType"


def _label(value: Any) -> str | None:
    """Name a level, so that 1, 1.0 and "1" are the same one."""
    if _is_gap(value):
        return None
    if isinstance(value, DATES + DURATIONS):
        return str(_parse(value, "date" if isinstance(value, DATES) else "number"))
    is_whole = (
        isinstance(value, NUMBERS) and abs(value) < LARGEST and value == int(value)
    )
    return str(int(value) if is_whole else value)


def _cells(values: np.ndarray) -> list:
    # `tolist` would turn nanoseconds into integers.
    return list(values) if values.dtype.kind in "mM" else values.tolist()


def _labels(values: np.ndarray) -> list[str | None]:
    return [cell if type(cell) is str else _label(cell) for cell in _cells(values)]


def _describe(values: np.ndarray, is_category: bool) -> dict[str, Any]:
    types = {values.dtype.type}
    if values.dtype == object:
        types = {type(cell) for cell in values if not _is_gap(cell)}
    elif values.dtype.kind in "fmM" and np.isnan(values).all():
        types = set()
    if not types:
        return {"kind": "empty"}
    for kind, accepted in ("number", NUMBERS + DURATIONS), ("date", DATES):
        if not is_category and all(issubclass(found, accepted) for found in types):
            return {"kind": kind}
    counts = Counter(_labels(values))
    # A level that occurs once teaches nothing, so a column of IDs stores nothing.
    levels = [level for level, count in counts.most_common() if count > 1]
    return {"kind": "text" if is_category else _kind_of_text(counts), "levels": levels}


def _kind_of_text(counts: Counter) -> str:
    present = {text: count for text, count in counts.items() if text and text.strip()}
    for kind in "number", "date":
        parsed = sum(n for text, n in present.items() if _parse(text, kind) is not None)
        if parsed and parsed >= PARSED_SHARE * sum(present.values()):
            return kind
    return "text"


def _parse(value: Any, kind: str) -> float | None:
    """Return a number, or a date in seconds. A gap is NaN, and a misfit is None."""
    if isinstance(value, str):
        text = value.strip()
        try:
            if kind == "number" or not text:
                return float(text or "nan")
            value = datetime.fromisoformat(text) if ISO_DATE.match(text) else text
        except ValueError:
            return None
    if _is_gap(value):
        return math.nan
    if kind == "number":
        if isinstance(value, np.timedelta64):
            return float(_seconds(value))
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, NUMBERS):
            return float(value)
    elif isinstance(value, np.datetime64):
        return float(_seconds(value))
    elif isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH).total_seconds()
    elif isinstance(value, date):
        return (value - EPOCH.date()).total_seconds()
    return None


def _seconds(times: Any) -> np.ndarray:
    """Count from 1970 for dates. Going by microseconds makes all units agree."""
    ticks = times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def _floats(values: np.ndarray, kind: str, is_lenient: bool) -> np.ndarray:
    if values.dtype.kind == ("M" if kind == "date" else "m"):
        return _seconds(values)
    if kind == "number" and values.dtype.kind in "fiub":
        return values
    cells = _cells(values)
    parsed = [_parse(cell, kind) for cell in cells]
    if not is_lenient and None in parsed:
        raise ValueError(f"now holds {cells[parsed.index(None)]!r}")
    return np.array(parsed, np.float64)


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
