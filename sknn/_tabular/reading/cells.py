"""The cells of one column, as numbers, as seconds or as the names of levels."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

# Infinities become this, which is beyond real data and can still be squared.
LARGEST = 1e100
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
NUMBERS: Any = (Real, Decimal, np.bool_)
DATES = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64, time)
"""A time of day counts from midnight."""


def is_gap(value: Any) -> bool:
    """Recognise None, NaN, NaT, and pandas' NA, which is neither true nor false."""
    if value is None:
        return True
    differs = value != value
    return differs is True or differs is np.True_ or type(value).__name__ == "NAType"


def _label(value: Any) -> str | None:
    """Name a level, so that 1, 1.0 and "1" are the same one."""
    if is_gap(value):
        return None
    if isinstance(value, DATES + DURATIONS):
        return str(parse(value, "date" if isinstance(value, DATES) else "number"))
    is_whole = (
        isinstance(value, NUMBERS) and abs(value) < LARGEST and value == int(value)
    )
    return str(int(value) if is_whole else value)


def _cells(values: np.ndarray) -> list:
    # `tolist` would turn nanoseconds into integers.
    return list(values) if values.dtype.kind in "mM" else values.tolist()


def labels(values: np.ndarray) -> list[str | None]:
    return [cell if type(cell) is str else _label(cell) for cell in _cells(values)]


def parse(value: Any, kind: str) -> float | None:
    """Return a number, or a date in seconds. A gap is NaN, and a misfit is None."""
    if isinstance(value, str):
        text = value.strip()
        try:
            if kind == "number" or not text:
                return float(text or "nan")
            value = datetime.fromisoformat(text) if ISO_DATE.match(text) else text
        except ValueError:
            return None
    if is_gap(value):
        return math.nan
    if kind == "number":
        if isinstance(value, np.timedelta64):
            return float(_seconds(value))
        if isinstance(value, timedelta):
            return value.total_seconds()
        if isinstance(value, time):
            moment = datetime.combine(EPOCH.date(), value, UTC)
            return (moment - EPOCH).total_seconds()
        if isinstance(value, NUMBERS):
            return float(value)
    elif isinstance(value, np.datetime64):
        return float(_seconds(value))
    elif isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH).total_seconds()
    elif isinstance(value, date):
        return (value - EPOCH.date()).total_seconds()
    elif hasattr(value, "to_timestamp"):  # a period of pandas
        return parse(value.to_timestamp(), kind)
    return None


def _seconds(times: Any) -> np.ndarray:
    """Count from 1970 for dates. Going by microseconds makes all units agree."""
    ticks = times.astype(f"{times.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def floats(values: np.ndarray, kind: str, is_lenient: bool) -> np.ndarray:
    if values.dtype.kind == ("M" if kind == "date" else "m"):
        return _seconds(values)
    if kind == "number" and values.dtype.kind in "fiub":
        return values
    cells = _cells(values)
    parsed = [parse(cell, kind) for cell in cells]
    if not is_lenient and None in parsed:
        raise ValueError(f"now holds {cells[parsed.index(None)]!r}")
    return np.array(parsed, np.float64)


class Levels:
    """The codes of a text column's levels. They count from 1, and 0 is any other."""

    def __init__(self, names: list[str | None]) -> None:
        self._codes = {name: code for code, name in enumerate(names, 1)}

    def codes(self, values: np.ndarray) -> list[int]:
        known = self._codes
        return [
            known.get(cell, 0) if type(cell) is str else self._code_of_value(cell)
            for cell in _cells(values)
        ]

    def _code_of_value(self, value: Any) -> int:
        label = _label(value)
        return self._codes.get(label) or self._parsed_codes.get(label, 0)

    @cached_property
    def _parsed_codes(self) -> dict[str | None, int]:
        """A CSV reader may take a later batch's "01" for 1, or its "True" for True."""
        # Reversed, so that the commoner of two spellings has the last word.
        pairs = reversed(self._codes.items())
        return {_parsed_label(name): code for name, code in pairs if name is not None}


def _parsed_label(text: str) -> str:
    if (word := text.strip().lower()) in ("true", "false"):
        return str(int(word == "true"))
    if (seconds := parse(text, "date")) is not None and word:
        return str(seconds)
    for kind in int, float:  # in this order, as a float would round long IDs
        with suppress(ValueError):
            return _label(kind(word)) or text
    return text
