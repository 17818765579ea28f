"""Decides what each column holds. A schema is a list of plain dicts, one a column:

name        The column's name, or None if the table has no names.
kind        "number", "date", "levels" or "ignored".
gaps        The share of its cells that are missing.
levels      The names of its levels, commonest first. Numbers and dates may have some.
formats     The formats of its numbers or dates, and `unit`, what they count.
has_markers Whether text such as "<LOD" or "unknown" may stand in place of a value.
strays      The kinds of cell with digits that `fit` could not read, by `stray_kind`.
is_code     Whether its numbers may be IDs, so that each is a level as well.
is_literal  Whether it is read as `format1` says.
"""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from sknn._tabular.reading import cells, clock_formats, date_formats, number_formats
from sknn._tabular.reading.levels import label_of
from sknn._tabular.reading.quantities import (
    CONVERTERS,
    FORMATS,
    is_marker,
    stray_kind,
    values_of,
)
from sknn._tabular.reading.spelling import Spelling

Column = dict[str, Any]

# Of the cells that are neither gaps nor markers, this share must be in one format.
READ_SHARE = 0.9
# Markers may fill any share of the rows, if this share of distinct cells are values.
DISTINCT_READ_SHARE = 0.8
# A column's text is not parsed if most of this many distinct cells are not values.
SAMPLE_CELLS = 200
# With this share of cells that occur once, a column names rows and teaches nothing.
UNIQUE_SHARE = 0.95
# The same goes for half such cells, if they are sentences of this many words.
SENTENCE_WORDS = 4
# A few distinct cells make good levels, whatever they are, and need no warning.
FEW_LEVELS = 20

_OWN_FORMATS = {"number": [number_formats.PLAIN], "date": [date_formats.ISO]}


class Finding(NamedTuple):
    column: Column | None
    concern: str = ""
    """What the user should know of it, as the end of a sentence."""


def describe(values: np.ndarray, is_category: bool) -> Finding:
    """Decide what a column holds. The finding has a column, but for its name."""
    concern = ""
    for kind in () if is_category else CONVERTERS:
        if (floats := cells.floats_of(values, kind)) is not None:
            return Finding(_typed(kind, floats, values.dtype.kind == "m"))
    counts = Counter(cells.cells_of(values))
    for kind in () if is_category else ("date", "number"):
        found = _quantity(kind, counts)
        if found.column:
            return found
        concern = concern or found.concern
    return _levels(counts, concern)


def _ignored_if_constant(column: Column, n_distinct: int) -> Column:
    return column if n_distinct > 1 else {"kind": "ignored", "gaps": column["gaps"]}


def _typed(kind: str, floats: np.ndarray, is_duration: bool) -> Column:
    is_gap = np.isnan(floats)
    column = {"kind": kind, "gaps": float(is_gap.mean()), "formats": _OWN_FORMATS[kind]}
    if is_duration:
        column |= {"unit": clock_formats.UNIT, "formats": [clock_formats.HOURS]}
    varies = not is_gap.all() and (is_gap.any() or floats.min() < floats.max())
    return _ignored_if_constant(column, 1 + varies)


def _labelled(counts: dict[Any, int]) -> Counter:
    labels: Counter = Counter()
    for cell, count in counts.items():
        labels[label_of(cell)] += count
    return labels


def _levels(counts: Counter, concern: str) -> Finding:
    labels = _labelled(counts)
    n_gaps = sum(n for label, n in labels.items() if not (label or "").strip())
    n_present = labels.total() - n_gaps
    unique = [label for label, count in labels.items() if label and count == 1]
    is_prose = 2 * len(unique) > n_present and (
        sum(len(label.split()) for label in unique) >= SENTENCE_WORDS * len(unique)
    )
    fewest = 1
    if len(unique) > FEW_LEVELS and (
        is_prose or len(unique) > UNIQUE_SHARE * n_present
    ):
        fewest = 2
        concern = concern or "it holds free text or IDs, so few of its cells repeat"
    column = {
        "kind": "levels",
        "gaps": n_gaps / labels.total(),
        "levels": [label for label, count in labels.most_common() if count >= fewest],
    }
    concern = concern and f"is read as levels, since {concern}"
    return Finding(_ignored_if_constant(column, len(labels)), concern)


def _spellings(kind: str, texts: list[str]) -> dict[str, Spelling]:
    """Spell each text, or none if a sample shows that the column is something else."""
    spell = FORMATS[kind].spell
    if len(texts) > SAMPLE_CELLS:
        sample = texts[:: len(texts) // SAMPLE_CELLS]
        if 2 * sum(spell(text) is not None for text in sample) < len(sample):
            return {}
    return {text: spelling for text in texts if (spelling := spell(text))}


def _quantity(kind: str, counts: Counter) -> Finding:
    """Try a column as numbers or as dates. The finding has no column if it is not."""
    texts = [cell for cell in counts if isinstance(cell, str)]
    spellings = _spellings(kind, texts)
    typed = {
        cell: value
        for cell in counts
        if not isinstance(cell, str) and (value := CONVERTERS[kind](cell)) is not None
    }
    gaps = {cell for cell, value in typed.items() if math.isnan(value)}
    if not spellings and len(typed) == len(gaps):
        return Finding(None)
    units = _units(spellings, typed.keys() - gaps, counts)
    column: Column = {"kind": kind, "unit": _main_unit(units)}
    column["formats"] = _formats(kind, spellings, column["unit"])
    values = typed | values_of(spellings, column)

    misfits = {cell: n for cell, n in counts.items() if cell not in values}
    gap_words = {cell for cell in misfits if cells.is_gap_word(str(cell))}
    misfits = {cell: n for cell, n in misfits.items() if cell not in gap_words}
    strays = [cell for cell in misfits if not is_marker(str(cell))]
    n_gaps = sum(counts[cell] for cell in gaps | gap_words)
    n_present = counts.total() - n_gaps
    n_read, n_distinct = n_present - sum(misfits.values()), len(values) - len(gaps)
    n_words = sum(not any(map(str.isdigit, str(cell))) for cell in misfits)
    if min(n_read, units[column["unit"]]) < READ_SHARE * (
        n_read + sum(counts[cell] for cell in strays)
    ):
        return Finding(None, _conflict(spellings, values, units, counts, n_present))
    if n_read < READ_SHARE * n_present and n_distinct < DISTINCT_READ_SHARE * (
        n_distinct + max(n_words, 1)
    ):
        return Finding(None)

    column["gaps"] = n_gaps / counts.total()
    has_words = any(map(str.strip, gap_words)) or len(strays) < len(misfits)
    is_code = kind == "number" and _is_code(spellings, has_words, strays)
    kinds = [stray_kind(str(cell), spellings.get(cell)) for cell in strays]
    column["has_markers"] = is_code or has_words
    column["strays"] = list(dict.fromkeys(kinds + [None] * is_code))
    column["is_code"] = is_code
    if is_code:
        levels = _levels(counts, "").column or {}
        column["levels"] = levels.get("levels", [])
    elif repeated := [label for label, n in _labelled(misfits).most_common() if n > 1]:
        column["levels"] = repeated
    concern = ""
    if strays and not is_code:
        concern = f"has cells such as {strays[0]!r} that are not {kind}s in its format"
        concern += ", so they have no value"
    n_values = len({value for value in values.values() if not math.isnan(value)})
    n_others = len(misfits) + bool(n_gaps)
    return Finding(_ignored_if_constant(column, n_values + n_others), concern)


def _units(spellings: dict[str, Spelling], typed: set, counts: Counter) -> Counter:
    """Count the rows in each unit. A bare number may be money, and zero is anything."""
    units: Counter = Counter()
    n_zeros = 0
    for text, (_, values, unit) in spellings.items():
        if unit or values[0]:
            units[unit] += counts[text]
        else:
            n_zeros += counts[text]
    for cell in typed:
        is_duration = isinstance(cell, cells.DURATIONS)
        units[clock_formats.UNIT if is_duration else ""] += counts[cell]
    if currencies := list(filter(number_formats.is_currency, units)):
        units[max(currencies, key=units.__getitem__)] += units.pop("", 0)
    units[_main_unit(units)] += n_zeros
    return units


def _main_unit(units: Counter) -> str:
    return max(units, key=units.__getitem__, default="")


def _formats(kind: str, spellings: dict[str, Spelling], unit: str) -> list[str]:
    suited = [
        spelling for spelling in spellings.values() if spelling.unit in (unit, "")
    ]
    if suited:
        return FORMATS[kind].choose_formats(suited)
    return [clock_formats.HOURS] if unit == clock_formats.UNIT else _OWN_FORMATS[kind]


def _is_code(spellings: dict[str, Spelling], has_words: bool, strays: list) -> bool:
    """Tell whether digits were kept as text on purpose, as IDs and postcodes are.

    A CSV reader makes numbers of them, unless a word or a code such as "2A" stops it.
    """
    if not spellings or not all(
        text.strip().isdigit()
        for text in spellings
        if stray_kind(text, spellings[text]) is not None
    ):
        return False
    has_padding = any(len(text) > 1 and text[0] == "0" for text in spellings)
    return has_padding or bool(strays) or not has_words


def _conflict(
    spellings: dict[str, Spelling],
    values: dict,
    units: Counter,
    counts: Counter,
    n_present: int,
) -> str:
    """Say why cells that nearly all look like values do not make a column of them."""
    if sum(counts[text] for text in spellings) < READ_SHARE * n_present:
        return ""
    if len(units) > 1:
        first, second = (
            repr(unit) if unit else "none" for unit, _ in units.most_common(2)
        )
        return f"it mixes units: {first} and {second}" * (len(spellings) > FEW_LEVELS)
    text = next(text for text in spellings if text not in values)
    formats = spellings[text].formats
    is_date = "%d" in formats[0]
    doubt = "day and month" if is_date else "formats"
    return f"its {doubt} cannot be told apart: {text!r} fits {' and '.join(formats)}"
