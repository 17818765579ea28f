"""Sorts the cells of a column into values, gaps, markers and strays."""

import math
import re
from collections import Counter
from typing import Any

from sknn._tabular.reading import cells, clock_formats, number_formats
from sknn._tabular.reading.levels import label_of
from sknn._tabular.reading.quantities import (
    CONVERTERS,
    FORMATS,
    ROUGH_VALUE,
    is_marker,
    own_formats,
    values_of,
)
from sknn._tabular.reading.spelling import Spelling

# Of the cells that are neither gaps nor markers, this share must be in one format.
READ_SHARE = 0.9
# Markers may fill any share of the rows, if this share of distinct cells are values.
DISTINCT_READ_SHARE = 0.8
# Text that is written this often is meant, so it is a marker rather than a typo.
MARKER_ROWS = 5
# A column's text is not parsed if most of this many distinct cells are not values.
SAMPLE_CELLS = 200
# So few distinct cells make good levels in any mix of units, and need no warning.
FEW_LEVELS = 20
# Digits may be IDs if they repeat more often than this, for each distinct cell.
REPEAT_SHARE = 0.05
# Seats such as "17C" and scores such as "2/3" only look like numbers in many units.
_CODE = re.compile(r"\d+([A-F]|/\d+)")
# A few kinds, such as "4G" and "TOP1", only look like numbers of grams or of pa'anga.
_KIND = re.compile(r"\d+[A-Z]|[A-Z]+\d+")


class Census:
    """A marker stands in place of a value. A stray has digits, but cannot be read."""

    def __init__(self, kind: str, counts: Counter) -> None:
        self.kind, self._counts = kind, counts
        texts = [cell for cell in counts if isinstance(cell, str)]
        self.spellings = _spellings(kind, texts)
        self.values = {
            cell: value
            for cell in counts
            if not isinstance(cell, str)
            and (value := CONVERTERS[kind](cell)) is not None
            and not math.isnan(value)
        }
        self._units = self._count_units()
        self.unit = _commonest(self._units)
        suited = [one for one in self.spellings.values() if one.unit in (self.unit, "")]
        self.formats = own_formats(kind, self.unit)
        if suited:
            self.formats = FORMATS[kind].choose_formats(suited)
        self.values |= values_of(self.spellings, self.formats, self.unit)
        self.gaps: list = []
        self.markers: list = []
        self.strays: list = []
        for cell in counts if self.spellings or self.values else ():
            if cell not in self.values:
                self._group_of(cell).append(cell)

    def rows_of(self, group: Any) -> int:
        return sum(map(self._counts.__getitem__, group))

    def is_convincing(self) -> bool:
        """Tell whether the column is best read as this kind of value."""
        n_read, n_distinct = self.rows_of(self.values), len(self.values)
        n_agreeing = min(n_read, self._units[self.unit])
        if not n_read or n_agreeing < READ_SHARE * (n_read + self.rows_of(self.strays)):
            return False
        if (
            self.unit
            and n_distinct <= FEW_LEVELS
            and all(map(_KIND.fullmatch, map(str, self.values)))
        ):
            return False
        # Bounds such as "<0.2" and "<0.5" are many, but are all one way of marking.
        n_markers = len({str(cell).strip(" 0123456789.,-") for cell in self.markers})
        return n_read >= READ_SHARE * (n_read + self.rows_of(self.markers)) or (
            n_distinct >= DISTINCT_READ_SHARE * (n_distinct + n_markers)
        )

    def conflict(self) -> str:
        """Say why cells that look like values do not make a column of them, if so."""
        n_spelled = self.rows_of(self.spellings)
        unspelled = [cell for cell in self.strays if cell not in self.spellings]
        if n_spelled <= READ_SHARE * (n_spelled + self.rows_of(unspelled)):
            return ""
        if self._units[self.unit] < READ_SHARE * self._units.total():
            units = [repr(unit or None) for unit, _ in self._units.most_common(2)]
            n_measures = sum(not _CODE.fullmatch(text) for text in self.spellings)
            is_loss = n_measures > FEW_LEVELS
            return f"it mixes the units {' and '.join(units)}" if is_loss else ""
        for text in self.strays:
            if text in self.spellings and len(self.spellings[text].values) > 1:
                doubt = "day and month" if self.kind == "date" else "formats"
                formats = " and ".join(self.spellings[text].formats)
                return f"its {doubt} cannot be told apart: {text!r} fits {formats}"
        return ""

    def has_words(self) -> bool:
        """Tell whether some text, even a space, stands in place of a value."""
        return any(isinstance(cell, str) and cell for cell in self.markers + self.gaps)

    def is_code(self) -> bool:
        """Tell whether digits were kept as text on purpose, as IDs and postcodes are.

        A CSV reader makes numbers of them, unless a word, a space or a code like "2A"
        stops it. Digits that hardly repeat would teach nothing as levels.
        """
        digits = ((label_of(cell) or "").strip() for cell in self.values)
        if self.kind != "number" or self.unit or not all(map(str.isdigit, digits)):
            return False
        texts = [cell for cell in self.values if isinstance(cell, str)]
        is_padded = any(len(text) > 1 and text[0] == "0" for text in texts)
        if is_padded or self.strays:
            return True
        n_repeats = self.rows_of(texts) - len(texts)
        is_bare = all(map(str.isdigit, texts)) and not self.has_words()
        return is_bare and n_repeats > REPEAT_SHARE * len(texts)

    def _group_of(self, cell: Any) -> list:
        text = str(cell)
        if cells.is_gap(cell) or cells.is_gap_word(text):
            return self.gaps
        is_meant = cell not in self.spellings and self._counts[cell] >= MARKER_ROWS
        return self.markers if is_meant or is_marker(text) else self.strays

    def _count_units(self) -> Counter:
        """Count the rows in each unit. A bare zero is right in any."""
        units: Counter = Counter()
        n_zeros = 0
        for text, (_, values, unit) in self.spellings.items():
            if unit or values[0]:
                units[unit] += self._counts[text]
            else:
                n_zeros += self._counts[text]
        for cell in self.values:
            is_duration = isinstance(cell, cells.DURATIONS)
            units[clock_formats.UNIT if is_duration else ""] += self._counts[cell]
        # People leave out a currency, or a unit that most cells beside it have.
        n_bare = units.pop("", 0)
        unit = _commonest(units)
        is_implied = number_formats.is_currency(unit) or (
            units[unit] > n_bare and number_formats.may_be_omitted(unit)
        )
        units[unit if is_implied else ""] += n_bare
        units[_commonest(units)] += n_zeros
        return units


def _commonest(units: Counter) -> str:
    return max(units, key=units.__getitem__, default="")


def _spellings(kind: str, texts: list[str]) -> dict[str, Spelling]:
    """Spell each text, or none if a sample shows that the column is something else."""
    spell = FORMATS[kind].spell
    if len(texts) > SAMPLE_CELLS:
        sample = texts[:: len(texts) // SAMPLE_CELLS]
        n_fitting = sum(bool(spell(text) or ROUGH_VALUE.match(text)) for text in sample)
        if 2 * n_fitting < len(sample):
            return {}
    return {text: spelling for text in texts if (spelling := spell(text))}
