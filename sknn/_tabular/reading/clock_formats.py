"""Times of day and durations in text, such as "1:30 PM" and "2 days 04:00:00"."""

import re
from datetime import timedelta

from sknn._tabular.reading.spelling import Spelling

UNIT = "in seconds"
HOURS, MINUTES, WHOLE = FORMATS = "%H:%M", "%M:%S", "%H:%M:%S"

TIME_OF_DAY = (
    r"(?P<hours>\d+)(?::(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?:[.,](?P<fraction>\d+))?|(?= ?[ap]\.?m\b))(?: ?(?P<half>[ap])\.?m\b\.?)?"
)
_DURATION = re.compile(
    rf"(?:(?P<days>-?\d{{1,6}}) days?,? \+?|(?P<minus>-))?(?=\d{{1,6}}\D){TIME_OF_DAY}",
    re.ASCII,
)


def since_midnight(match: re.Match) -> timedelta | None:
    """Return the time that `TIME_OF_DAY` matched, unless it is such as "13:00 am"."""
    hours, minutes, seconds, fraction, half = match.group(
        "hours", "minutes", "seconds", "fraction", "half"
    )
    hours = int(hours)
    if half:
        if hours > 12:
            return None
        hours = hours % 12 + 12 * (half == "p")
    whole = 3600 * hours + 60 * int(minutes or 0) + int(seconds or 0)
    return timedelta(0, whole, int(fraction[:6].ljust(6, "0")) if fraction else 0)


def spell(text: str) -> Spelling | None:
    """Return what a text may mean in seconds, if anything."""
    match = _DURATION.fullmatch(text.lower())
    if not match or (time := since_midnight(match)) is None:
        return None
    sign = -1 if match["minus"] else 1
    if match["seconds"] or match["half"] or match["days"]:
        time += timedelta(int(match["days"] or 0))
        return Spelling((WHOLE,), (sign * time.total_seconds(),), UNIT)
    # Two fields are hours and minutes on a clock, or minutes and seconds in a race.
    short = timedelta(0, time // timedelta(minutes=1), time.microseconds)
    as_hours, as_minutes = sign * time.total_seconds(), sign * short.total_seconds()
    if match["fraction"] or time > timedelta(1):
        return Spelling((MINUTES,), (as_minutes,), UNIT)
    return Spelling((HOURS, MINUTES), (as_hours, as_minutes), UNIT)
