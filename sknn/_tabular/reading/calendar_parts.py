"""A time's place in the calendar.

All of it is arithmetic, so it runs on one float, on an array and in an ONNX graph.
"""

from typing import Any

ROLES = "time", "time_of_day", "day_of_week", "day_of_month", "day_of_year"
DAY = 86_400.0
DAYS_BEFORE_1970 = 719_162


def calendar_parts(seconds: Any) -> list:
    """Return the `ROLES` of seconds since 1970. Each part counts from 0."""
    days = seconds // DAY
    since_year_one = days + DAYS_BEFORE_1970
    # No year starts as much as two days off the mean, so this is right or one too many.
    years = (since_year_one + 2) // 365.2425
    years = years - (_days_in(years) > since_year_one)
    start = _days_in(years)
    in_year = since_year_one - start
    leap_days = _days_in(years + 1) - start - 365
    # If February had 30 days, the months would share out 367 days evenly.
    padded = in_year + (2 - leap_days) * (in_year > 58 + leap_days)
    in_month = padded - (367 * ((12 * padded + 6) // 367) + 5) // 12
    # The year 1 began on a Monday, which keeps the weekend together.
    in_week = since_year_one - 7 * (since_year_one // 7)
    return [seconds, seconds - days * DAY, in_week, in_month, in_year]


def _days_in(years: Any) -> Any:
    return 365 * years + years // 4 - years // 100 + years // 400
