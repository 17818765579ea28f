"""Reads one input of a graph as the tabular reader reads a column."""

from contextlib import suppress
from typing import Any

import numpy as np

from sknn._tabular.features.encoding import look_up
from sknn._tabular.reading.cells import GAP_WORDS
from sknn._tabular.reading.column_reader import ColumnReader
from sknn._tabular.reading.levels import Levels
from sknn.onnx._functions import map_keys
from sknn.onnx._tensor import Tensor

_PLAIN_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?\s*"
# ONNX's text has no gap. Besides "", these are what Python makes of one.
_TEXT_GAPS = "", "None", "nan", "<NA>"


def floats_of(column: ColumnReader, cells: Any) -> Any:
    """Return a column's numbers, or its dates in seconds, as float64."""
    is_text = cells.dtype == object
    # Integers would mostly be a frame's own ticks, or digits such as 20200304.
    if column.kind == "date" and cells.dtype != np.float64:
        raise ValueError(
            f"Column {column.name!r} holds dates, which ONNX cannot parse. Give it as "
            "float64 seconds since 1970, in the sample and in requests."
        )
    if is_text and not column.is_plain_text:
        raise ValueError(
            f"Column {column.name!r} holds numbers, and ONNX cannot parse its text. "
            "Give it as floats, with NaN for gaps, in the sample and in requests."
        )
    if is_text:
        # Only text can carry the markers and IDs that are levels beside the numbers.
        is_number = Tensor([[True]], "RegexFullMatch", cells, pattern=_PLAIN_NUMBER)
        cells = np.where(is_number, cells, np.array("NaN", object))
    return cells.astype(np.float64)


def codes_of(column: ColumnReader, cells: Any) -> Any:
    assert column.levels
    if cells.dtype == object:
        return _codes_of_text(column.levels, cells)
    is_real = cells.dtype.kind == "f"
    cells = cells.astype(np.float64 if is_real else np.int64)
    keys = _numeric_keys(column.levels, cells.dtype)
    if not (len(keys) or column.quantities) and any(column.levels.codes):
        raise ValueError(
            f"Column {column.name!r} holds text, but the sample does not have text "
            "there. Choose a sample row that has no gap in it."
        )
    # The search needs a key, even where no level is a number.
    keys = np.union1d(keys, [0])
    place = np.searchsorted(keys, cells)
    known = np.array([column.levels.code_of(key) for key in keys.tolist()])
    is_known = look_up(keys, place) == cells
    codes = np.where(is_known, look_up(known, place), 0)
    return (
        np.where(np.isnan(cells), column.levels.code_of(None), codes)
        if is_real
        else codes
    )


def _codes_of_text(levels: Levels, cells: Tensor) -> Tensor:
    """ONNX cannot fold text as the reader does, so the likely spellings are listed."""
    names = [name for name in levels.codes if name is not None]
    spellings = (
        respell(name.strip())
        for name in [*names, *sorted(GAP_WORDS)]
        for respell in (str, str.lower, str.upper, str.title)
    )
    codes = {text: levels.code_of(text) for text in spellings}
    codes |= dict.fromkeys(_TEXT_GAPS, levels.code_of(None))
    codes |= {name: levels.codes[name] for name in names}
    # The operator needs a key, even where no level is text.
    codes = {text: code for text, code in codes.items() if code or not text}
    return map_keys(cells, codes, 0)


def _numeric_keys(levels: Levels, dtype: np.dtype) -> np.ndarray:
    """Return the numbers of this type that name a level."""
    keys = []
    for label in [*levels.codes, *levels.parsed_codes]:
        with suppress(TypeError, ValueError, OverflowError):
            keys.append(dtype.type(label))
    found = np.array(keys, dtype)
    return found[found == found]
