"""Reads a column of numbers or dates strictly, in the format that `fit` chose."""

import math
import re
import warnings
from typing import Any

from sknn._tabular.reading import cells, clock_formats, date_formats, number_formats
from sknn._tabular.reading.format1 import plain_value
from sknn._tabular.reading.spelling import Spelling, settle

FORMATS: dict[str, Any] = {"number": number_formats, "date": date_formats}
CONVERTERS = {"number": cells.as_number, "date": cells.as_date}

_MARKER = re.compile(r"\D*|\s*(?:[<>≤≥]|\d[\d.,]*\s*\+).*", re.DOTALL)


def is_marker(text: str) -> bool:
    """Recognise text that stands in place of a value: a word, or a bound as in "<5"."""
    return bool(_MARKER.fullmatch(text))


def stray_kind(text: str, spelling: Spelling | None) -> str | None:
    """Class a cell with digits that its column cannot read: its unit, else None."""
    is_code = spelling is None or re.fullmatch(r"\d+[A-Z]+", text)
    return None if is_code or spelling is None else spelling.unit


def values_of(spellings: dict[str, Spelling], column: dict) -> dict[str, float]:
    """Return the value of each text that is in the column's unit and is unambiguous."""
    unit = column.get("unit", "")
    units = {spelling.unit for spelling in spellings.values()} - {unit}
    if not units:
        return settle(spellings, column["formats"])
    accepted = {unit}
    if unit.lower() not in {*number_formats.SCALES, clock_formats.UNIT}:
        accepted.add("")
    # A currency does not change the size of a plain number, as "%" or "kg" may.
    if not unit and len(units) == 1 and number_formats.is_currency(*units):
        accepted |= units
    suited = {
        text: spelling
        for text, spelling in spellings.items()
        if spelling.unit in accepted or not (spelling.unit or spelling.values[0])
    }
    return settle(suited, column["formats"])


class Quantities:
    """Turns the cells of one column into floats, with NaN for gaps and markers."""

    def __init__(self, column: dict[str, Any], name: Any) -> None:
        self._column, self._name, self.kind = column, name, column["kind"]
        self._convert, self._spell = CONVERTERS[self.kind], FORMATS[self.kind].spell

    def read_one(self, cell: Any, is_lenient: bool) -> float:
        if type(cell) is float and self.kind == "number":
            return cell
        value = None if isinstance(cell, str) else self._convert(cell)
        return self.read([cell], is_lenient)[0] if value is None else value

    def read(self, distinct: list, is_lenient: bool) -> list[float]:
        """If lenient, a cell that cannot be read is a gap rather than an error."""
        if self._column.get("is_literal"):
            return list(map(self._literal_value, distinct))
        spellings = {
            cell: spelling
            for cell in distinct
            if isinstance(cell, str) and (spelling := self._spell(cell))
        }
        settled = values_of(spellings, self._column)
        values: list = [
            settled.get(cell) if isinstance(cell, str) else self._convert(cell)
            for cell in distinct
        ]
        strays: list[str] = []
        for place, cell in enumerate(distinct):
            if values[place] is None:
                values[place] = self._misfit(cell, spellings, strays, is_lenient)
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

    def _misfit(
        self, cell: Any, spellings: dict, strays: list[str], is_lenient: bool
    ) -> float:
        """Return the value of a cell that is not in the format, or refuse the cell."""
        column, text = self._column, str(cell)
        if is_lenient or cells.is_gap_word(text):
            return math.nan
        spelling = spellings.get(text)
        if is_marker(text) and column.get("has_markers"):
            return math.nan
        if self.kind == "number" and text.strip().lower() in cells.TRUTH_VALUES:
            return cells.TRUTH_VALUES[text.strip().lower()]
        if not is_marker(text) and stray_kind(text, spelling) in column.get(
            "strays", ()
        ):
            strays.append(text)
            return math.nan
        # pandas reads a column of dates such as "20200304" as integers.
        if isinstance(cell, cells.NUMBERS) and (
            date := re.fullmatch(r"(\d{8})(\.0)?", text)
        ):
            return self.read([date[1]], is_lenient)[0]
        raise ValueError(
            f"Column {self._name!r} of X held {self.kind}s in fit, but now holds "
            f"{cell!r}{self._cause(spelling)}."
        )

    def _cause(self, spelling: Spelling | None) -> str:
        if spelling is None:
            return ""
        if spelling.unit != (unit := self._column.get("unit", "")):
            return f", and the unit in fit was {unit!r}" if unit else ", with a unit"
        return f", which is ambiguous: it fits {' and '.join(spelling.formats)}"
