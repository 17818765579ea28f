"""Dates in text: the order of their fields, the names of months, times and zones."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache

from babel import Locale

from sknn._tabular.reading.cells import EPOCH, since_1970
from sknn._tabular.reading.clock_formats import TIME_OF_DAY, since_midnight
from sknn._tabular.reading.spelling import LONGEST, Evidence, Formats, Spelling, tidy

ISO = "ISO 8601"
# strptime would know only the month names of the process's own locale.
LANGUAGES = "en", "de", "es", "fr", "it", "nl", "pt"
FILLERS = {"t", "at", "of", "the", "de", "um", "à", "uhr", "st", "nd", "rd", "th", "er"}
# Hours east of Greenwich. America's four zones are meant as in the headers of mail.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONES |= {"hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11} | {
    f"{zone}{season}t": hours + (season == "d")
    for zone, hours in zip("ecmp", range(-5, -9, -1), strict=True)
    for season in "sd"
}
# The directives that fields may stand for. A field is a year (Y), a month's name (b),
# a quarter (q) or a number of one or two digits (n).
ORDERS = {
    "Ynn": ["Ymd"],
    "nnY": ["dmY", "mdY"],
    "nnn": ["dmy", "mdy", "ymd"],
    "Ybn": ["Ybd"],
    "bnY": ["bdY"],
    "nbY": ["dbY"],
    "bnn": ["bdy"],
    "nbn": ["dby"],
    "Yn": ["Ym"],
    "nY": ["mY"],
    "bn": ["by"],
} | {order: [order] for order in ("Yb", "bY", "Yq", "qY")}

_ISO = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d)|(19|20)\d{6}(T| \d\d:|$)", re.ASCII)
_TIME = re.compile(
    rf"(?<!\d)(?=\d\d?\D){TIME_OF_DAY} ?(?:(?P<zone>{'|'.join(ZONES)})\b)?"
    r"(?: ?(?P<sign>[-+])(?P<east>\d\d?):?(?P<east_minutes>[0-5]\d)?(?![\d./-])"
    # Go and JavaScript go on to name the zone.
    r"(?: [a-z]{2,3}t$| utc$| \(.*\)$)?)?",
    re.ASCII,
)
_WORD = re.compile(r"[^\W\d_]+")
_FIELD = re.compile(r"q[1-4]|[0-9]+|[^\W\d_]+")
# Without a month's name, only these are dates. Others are versions, ranges or sums.
_NUMERIC = re.compile(
    r"\d{4}([-/.] ?| )\d\d?\1\d\d?|\d\d?([-/.] ?| )\d\d?\2\d{4}"
    r"|\d\d?([-/])\d\d?\3\d\d|\d\d\.\d\d\.\d\d"
    r"|(19|20)\d\d[-/m]\d\d?|\d\d?[-/](19|20)\d\d"
)


def spell(text: str) -> Spelling | None:
    """Return what a text may mean in seconds since 1970, if anything."""
    text = tidy(text)
    if len(text) > LONGEST:
        return None
    if _ISO.match(text) and (seconds := iso_seconds(text)) is not None:
        return Spelling((ISO,), (seconds,))
    text, time = text.lower(), timedelta()
    if match := _TIME.search(text):
        local = since_midnight(match)
        if local is None or local > timedelta(1):
            return None
        time = local - _offset(match)
        text = f"{text[: match.start()]} {text[match.end() :]}"
    formats, days = _days(text)
    if not formats:
        return None
    return Spelling(formats, tuple([(day + time).total_seconds() for day in days]))


def iso_seconds(text: str) -> float | None:
    try:
        return since_1970(datetime.fromisoformat(text))
    except ValueError:
        return None


def choose_formats(spellings: Collection[Spelling]) -> list[str]:
    """Return the formats that a column's cells prove, the commonest first.

    There is one, unless the column mixes layouts such as "4/13/2020" and "4-13-20".
    """
    evidence, chosen = Evidence(spellings), list[str]()
    for formats, _ in evidence.counts.most_common():
        if not set(formats).intersection(chosen):
            best = [formats[place] for place in evidence.plausible(formats, ())]
            best = _place_the_year(best, spellings)
            chosen += best if len(best) == 1 else []
    return chosen


def _place_the_year(formats: list[str], spellings: Collection[Spelling]) -> list[str]:
    """Drop the formats that put a year of two digits at the wrong end.

    It is last by custom. But if it is first, taking days for years spreads the dates
    over three decades.
    """
    first = [format for format in formats if format.startswith("%y")]
    last = [format for format in formats if format not in first]
    if not (first and last):
        return formats
    shortest = min(_span(format, spellings) for format in last)
    return first if 2 * _span(first[0], spellings) < shortest else last


def _span(format: str, spellings: Collection[Spelling]) -> float:
    times = [
        values[formats.index(format) % len(values)]
        for formats, values, _ in spellings
        if format in formats
    ]
    return max(times) - min(times)


def _offset(match: re.Match) -> timedelta:
    """Return how far a time's zone is ahead of UTC."""
    zone, sign, hours, minutes = match.group("zone", "sign", "east", "east_minutes")
    if not sign:
        return timedelta(0, 3600 * ZONES.get(zone, 0))
    return int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes or 0))


# A column of timestamps repeats its days. This many are 45 years of them.
@lru_cache(2**14)
def _days(text: str) -> tuple[Formats, tuple[timedelta, ...]]:
    """Return the formats that fit a date with no time, and its distances from 1970."""
    text = " ".join(_WORD.sub(_without_filler, text).split()).strip(" ,.:_-")
    if _NUMERIC.fullmatch(text):
        text = text.replace("m", "-")
    elif not _WORD.search(text) or re.fullmatch(r"\w+ \d\d?", text):  # as in "May 12"
        return (), ()
    layout, fields = _FIELD.sub("{}", text), list(map(_field, _FIELD.findall(text)))
    if not re.fullmatch(r"(\{\}[-/., ']*)+", layout):
        return (), ()
    kinds, numbers = zip(*fields, strict=True)
    days = {}
    for order in ORDERS.get("".join(kinds), []):
        directives = " ".join(f"%{'m' if code in 'bq' else code}" for code in order)
        with suppress(ValueError):
            day = datetime.strptime(f"{' '.join(numbers)} +0000", f"{directives} %z")
            days[layout.format(*(f"%{code}" for code in order))] = day - EPOCH
    distances = tuple(days.values())
    return tuple(days), distances if len(set(distances)) > 1 else distances[:1]


def _without_filler(match: re.Match) -> str:
    word = match[0]
    if word in ("年", "月", "日", "년", "월", "일"):
        return "-"
    return "" if word in _fillers() else word


def _field(text: str) -> tuple[str, str]:
    """Return a field's kind, as `ORDERS` names it, and the number that it holds."""
    if text[0].isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(text), "?"), text
    if text[-1].isdigit():
        return "q", str(3 * int(text[-1]) - 2)
    return ("b", str(_months()[text])) if text in _months() else ("?", text)


def _names(part: str) -> dict[str, int]:
    """Return the words for the "months" or the "days". English has the last word."""
    return {
        name.lower().rstrip("."): number
        for language in reversed(LANGUAGES)
        for width in ("abbreviated", "wide")
        for context in getattr(Locale(language), part).values()
        for number, name in context[width].items()
    }


@cache
def _months() -> dict[str, int]:
    return _names("months")


@cache
def _fillers() -> set[str]:
    """Return the words that add nothing to a date, such as the names of weekdays."""
    return (FILLERS | set(_names("days"))) - set(_months())
