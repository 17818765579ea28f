"""Single cells as Python, NumPy and the frame libraries hold them."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

# Infinities become this, which is beyond real data and can still be squared.
LARGEST = 1e100
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
NUMBERS: Any = (Real, Decimal, np.bool_)
DATES = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64, time)
"""A time of day counts from midnight."""

# What spreadsheets, databases and statistics programs write for a missing value. Words
# such as "refused" say more than that, so they are not here.
GAP_WORDS = frozenset(
    {"", "?", "-", "--", "---", "–", "—", ".", "..", "\\n", "<na>", "#n/a", "#na"}
    | {"na", "n/a", "n.a.", "nan", "-nan", "nat", "none", "null", "(null)"}
    | {"#div/0!", "#num!", "#value!", "0000-00-00", "0000-00-00 00:00:00"}
)
TRUTH_VALUES = {"true": 1, "false": 0}


def is_gap(cell: Any) -> bool:
    """Recognise None, NaN, NaT, and pandas' NA, which is neither true nor false."""
    if cell is None:
        return True
    differs = cell != cell
    return differs is True or differs is np.True_ or type(cell).__name__ == "NAType"


def is_gap_word(text: str) -> bool:
    return text.strip().lower() in GAP_WORDS


def as_number(cell: Any) -> float | None:
    """Return a number, or a duration in seconds. A gap is NaN, and all else is None."""
    if is_gap(cell):
        return math.nan
    if isinstance(cell, np.timedelta64):
        return float(seconds_of(cell))
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, time):
        return since_1970(datetime.combine(EPOCH.date(), cell, UTC))
    if isinstance(cell, int):  # which may be too large for a float
        return float(min(max(cell, -LARGEST), LARGEST))
    return float(cell) if isinstance(cell, NUMBERS) else None


def as_date(cell: Any) -> float | None:
    """Return a date in seconds since 1970. A gap is NaN, and all else is None."""
    if is_gap(cell):
        return math.nan
    if isinstance(cell, np.datetime64):
        return float(seconds_of(cell))
    if isinstance(cell, datetime):
        return since_1970(cell)
    if isinstance(cell, date):
        return (cell - EPOCH.date()).total_seconds()
    # A period of pandas stands for its start.
    return as_date(cell.to_timestamp()) if hasattr(cell, "to_timestamp") else None


def since_1970(moment: datetime) -> float:
    """A time with no zone is taken to be in UTC."""
    return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds()


def seconds_of(times: Any) -> np.ndarray:
    """Convert NumPy's dates or durations. Going by microseconds makes units agree."""
    ticks = times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def floats_of(values: np.ndarray, kind: str) -> np.ndarray | None:
    """Return a column as floats if its dtype says that it is of this kind."""
    if values.dtype.kind == ("M" if kind == "date" else "m"):
        return seconds_of(values)
    return values if kind == "number" and values.dtype.kind in "fiub" else None


def cells_of(values: np.ndarray) -> list:
    # `tolist` would turn nanoseconds into integers.
    return list(values) if values.dtype.kind in "mM" else values.tolist()
