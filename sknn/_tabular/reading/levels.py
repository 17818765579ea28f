"""The levels of a column, and which of them a cell holds."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from sknn._tabular.reading import cells
from sknn._tabular.reading.cells import DATES, DURATIONS, LARGEST, NUMBERS
from sknn._tabular.reading.format1 import plain_value
from sknn._tabular.reading.spelling import tidy


def label_of(cell: Any) -> str | None:
    """Name a level, so that 1, 1.0 and "1" are the same one. A gap's name is None."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if cells.is_gap(cell):
        return None
    if isinstance(cell, DATES):
        return str(cells.as_date(cell))
    if isinstance(cell, DURATIONS):
        return str(cells.as_number(cell))
    if isinstance(cell, np.floating):
        cell = float(cell)
    is_whole = isinstance(cell, NUMBERS) and abs(cell) < LARGEST and cell == int(cell)
    return str(int(cell) if is_whole else cell)


class Levels:
    """The codes of a column's levels. They count from 1, and 0 is any other."""

    def __init__(self, names: list[str | None], *, is_literal: bool = False) -> None:
        """If literal, another case or spacing makes a cell another level."""
        self.codes = {name: code for code, name in enumerate(names, 1)}
        self._is_literal = is_literal

    def code_of(self, cell: Any) -> int:
        label = cell if type(cell) is str else label_of(cell)
        if code := self.codes.get(label):
            return code
        if not isinstance(cell, str) and (code := self.parsed_codes.get(label)):
            return code
        if self._is_literal:
            return 0
        matches = self._similar.get(_folded(label))
        if matches is None and cells.is_gap_word(label or ""):
            matches = (
                [self.codes[None]] if None in self.codes else self._similar.get(None)
            )
        return matches[0] if matches and len(matches) == 1 else 0

    @cached_property
    def parsed_codes(self) -> dict[str | None, int]:
        """A CSV reader may take a later batch's "01" for 1, or its "True" for True."""
        # Reversed, so that the commoner of two spellings has the last word.
        pairs = reversed(self.codes.items())
        return {_parsed_label(name): code for name, code in pairs if name is not None}

    @cached_property
    def _similar(self) -> dict[str | None, list[int]]:
        """Return the codes of each folded name, and under None those of all gaps."""
        similar = defaultdict[str | None, list[int]](list)
        for name, code in self.codes.items():
            similar[_folded(name)].append(code)
            if cells.is_gap_word(name or ""):
                similar[None].append(code)
        return similar


def _folded(label: str | None) -> str:
    return "".join(tidy(label or "").casefold().split())


def _parsed_label(text: str) -> str:
    if (word := text.strip().lower()) in cells.TRUTH_VALUES:
        return str(cells.TRUTH_VALUES[word])
    if word and (seconds := plain_value(text, "date")) is not None:
        return str(seconds)
    for kind in int, float:  # in this order, as a float would round long IDs
        with suppress(ValueError):
            return label_of(kind(word)) or text
    return text
