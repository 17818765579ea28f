"""Reads a column of numbers or dates strictly, in the format that `fit` chose."""

import math
import re
import warnings
from functools import cached_property
from typing import Any

from sknn._tabular.reading import cells, clock_formats, date_formats, number_formats
from sknn._tabular.reading.format1 import plain_value
from sknn._tabular.reading.levels import label_of
from sknn._tabular.reading.spelling import Spelling, settle

FORMATS: dict[str, Any] = {"number": number_formats, "date": date_formats}
CONVERTERS = {"number": cells.as_number, "date": cells.as_date}

ROUGH_VALUE = re.compile(r"\s*(?:[<>≤≥~≈]|-?\d[\d.,]*\s*[+*])")
"""The start of a bound, an estimate or a footnoted value: "<5", "10+", "~5", "5*"."""
_DIGIT = re.compile(r"\d")


def is_marker(text: str) -> bool:
    """Recognise text that stands in place of a value: a word, or a rough value."""
    return not _DIGIT.search(text) or bool(ROUGH_VALUE.match(text))


def own_formats(kind: str, unit: str) -> list[str]:
    """Return the formats of a column that held no text: those that Python writes."""
    if kind == "date":
        return [date_formats.ISO]
    return [clock_formats.HOURS if unit == clock_formats.UNIT else number_formats.PLAIN]


def stray_kind(cell: Any, spelling: Spelling | None) -> str | None:
    """Class a cell with digits that its column cannot read: by its unit, or as None."""
    if spelling is None or re.fullmatch(r"\d+[A-Z]+", cell):  # a code, such as "12B"
        return None
    return spelling.unit


def values_of(
    spellings: dict[str, Spelling], formats: list[str], unit: str
) -> dict[str, float]:
    """Return the value of each text that is in the column's unit and is unambiguous."""
    others = {spelling.unit for spelling in spellings.values()} - {unit}
    if not others:
        return settle(spellings, formats)
    accepted = {unit, ""} if number_formats.may_be_omitted(unit) else {unit}
    # A currency does not change the size of a plain number, as "%" or "kg" may.
    if not unit and len(others) == 1 and number_formats.is_currency(*others):
        accepted |= others
    suited = {
        text: spelling
        for text, spelling in spellings.items()
        if spelling.unit in accepted or not (spelling.unit or spelling.values[0])
    }
    return settle(suited, formats)


class Quantities:
    """Turns the cells of one column into floats, with NaN for gaps and markers."""

    def __init__(self, column: dict[str, Any], name: Any) -> None:
        self._column, self._name, self.kind = column, name, column["kind"]
        self._convert, self._spell = CONVERTERS[self.kind], FORMATS[self.kind].spell
        self._unit = column.get("unit", "")

    def read_one(self, cell: Any) -> float:
        if isinstance(cell, float) and self.kind == "number":
            return cell
        value = None if isinstance(cell, str) else self._convert(cell)
        return self.read([cell])[0] if value is None else value

    def read(self, distinct: list) -> list[float]:
        """Return the values of some cells, or refuse one that has none."""
        if self._column.get("is_literal"):
            return list(map(self._literal_value, distinct))
        spellings = {
            cell: spelling
            for cell in distinct
            if isinstance(cell, str) and (spelling := self._spell(cell))
        }
        settled = values_of(spellings, self._column["formats"], self._unit)
        values: list = [
            settled.get(cell) if isinstance(cell, str) else self._convert(cell)
            for cell in distinct
        ]
        strays = []
        for place, cell in enumerate(distinct):
            if values[place] is None:
                values[place] = self._value_of_misfit(cell)
            if values[place] is None:
                self._check_stray(cell, spellings.get(cell))
                values[place] = math.nan
                strays.append(cell)
        if strays and not self._column.get("is_code"):
            warnings.warn(
                f"Column {self._name!r} of X holds cells such as {strays[0]!r} that "
                f"are not {self.kind}s in its format. As in fit, they have no value.",
                stacklevel=2,
            )
        return values

    def _literal_value(self, cell: Any) -> float:
        is_text = isinstance(cell, str)
        value = plain_value(cell, self.kind) if is_text else self._convert(cell)
        return math.nan if value is None else value

    @cached_property
    def _markers(self) -> set[str | None]:
        return set(self._column.get("levels", ()))

    def _value_of_misfit(self, cell: Any) -> float | None:
        """Return NaN for a gap or a marker, or undo what a CSV reader has done."""
        text = str(cell)
        if cells.is_gap_word(text) or label_of(cell) in self._markers:
            return math.nan
        if is_marker(text) and self._column.get("has_markers"):
            return math.nan
        if self.kind == "number":
            return cells.TRUTH_VALUES.get(text.strip().lower())
        # Dates such as "20200304" come as integers, or beside a gap as floats.
        digits = re.fullmatch(r"(\d{8})(\.0)?", text)
        spelling = digits and self._spell(digits[1])
        return spelling.values[0] if spelling else None

    def _check_stray(self, cell: Any, spelling: Spelling | None) -> None:
        """Refuse a cell that cannot be read, unless `fit` saw others of its kind."""
        is_familiar = stray_kind(cell, spelling) in self._column.get("strays", ())
        if is_familiar and not is_marker(str(cell)):
            return
        cause = ""
        if spelling and spelling.unit != self._unit:
            cause = f", and the unit in fit was {self._unit or None!r}"
        elif spelling:
            cause = f", which is ambiguous: it fits {' and '.join(spelling.formats)}"
        raise ValueError(
            f"Column {self._name!r} of X held {self.kind}s in fit, but now holds "
            f"{cell!r}{cause}."
        )
