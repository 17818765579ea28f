"""Numbers and dates as CSV files spell them. Python and Babel write the cells."""

import warnings
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sknn._tabular import reading

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
AMOUNTS = (RNG.lognormal(6, 3, 150) * RNG.choice([-1, 1], 150)).round(2).tolist()
COUNTS = [850, *RNG.integers(100, 90_000, 150).tolist()]
DAYS = [datetime(2015, 1, 1) + timedelta(int(n)) for n in RNG.integers(2000, size=150)]
MINUTES = [day + timedelta(minutes=int(RNG.integers(1440))) for day in DAYS]


def table(cells):
    return {"a": list(cells)}


def learn(cells):
    return reading.learn(table(cells))[0]


def values(reader, cells):
    return reader.read(table(cells)).numbers[:, 0]


def assert_reads_as(spelled, clean):
    """The tables must be the same, whether the rows come together or one by one."""
    reader, first = reading.learn(table(spelled))
    _, expected = reading.learn(table(clean))
    for found in first, reader.read(table(spelled)), reader.read(table(clean)):
        for part, wanted in zip(found, expected, strict=True):
            assert_array_equal(part, wanted, strict=True)
    for row in range(10):
        one = reader.read({"a": spelled[row]})
        assert_array_equal(one.numbers[0], expected.numbers[row])


NUMBER_SPELLINGS = {
    "grouped": "{:,.2f}".format,
    "signed": "{:+.2f}".format,
    "padded": "  {:012.2f} ".format,
    "exponent": "{:.15e}".format,
    "comma_exponent": lambda x: f"{x:.15E}".replace(".", ","),
    "comma": lambda x: str(x).replace(".", ","),
    "no_zero": lambda x: str(x).removeprefix("0"),
    "dollars": "${:.2f}".format,
    "code": "USD {:,.2f}".format,
    "rupees": lambda x: f"{'-' * (x < 0)}Rs.{abs(x)}",
    "percent": "{}%".format,
    "area": "{:,} sq. ft.".format,
    "square": "{} m²".format,
    "speed": "{}km/h".format,
    "degrees": "{}°C".format,
    "rate": "${}/hr".format,
    "rating": "{}/5".format,
    "invisible": "\u200e{}\u200f".format,
    "ledger": lambda x: f"{abs(x)}{'-' * (x < 0)}",
    "accounting": lambda x: format_currency(
        x, "USD", None, "en", format_type="accounting"
    ),
    "excel": lambda x: f" $ ({-x:,.2f})" if x < 0 else f" $ {x:,.2f} ",
}
for name in "de", "fr", "de_CH", "en_IN", "sv", "pt_BR", "nl", "pl":
    NUMBER_SPELLINGS[name] = lambda x, name=name: format_decimal(x, locale=name)
    NUMBER_SPELLINGS[f"{name}_money"] = lambda x, name=name: format_currency(
        x, "EUR", locale=name
    )


@pytest.mark.parametrize("name", NUMBER_SPELLINGS)
def test_a_spelled_number_is_the_number(name):
    assert_reads_as(list(map(NUMBER_SPELLINGS[name], AMOUNTS)), AMOUNTS)


@pytest.mark.parametrize("locale", ["en", "de", "fr", "en_IN"])
def test_whole_numbers_keep_their_thousands(locale):
    assert_reads_as([format_decimal(n, locale=locale) for n in COUNTS], COUNTS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1.2M", "$850K", "$900", "-$2bn"], [1.2e6, 850e3, 900, -2e9]),
        (["1 year", "2 years", "3 Years", "0"], [1, 2, 3, 0]),
        (["$5", "7", 8.5], [5, 7, 8.5]),
        (["5 kg", "6 kg", "7"], [5, 6, 7]),
        (["1.5", "2", "3", "4", *["#DIV/0!"] * 5], [1.5, 2, 3, 4, *[np.nan] * 5]),
        (["1,234", "0,500"], [1.234, 0.5]),
        (["1,234", "45,000"], [1234, 45_000]),
        (["1.234", "45.000", "0"], [1.234, 45, 0]),
        (["12,-", "1.250,-", "9,95"], [12, 1250, 9.95]),
        (["CHF 12.–", "CHF 9.95"], [12, 9.95]),
        (["inf", "-Infinity", "1e999", "5."], [1e100, -1e100, 1e100, 5]),
        (["13:30", "0:05"], [48_600, 300]),
        (["1:30 PM", "12:05 a.m.", "3pm"], [48_600, 300, 54_000]),
        (["12:30", "59:30", "1:02:03"], [750, 3570, 3723]),
        (["0 days 01:00:00", "-1 days +23:00:00.5"], [3600, -3599.5]),
    ],
)
def test_what_numbers_are_worth(cells, expected):
    assert_array_equal(values(learn(cells), cells), expected)


DATE_FORMATS = [
    *("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y", "%Y.%m.%d", "%Y%m%d"),
    *("%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%d.%m.%y", "%d-%b-%y", "%d%b%Y", "%Y-%b-%d"),
    *("%b %d, %Y", "%d %B %Y", "%A, %B %d, %Y", "%a %d %b %Y", "%G-W%V-%u"),
    *("%d. %m. %Y", "%Y. %m. %d."),
]
TIME_FORMATS = [
    *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y%m%dT%H%M%S", "%Y-%m-%dT%H:%MZ"),
    *("%Y-%m-%d %H:%M:%S UTC", "%a %b %d %H:%M:%S %Y", "%d/%b/%Y:%H:%M:%S +0000"),
    *("%B %d, %Y at %I:%M%p", "%H:%M %d.%m.%Y", "%Y/%m/%d %H:%M:%S.%f"),
    *("%Y-%m-%d %I:%M %p", "%Y%m%d %H:%M", "%Y-%m-%d %H:%M:%S +0000 UTC"),
    "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
]


@pytest.mark.parametrize("format", DATE_FORMATS + TIME_FORMATS)
def test_a_spelled_date_is_the_date(format):
    clean = MINUTES if format in TIME_FORMATS else DAYS
    assert_reads_as([moment.strftime(format) for moment in clean], clean)


@pytest.mark.parametrize("locale", ["en", "en_GB", "de", "fr", "es", "it", "nl", "pt"])
@pytest.mark.parametrize("length", ["short", "medium", "long"])
def test_dates_of_other_countries(locale, length):
    assert_reads_as([format_date(day, length, locale) for day in DAYS], DAYS)


@pytest.mark.parametrize(
    "spell", [format_datetime, datetime.isoformat, "{:%d/%m/%Y %H:%M %z}".format]
)
def test_zones_are_taken_to_utc(spell):
    zones = [timezone(timedelta(hours=hours)) for hours in (-8, 5.5, 0)] * 50
    moments = map(
        lambda time, zone: time.replace(tzinfo=UTC).astimezone(zone), MINUTES, zones
    )
    assert_reads_as(list(map(spell, moments)), MINUTES)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, "2020-04-01")
            for cell in ("2020-04", "04/2020", "Apr 2020", "Apr-20")
        ),
        *((cell, "2020-04-01") for cell in ("2020Q2", "Q2 2020", "2020M04")),
        *((cell, "2020-04-01") for cell in ("April 1st, 2020", "2020年4月1日")),
        ("2020년 4월 1일", "2020-04-01"),
        ("Sept. 3, 2020", "2020-09-03"),
        ("Mon Apr 06 22:19:45 PDT 2009", "2009-04-07 05:19:45"),
    ],
)
def test_what_dates_are_worth(cell, expected):
    assert values(learn(DAYS), [cell]) == pd.Timestamp(expected).timestamp()


@pytest.mark.parametrize(
    "pattern",
    [
        "A{}",
        "{}-20",
        "10-{}",
        "1.{}.0",
        "SKU-{}",
        "{}x40",
        "v{}.2",
        "192.168.0.{}",
        "May {}",
    ],
)
def test_codes_stay_levels(pattern):
    (report,) = learn([pattern.format(n) for n in range(1, 30)] * 3).report
    assert report["read_as"] == "levels"


@pytest.mark.parametrize("gap", ["?", "N/A", " - ", "", "null", "#N/A"])
@pytest.mark.parametrize("clean", [AMOUNTS, COUNTS, DAYS])
def test_any_share_of_gaps_is_read(gap, clean):
    clean = [cell if row % 3 == 0 else None for row, cell in enumerate(clean)]
    spelled = [gap if cell is None else str(cell) for cell in clean]
    assert_reads_as(spelled, clean)
    assert learn(spelled).report[0]["gaps"] == clean.count(None) / len(clean)


def test_markers_are_levels_beside_the_numbers():
    cells = [*map(str, AMOUNTS), *["<LOD"] * 200, *[">1000"] * 20]
    later = learn(cells).read(table(["5.5", "<LOD", ">1000", "<0.2", "refused", "?"]))
    assert_array_equal(later.numbers[:, 0], [5.5] + [np.nan] * 5)
    assert_array_equal(later.codes[:, 0], [0, 1, 2, 0, 0, 0])


@pytest.mark.parametrize("rough", ["<{}", "~{}", "{}*"])
def test_many_rough_values_do_not_cost_the_column(rough):
    exact = [str(n / 4) for n in range(-50, 50)]
    cells = exact + [rough.format(n / 8) for n in range(-75, 75)]
    assert_array_equal(values(learn(cells), exact), np.arange(-50, 50) / 4)


@pytest.mark.parametrize("whole", [100, -999])
def test_a_cap_among_three_decimals_does_not_make_them_thousands(whole):
    clean = [whole, *(n / 1000 for n in COUNTS if n > 1000)]
    assert_reads_as([str(whole)] + [f"{x:.3f}" for x in clean[1:]], clean)


@pytest.mark.parametrize("kinds", [["3G", "4G", "5G"], ["TOP1", "TOP2"], ["1A", "2A"]])
def test_a_few_kinds_with_digits_stay_levels(kinds):
    later = learn(kinds * 9).read(table([kinds[1], "LTE", "1B"]))
    assert_array_equal(later.codes[:, 0], [2, 0, 0])


def test_digits_that_are_spaced_or_hardly_repeat_are_only_numbers():
    assert_reads_as(list(map(str, COUNTS)), COUNTS)
    # polars leaves a column as text if a space follows each comma.
    assert_reads_as([f" {n % 40}" for n in COUNTS], [n % 40 for n in COUNTS])
    assert learn(str(n % 40) for n in COUNTS).code_sources


def test_digits_kept_as_text_are_levels_as_well():
    later = learn(["02134", "10001", "10001"]).read(table(["02134", 10001, "N1 9GU"]))
    assert_array_equal(later.numbers[:, 0], [2134, 10001, np.nan])
    assert_array_equal(later.codes[:, 0], [2, 1, 0])


UNUSABLE = {
    "day and month": [f"{day:02}/{day % 12 + 1:02}/2020" for day in range(1, 13)] * 3,
    "day and month cannot": [
        day.strftime("%d/%m/%Y" if row % 4 else "%m/%d/%Y")
        for row, day in enumerate(DAYS)
    ],
    "mixes the units 'kg' and 'lb'": [
        f"{n} {'lb' if n % 3 == 0 else 'kg'}" for n in COUNTS
    ],
    "mixes the units '\\$' and '€'": [
        f"{'€' if n % 3 == 0 else '$'}{n}" for n in COUNTS
    ],
    "mixes the units": [f"{n}%" if n % 2 else str(n / 100) for n in COUNTS],
    "free text": [f"Order {n} came late again" for n in COUNTS] + ["Fine"] * 50,
    "IDs": [f"C{n}" for n in COUNTS],
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_column_stays_levels_with_one_warning(cause):
    with pytest.warns(
        UserWarning, match=f"'a' of X is read as levels.*{cause}"
    ) as seen:
        reader = learn(UNUSABLE[cause])
    assert len(seen) == 1
    assert reader.report[0]["read_as"] == "levels"
    assert not reader.read(table(UNUSABLE[cause])).numbers.any()


def test_a_few_cells_in_another_unit_are_not_merged():
    with pytest.warns(UserWarning, match="'a' of X has cells such as '7 lb'"):
        reader = learn([f"{n} kg" for n in COUNTS] + ["7 lb"])
    with pytest.warns(UserWarning, match="'a' of X holds cells such as '9 lb'"):
        assert_array_equal(values(reader, ["9 kg", "9 lb"]), [9, np.nan])
    with pytest.raises(ValueError, match="'9 oz'"):
        values(reader, ["9 oz"])


def spelled_days(format):
    return [day.strftime(format) for day in DAYS]


@pytest.mark.parametrize("first", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y"])
@pytest.mark.parametrize("later", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"])
def test_a_later_table_may_prove_another_format(first, later):
    expected = values(learn(DAYS), DAYS)
    assert_array_equal(
        values(learn(spelled_days(first)), spelled_days(later)), expected
    )


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        (AMOUNTS, ["$1,163.74", "-$5"], [1163.74, -5]),
        (AMOUNTS, ["1163,74", "1,500"], [1163.74, 1.5]),
        (AMOUNTS, ["1.163", "True", "?"], [1.163, 1, np.nan]),
        (["1,163.74", "2.5"], ["1,163"], [1163]),
        (["850 sqft", "900 sqft"], ["875", "880 SQ FT"], [875, 880]),
        (spelled_days("%Y%m%d"), [19700102], [86_400]),
    ],
)
def test_another_format_is_read_if_it_is_unambiguous(first, later, expected):
    assert_array_equal(values(learn(first), later), expected)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (DAYS, ["03/04/2020"]),
        (DAYS, ["03/04/2020", "13/04/2020", "04/13/2020"]),
        (spelled_days("%m/%d/%Y"), ["03.04.2020"]),
        (spelled_days("%d/%m/%Y"), ["03/04/2020", "13/04/2020", "04/13/2020"]),
        (spelled_days("%d/%m/%Y"), ["31/02/2020"]),
        ([*spelled_days("%F"), "?", "never"], ["03/04/2020"]),
        (spelled_days("%F"), ["soon"]),
        (AMOUNTS, ["1,163"]),
        (AMOUNTS, ["12.5%"]),
        (AMOUNTS, ["10-20"]),
        (AMOUNTS, ["$5", "€5"]),
        (["1163,74", "2,5"], ["1.163"]),
        (["12.5%", "3%"], ["0.125"]),
        (["$5", "$6", "?"], ["€5"]),
        (["5 mW", "6 mW"], ["5 MW"]),
    ],
)
def test_a_doubtful_cell_is_refused_by_name(first, later):
    with pytest.raises(ValueError, match="Column 'a' of X") as error:
        values(learn(first), later)
    assert repr(later[0]) in str(error.value)


@settings(deadline=None, max_examples=150, derandomize=True)
@given(st.lists(st.text("0123456789 ,.-+/:e$%(Tmq") | st.text(max_size=4), min_size=2))
def test_any_text_that_fit_saw_is_read_again(cells):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        reader, first = reading.learn(table(cells))
        again = reader.read(table(cells))
    assert_array_equal(again.numbers, first.numbers)
    assert_array_equal(again.codes, first.codes)


@pytest.mark.parametrize("endings", [["A", "B", "C"], ["/3", "/4", "/5"]])
def test_seats_and_scores_are_not_taken_for_mixed_units(endings):
    cells = [f"{n}{ending}" for n in range(1, 30) for ending in endings]
    assert learn(cells * 2).report[0]["read_as"] == "levels"
