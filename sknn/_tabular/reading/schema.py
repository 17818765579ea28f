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

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sknn._tabular.reading import cells, clock_formats
from sknn._tabular.reading.census import FEW_LEVELS, Census
from sknn._tabular.reading.levels import label_of
from sknn._tabular.reading.quantities import own_formats, stray_kind

Column = dict[str, Any]

# With the first share of cells that occur once, a column teaches little, and the user
# is warned. With the second it only names rows, and such cells are not even stored.
RARE_SHARE, UNIQUE_SHARE = 0.8, 0.95
# Half such cells count as all, if they are sentences of this many words.
SENTENCE_WORDS = 4


class Finding(NamedTuple):
    column: Column
    """All of the column's entry in the schema but its name."""
    concern: str = ""
    """What the user should know of it, as the end of a sentence."""
    values: dict[Any, float] | None = None
    """The value of each cell that has one, if the cells had to be parsed."""


def describe(values: np.ndarray, is_category: bool) -> Finding:
    """Decide what a column holds."""
    # Dates go first, as "20200304" and "03/2020" would also pass for numbers.
    kinds = () if is_category else ("date", "number")
    for kind in kinds:
        if (floats := cells.floats_of(values, kind)) is not None:
            unit = clock_formats.UNIT if values.dtype.kind == "m" else ""
            return Finding(_typed(kind, floats, unit))
    counts, conflict = Counter(cells.cells_of(values)), ""
    for kind in kinds:
        census = Census(kind, counts)
        if census.is_convincing():
            return _parsed(census, counts)
        conflict = conflict or census.conflict()
    return _levels(counts, conflict)


def _unless_constant(column: Column, varies: bool) -> Column:
    return column if varies else {"kind": "ignored", "gaps": column["gaps"]}


def _typed(kind: str, floats: np.ndarray, unit: str) -> Column:
    gaps = float(np.isnan(floats).mean())
    column = {
        "kind": kind,
        "gaps": gaps,
        "formats": own_formats(kind, unit),
        "unit": unit,
    }
    return _unless_constant(column, gaps < 1 if gaps else floats.min() < floats.max())


def _parsed(census: Census, counts: Counter) -> Finding:
    is_code, misfits = census.is_code(), census.markers + census.strays
    strays = [stray_kind(cell, census.spellings.get(cell)) for cell in census.strays]
    column: Column = {
        "kind": census.kind,
        "gaps": census.rows_of(census.gaps) / counts.total(),
        "formats": census.formats,
        "unit": census.unit,
        "has_markers": is_code or census.has_words(),
        "strays": list(dict.fromkeys(strays + [None] * is_code)),
        "is_code": is_code,
    }
    concern = ""
    if is_code:
        column["levels"] = _levels(counts, "").column.get("levels", [])
    elif levels := _names(_labelled(misfits, counts), fewest=2):
        column["levels"] = levels
    if strays and not is_code:
        concern = (
            f"has cells such as {census.strays[0]!r} that are not {census.kind}s in "
            "its format, so they have no value"
        )
    varies = bool(misfits or census.gaps) or len(set(census.values.values())) > 1
    return Finding(_unless_constant(column, varies), concern, census.values)


def _levels(counts: Counter, cause: str) -> Finding:
    labels = _labelled(counts, counts)
    n_gaps = sum(n for label, n in labels.items() if not (label or "").strip())
    n_present = labels.total() - n_gaps
    unique = [label for label, count in labels.items() if label and count == 1]
    is_prose = 2 * len(unique) > n_present and (
        sum(len(label.split()) for label in unique) >= SENTENCE_WORDS * len(unique)
    )
    share = 0.0
    if len(unique) > FEW_LEVELS:
        share = 1 if is_prose else len(unique) / n_present
    if share > RARE_SHARE:
        cause = cause or "it holds free text or IDs, so few of its cells repeat"
    column = {
        "kind": "levels",
        "gaps": n_gaps / labels.total(),
        "levels": _names(labels, fewest=2 if share > UNIQUE_SHARE else 1),
    }
    concern = cause and f"is read as levels, since {cause}"
    return Finding(_unless_constant(column, len(labels) > 1), concern)


def _labelled(distinct: Iterable, counts: Counter) -> Counter:
    labels: Counter = Counter()
    for cell in distinct:
        labels[label_of(cell)] += counts[cell]
    return labels


def _names(labels: Counter, fewest: int) -> list[str | None]:
    return [label for label, count in labels.most_common() if count >= fewest]
