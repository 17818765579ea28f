"""Numbers in text: their decimal and group marks, signs, currencies and units."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache

from babel.numbers import list_currencies, parse_decimal

from sknn._tabular.reading import clock_formats
from sknn._tabular.reading.spelling import (
    LONGEST,
    TYPO_SHARE,
    Evidence,
    Formats,
    Spelling,
    tidy,
)

PLAIN = "1234.5"
# Each format's decimal mark and group mark. The first that fits a column is chosen.
MARKS = {
    PLAIN: ".",
    "1,234.5": ".,",
    "1234,5": ",",
    "1.234,5": ",.",
    "1 234,5": ", ",
    "1 234.5": ". ",
    "1'234.5": ".'",
    "1'234,5": ",'",
}
# Digits are grouped by threes, or in India by lakhs and crores.
GROUPINGS = "en", "en_IN"
# After a currency these multiply the amount. Alone, "5m" may as well be metres.
POWERS_OF_TEN = (
    dict.fromkeys(["k", "thousand"], 3)
    | dict.fromkeys(["m", "mm", "mn", "million"], 6)
    | dict.fromkeys(["b", "bn", "billion"], 9)
)
# Beside these units a bare number may be on either scale, as 0.5 is beside 50%.
SCALES = {*POWERS_OF_TEN, "%", "‰", "lakh", "lac", "cr", "crore", clock_formats.UNIT}
# Currencies that are written with neither a symbol nor an ISO code.
CURRENCY_WORDS = {"fr", "kr", "kč", "rm", "rp", "rs", "zł"}
# With fewer cells such as "1.234" than this, three decimals in all may be chance.
FEWEST_GROUPED = 5
# These are written whole even among decimals, as caps and as codes for a gap.
CAPS = 100, 180, 360, 999

_NUMBER = re.compile(
    r"(\D*?)((?:(?<![A-Za-z])[.,])?\d+(?:[.,' ]\d+)*+(?:\.$)?)"
    r"(?:[eE]([-+]?\d{1,3}))?(.*)",
    re.ASCII,
)
_PREFIX = re.compile(r"([-+(]?) *([^-+() ]*) *([-+(]?) *")
_UNIT = re.compile(r"(?:[^\W\d_]\^?[23]?|/\d*|[%‰°'\" .·]|(?<=\w)-(?=\w)){1,24}")
# Price tags in much of Europe have a dash for no cents, as in "12,-".
_NO_CENTS = re.compile(r"^[.,]--?")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE | re.ASCII)
_TO_ONES = str.maketrans("023456789", "1" * 9)
_TO_PYTHON = {
    format: str.maketrans(marks[0], ".", marks[1:]) for format, marks in MARKS.items()
}
_TO_ENGLISH = {
    format: str.maketrans(marks, ".,"[: len(marks)]) for format, marks in MARKS.items()
}


def spell(text: str) -> Spelling | None:
    """Return what a text may mean as a number or a duration, if anything."""
    text = tidy(text)
    if len(text) > LONGEST:
        return None
    may_be_time = ":" in text or text.endswith(("am", "pm", "AM", "PM"))
    if may_be_time and (time := clock_formats.spell(text)):
        return time
    if not (match := _NUMBER.fullmatch(text)):
        is_infinite = _INFINITY.fullmatch(text)
        return Spelling(tuple(MARKS), (float(text),)) if is_infinite else None
    before, digits, exponent, after = match.groups("")
    affixes = _affixes(before, after)
    # A leading zero stays in the shape, since "0,123" cannot be grouped.
    shape = digits.translate(_TO_ONES)
    formats, rivals = _formats_of("0" + shape[1:] if digits[0] == "0" else shape)
    if not (affixes and formats):
        return None
    sign, power, unit = affixes
    scale = f"e{int(exponent or 0) + power}"
    values = [float(sign + digits.translate(marks) + scale) for marks in rivals]
    return Spelling(formats, tuple(values), unit)


def choose_formats(spellings: Collection[Spelling]) -> list[str]:
    """Return the one format that fits most of a column's cells."""
    evidence = Evidence(spellings)
    support = {format: evidence.support([format]) for format in MARKS}
    if not any(support.values()):
        return [max(clock_formats.FORMATS, key=lambda name: evidence.support([name]))]
    # Three decimals in every cell but the hundreds, which have none, are thousands.
    n_doubtful = sum(len(spelling.values) > 1 for spelling in spellings)
    if n_doubtful >= FEWEST_GROUPED and any(map(_is_whole_hundreds, spellings)):
        grouped = max("1,234.5", "1.234,5", key=lambda name: _grouped(spellings, name))
        if len(spellings) - support[grouped] <= TYPO_SHARE * n_doubtful:
            return [grouped]
    return [max(support, key=support.__getitem__)]


def _is_whole_hundreds(spelling: Spelling) -> bool:
    size = abs(spelling.values[0])
    return (
        len(spelling.formats) == len(MARKS) and 100 <= size < 1000 and size not in CAPS
    )


def _grouped(spellings: Collection[Spelling], format: str) -> int:
    """Count the ambiguous cells whose mark this format takes for a group mark."""
    return sum(
        len(values) > 1 and abs(values[formats.index(format)]) >= 1000
        for formats, values, _ in spellings
    )


def may_be_omitted(unit: str) -> bool:
    """Tell whether a bare number among numbers in this unit is surely in it too."""
    return unit.lower() not in SCALES


@lru_cache(1024)
def is_currency(unit: str) -> bool:
    """Recognise "€", "US$", "CHF" and "kr"."""
    if len(unit) <= 4 and any(unicodedata.category(char) == "Sc" for char in unit):
        return True
    return unit.lower().rstrip(".") in CURRENCY_WORDS or unit in _currency_codes()


@cache
def _currency_codes() -> set[str]:
    return list_currencies()


@lru_cache(1024)
def _formats_of(shape: str) -> tuple[Formats, list[dict]]:
    """Return the formats that fit digits of this shape, and how to read each value.

    Babel's strict verdict depends on the shape alone, so it is asked once for each.
    """
    marks = set(shape) - set("01")
    values = {
        format: value
        for format in MARKS
        if marks <= set(MARKS[format])
        and (value := _strict_value(shape.translate(_TO_ENGLISH[format]))) is not None
    }
    rivals = [_TO_PYTHON[format] for format in values]
    return tuple(values), rivals if len(set(values.values())) > 1 else rivals[:1]


def _strict_value(digits: str) -> float | None:
    for locale in GROUPINGS:
        try:
            return float(parse_decimal(digits, locale, strict=True))
        except (ValueError, ArithmeticError):
            continue
    return None


@lru_cache(1024)
def _affixes(before: str, after: str) -> tuple[str, int, str] | None:
    """Return the sign, power of ten and unit around some digits, if that is all."""
    if not (prefix := _PREFIX.fullmatch(before)) or (prefix[1] and prefix[3]):
        return None
    sign, currency = prefix[1] or prefix[3], prefix[2]
    after = _NO_CENTS.sub("", after)
    # Accountants put a loss in brackets, and some ledgers end it with the minus.
    if sign == "(":
        if after.count(")") != 1:
            return None
        after = after.replace(")", "")
    elif not sign and after.strip() == "-":
        sign, after = "-", ""
    power, after = 0, after.strip()
    if currency and not is_currency(currency):
        return None
    if currency and after.lower() in POWERS_OF_TEN:
        power, after = POWERS_OF_TEN[after.lower()], ""
    letters = "".join(char for char in after if unicodedata.category(char) != "Sc")
    if letters and not _UNIT.fullmatch(letters):
        return None
    return sign.replace("(", "-"), power, currency.rstrip(".") + _unit_of(after)


def _unit_of(words: str) -> str:
    """Name a unit, so that "Sq. Ft." is "sqft" and "years" is "year"."""
    unit = re.sub(r"[ .^]", "", words)
    # Case tells milli from mega, and bits from bytes.
    if not (is_currency(unit) or re.fullmatch(r"[mM]\w{0,2}|\w[bB](ps|/s)?", unit)):
        unit = unit.lower()
    return unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit
