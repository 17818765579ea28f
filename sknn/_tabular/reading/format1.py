"""How models stored in format 1 read text. They were trained on these values."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sknn._tabular.reading import date_formats, number_formats

_KINDS = {"text": "levels", "empty": "ignored"}
_FORMATS = {"number": [number_formats.PLAIN], "date": [date_formats.ISO]}


def upgrade(schema: list[dict[str, Any]], names: Sequence | None) -> list[dict]:
    """Return a schema of format 1 as `schema` describes one. Its gaps are unknown."""
    upgraded = []
    for index, old in enumerate(schema):
        kind = _KINDS.get(old["kind"], old["kind"])
        column = old | {"kind": kind, "gaps": math.nan, "is_literal": "levels" in old}
        column["name"] = None if names is None else str(names[index])
        if kind in _FORMATS:
            column["formats"] = _FORMATS[kind]
        upgraded.append(column)
    return upgraded


def plain_value(text: str, kind: str) -> float | None:
    """Read a number as Python spells it, or an ISO date. Blank text is NaN."""
    text = text.strip()
    if kind == "number" or not text:
        with suppress(ValueError):
            return float(text or "nan")
    elif re.match(r"\d{4}-\d\d-\d\d", text):
        return date_formats.iso_seconds(text)
    return None
