"""Columns by name, records, levels, the report, and schemas of format 1."""

import io
import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from sknn import TabularRegressorXW
from sknn._tabular.reading import Reader, learn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def sales():
    rng, n_rows = np.random.default_rng(0), 120
    X = pd.DataFrame(
        {
            "price": rng.uniform(-500, 5000, n_rows).round(2),
            "units": rng.integers(30, size=n_rows),
            "city": rng.choice(["Paris", "New York", "Oslo"], n_rows),
            "day": pd.Timestamp("2020") + pd.to_timedelta(range(n_rows), "D"),
        }
    )
    X.loc[5::9, "price"] = np.nan
    y = X["units"] + X["price"].fillna(0) / 100 + 9 * (X["city"] == "Paris")
    return X, y, fit(X, y)


def reader_of(X):
    return learn(X)[0]


def fit(X, y):
    return TabularRegressorXW(cv=2, budget=0.05, random_state=0).fit(X, y)


CONTAINERS = {
    "pandas": lambda X: X,
    "arrow_backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "records": lambda X: X.to_dict("records"),
    "lists": lambda X: X.to_dict("list"),
    "structured": lambda X: X.to_records(index=False),
}
PRICES = st.sampled_from(
    ["{:,.2f}".format, "${}".format, lambda x: str(x).replace(".", ","), repr]
)
DAYS = st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%b %d, %Y"])


def respelled(X, spell_price, day_format):
    prices = [spell_price(x) if x == x else "?" for x in X["price"].tolist()]
    return X.assign(price=prices, day=X["day"].dt.strftime(day_format))


@settings(deadline=None, max_examples=8, derandomize=True)
@given(PRICES, DAYS, st.sampled_from(list(CONTAINERS)))
def test_respelling_a_table_gives_the_same_model(sales, price, day, container):
    X, y, model = sales
    other = CONTAINERS[container](respelled(X, price, day))
    assert_array_equal(fit(other, y).predict(X), model.predict(X))


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("price", ["{:,.2f}".format, " {}".format])
def test_a_csv_file_gives_the_model_of_the_clean_table(sales, read_csv, price):
    X, y, model = sales
    written = respelled(X, price, "%d/%m/%Y").assign(units=X["units"].map(" {}".format))
    read = read_csv(io.BytesIO(written.to_csv(index=False).encode()))
    assert_array_equal(fit(read, y).predict(read), model.predict(X))


@settings(deadline=None, max_examples=40, derandomize=True)
@given(st.data(), PRICES, DAYS, st.sampled_from(list(CONTAINERS)))
def test_respelling_and_reordering_change_no_prediction(
    sales, data, price, day, container
):
    X, _, model = sales
    case = data.draw(st.sampled_from([str, str.upper, str.lower, " {} ".format]))
    other = respelled(X, price, day).assign(city=X["city"].map(case), extra="note")
    other = other[data.draw(st.permutations(list(other)))]
    assert_array_equal(model.predict(CONTAINERS[container](other)), model.predict(X))


@pytest.mark.parametrize("container", CONTAINERS)
def test_one_row_is_read_as_it_is_among_others(sales, container):
    X = sales[0].assign(flag=np.arange(120) % 2 == 0, wait=lambda X: X["day"].diff())
    reader = reader_of(X)
    for row in 0, 5, 60:
        one = reader.read(CONTAINERS[container](X.iloc[[row]].reset_index(drop=True)))
        for part, whole in zip(one, reader.read(X), strict=True):
            assert_array_equal(part, whole[[row]], strict=True)


@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020", periods=2, unit="ns"),
        pd.date_range("2020", periods=2, tz="Asia/Tokyo"),
        pd.period_range("2020", periods=2, freq="M"),
        pd.to_timedelta([1, 2], "h"),
        pd.array([1, None], "Int64"),
        pd.Categorical(np.float32([0.1, 0.2])),
    ],
)
def test_one_cell_is_read_as_it_is_among_others(column):
    X = pd.DataFrame({"a": column})
    reader, whole = learn(X)
    for found, wanted in zip(reader.read(X[1:]), whole, strict=True):
        assert_array_equal(found, wanted[1:])


def test_a_row_of_floats_does_not_round_a_long_id():
    X = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "x": [0.5, 1.5]})
    assert reader_of(X.astype({"id": "category"})).read(X[1:]).codes == 2


def test_a_sparse_matrix_is_not_taken_for_a_dict():
    with pytest.raises(TypeError, match="Sparse data"):
        learn(sparse.dok_array(np.eye(3)))


def test_integer_names_are_matched():
    X = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]])
    reader = reader_of(X)
    for later in X[[1, 0]], json.loads(X[[1, 0]].to_json(orient="records")), X.values:
        assert_array_equal(reader.read(later).numbers, X)
    assert reader.names is None


def test_the_names_that_dummies_of_booleans_get_are_matched():
    X = pd.DataFrame({False: [1.0, 2.0], True: [3.0, 5.0]})
    assert_array_equal(reader_of(X).read(X.iloc[:, ::-1]).numbers, X)


def test_a_missing_column_is_named(sales):
    X, _, model = sales
    record = X.iloc[0].to_dict()
    del record["city"]
    for later in record, [record], X.rename(columns={"city": "town"}):
        with pytest.raises(ValueError, match="lacks columns that fit had: 'city'"):
            model.predict(later)


def test_a_key_that_some_records_lack_is_a_gap():
    records = [{"a": 1}, {"b": 2, "a": 3}]
    assert_array_equal(reader_of(records).read(records).numbers, [[1, np.nan], [3, 2]])


def test_names_on_one_side_only_are_warned_of():
    X = pd.DataFrame({"a": [1, 2]})
    with pytest.warns(UserWarning, match="matched by position"):
        reader_of(X).read(X.values)
    with pytest.warns(UserWarning, match="matched by position"):
        reader_of(X.values).read(X)


def arrow_backed(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("convert", [pa.table, arrow_backed])
def test_a_dictionary_of_integers_holds_levels(convert):
    X = convert(pa.table({"a": pa.array([30, 10, 10, None]).dictionary_encode()}))
    assert_array_equal(reader_of(X).read(X).codes[:, 0], [2, 1, 1, 3])


@pytest.mark.parametrize(
    "convert",
    [pa.table, arrow_backed, pl.from_arrow, pa.Table.to_pandas, pa.Table.to_pylist],
)
@pytest.mark.parametrize("cell", [[1, 2], {"x": 1}])
def test_a_nested_column_is_refused_unless_it_is_extra(convert, cell):
    X = convert(pa.table({"a": [1, 2, 3], "b": [cell, None, cell]}))
    with pytest.raises(ValueError, match="Column 'b' of X is nested"):
        reader_of(X)
    assert_array_equal(reader_of({"a": [1, 2]}).read(X).numbers[:, 0], [1, 2, 3])


def test_levels_match_exactly_first_and_loosely_only_if_that_is_clear():
    reader = reader_of({"a": ["Paris", "ab", "AB", "New York", "?"]})
    later = ["PARIS", " Paris", "ab", "AB", "Ab", "new  york", None, "Rome"]
    assert_array_equal(reader.read({"a": later}).codes[:, 0], [1, 1, 2, 3, 0, 4, 5, 0])


def test_the_report_and_the_sources(sales):
    X = respelled(sales[0], "${:,.2f}".format, "%d/%m/%Y").assign(same=1, none=None)
    X = X[["same", *sales[0], "none"]]
    assert pd.DataFrame(fit(X, sales[1]).column_report_).fillna("").values.tolist() == [
        ["same", "ignored", "", 0],
        ["price", "number", "1,234.5 $", 13 / 120],
        ["units", "number", "1234.5", 0],
        ["city", "levels", "", 0],
        ["day", "date", "%d/%m/%Y", 0],
        ["none", "ignored", "", 1],
    ]
    reader = reader_of(X)
    assert [source.column for source in reader.number_sources] == [1, 2, *[4] * 5]
    assert (reader.code_sources, reader.times) == ([(3, "levels")], [2])


def test_the_state_is_plain_data(sales):
    X = respelled(sales[0], "{} kg".format, "%d.%m.%Y")
    reader = reader_of(X)
    again = Reader.from_state(json.loads(json.dumps(reader.state())))
    assert_array_equal(again.read(X).numbers, reader.read(X).numbers)


def test_every_day_of_four_centuries_has_its_place_in_the_calendar():
    days = pd.date_range(date(1800, 1, 1), date(2200, 1, 1), unit="s")
    X = pd.DataFrame({"day": days + timedelta(hours=23)})
    expected = [days.day_of_week, days.day - 1, days.day_of_year - 1]
    assert_array_equal(reader_of(X).read(X).numbers[:, 2:].T, expected)


def test_a_schema_of_format_1_reads_no_more_than_it_did():
    schema = [
        {"kind": "number", "levels": ["1.5", "?"]},
        {"kind": "empty"},
        {"kind": "text", "levels": ["Paris", "[1]"]},
        {"kind": "date", "levels": []},
    ]
    rows = [
        ["1.5", 0, "Paris", datetime(1970, 1, 2)],
        ["1,163.74", 0, "PARIS", "11/15/2019"],
        ["?", 0, [1], "1970-01-03"],
    ]
    numbers, codes = Reader.from_format1(schema, None).read(rows)
    assert_array_equal(numbers[:, :2], [[1.5, 86_400], [np.nan] * 2, [np.nan, 172_800]])
    assert_array_equal(codes, [[1, 1, 0], [0, 0, 0], [2, 2, 0]])
