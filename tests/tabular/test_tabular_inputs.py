"""Tables as people hold them, and what is wrong with some."""

import io
import pickle
import subprocess
import sys
import tracemalloc
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sknn import MLPRegressorXW, TabularClassifierXW, TabularRegressorXW
from sknn._tabular import reading


def quick(kind=TabularRegressorXW, **parameters):
    return kind(**{"cv": 2, "budget": 0.1, "random_state": 0} | parameters)


def read(X):
    return reading.learn(X)[1]


def mixed(n_rows=120):
    """Return columns as lists of Python objects, each with gaps, and a target."""
    rng = np.random.default_rng(0)
    start, counts = datetime(2021, 1, 1), rng.integers(50, size=n_rows)
    columns = {
        "count": counts.tolist(),
        "size": rng.normal(size=n_rows).tolist(),
        "colour": rng.choice(["red", "green", "blå"], n_rows).tolist(),
        "flag": (rng.random(n_rows) < 0.5).tolist(),
        "time": [start + timedelta(hours=7.5 * row) for row in range(n_rows)],
        "day": [date(2020, 2, 1) + timedelta(days=int(n)) for n in counts],
        "wait": [timedelta(minutes=int(n)) for n in rng.integers(99, size=n_rows)],
        "money": [Decimal(int(n)) / 4 for n in rng.integers(99, size=n_rows)],
    }
    for index, cells in enumerate(columns.values()):
        cells[index + 1 :: 17] = [None] * len(cells[index + 1 :: 17])
    return columns, counts + rng.normal(size=n_rows)


def in_tokyo(frame):
    return frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")


FORMS = {
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "category": lambda columns: pd.DataFrame(columns).astype({"colour": "category"}),
    "nanoseconds": lambda columns: pd.DataFrame(columns).astype({"time": "M8[ns]"}),
    "zoned": lambda columns: pd.DataFrame(columns).assign(time=in_tokyo),
    "polars": pl.DataFrame,
    "polars_category": lambda columns: pl.DataFrame(columns).cast(
        {"colour": pl.Categorical}
    ),
    "array": lambda columns: pd.DataFrame(columns).convert_dtypes().to_numpy(),
    "rows": lambda columns: list(zip(*columns.values(), strict=True)),
}


@pytest.fixture(scope="module")
def fitted():
    columns, y = mixed()
    X = pd.DataFrame(columns)
    return quick().fit(X, y), X, y


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_one_model(form, fitted):
    model, X, y = fitted
    other = FORMS[form](mixed()[0])
    assert_array_equal(quick().fit(other, y).predict(other), model.predict(X))
    assert_array_equal(model.predict(other), model.predict(X))


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "Int16", "Float64"])
def test_numeric_dtypes_agree(dtype):
    X = pd.DataFrame(np.random.default_rng(0).integers(200, size=(60, 2)))
    expected = quick().fit(X.astype(float), X[0]).predict(X)
    assert_array_equal(quick().fit(X.astype(dtype), X[0]).predict(X), expected)


def test_a_column_may_be_named_like_a_method_of_lazy_frames():
    assert_array_equal(read(pd.DataFrame({"collect": [1, 2]})).numbers, [[1], [2]])


def test_masked_cells_are_gaps():
    X = np.ma.masked_equal([[1, 2], [3, -9]], -9)
    assert_array_equal(read(X).numbers, [[1, 2], [3, np.nan]])


@settings(deadline=None, max_examples=50, derandomize=True)
@given(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)))
def test_calendar_fields_are_the_standard_librarys(moment):
    midnight = datetime.combine(moment.date(), datetime.min.time())
    expected = [
        (moment - datetime(1970, 1, 1)).total_seconds(),
        (moment - midnight).total_seconds(),
        moment.weekday(),
        moment.day - 1,
        moment.timetuple().tm_yday - 1,
    ]
    reader, _ = reading.learn([[moment], [None]])
    for X in [[moment]], [[moment.isoformat()]], np.array([[moment]], "M8[us]"):
        assert_allclose(reader.read(X).numbers[0], expected, rtol=0, atol=1e-5)


def test_a_category_of_integers_survives_a_gap_that_makes_it_float():
    reader, _ = reading.learn(pd.DataFrame({"a": pd.Categorical([7, 7, 7, 9, 9])}))
    later = pd.DataFrame({"a": [9.0, np.nan, 7.0, 8.0]})
    assert_array_equal(reader.read(later).codes[:, 0], [2, 0, 1, 0])


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        (["True", "False", "unknown"], {}),
        (["01", "02", "2A"], {}),
        (["1.0", "2.50", "other"], {}),
        (["2021-03-04", "2021-03-05 06:00", "never"], {"parse_dates": [0]}),
    ],
)
def test_levels_are_known_again_after_a_csv_reader_parses_them(levels, options):
    reader, _ = reading.learn(pd.DataFrame({"a": levels * 2}))
    text = io.StringIO("\n".join(["a", *levels[:2]]))
    later = pd.read_csv(text, date_format="ISO8601", **options)
    assert not isinstance(later["a"][0], str)
    assert_array_equal(reader.read(later).codes[:, 0], [1, 2])


@pytest.mark.parametrize(
    "column",
    [
        lambda ids: pd.Series(ids, dtype="Int64"),
        lambda ids: pd.Series(ids, dtype=pd.CategoricalDtype(ids[:2])),
        lambda ids: pl.Series(ids),
        lambda ids: pl.Series(ids, dtype=pl.Int128),
    ],
)
def test_a_gap_does_not_round_long_ids(column):
    ids = [2**60 + 1, 2**60 + 2]
    reader, _ = reading.learn(pd.DataFrame({"id": pd.Categorical(ids * 2)}))
    later = column([*ids, None]).to_frame("id")
    assert_array_equal(reader.read(later).codes[:, 0], [1, 2, 0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_time_of_day_counts_from_midnight(frame):
    table = read(frame({"a": [time(0, 0, 5), None, time(13, 30)]}))
    assert_array_equal(table.numbers[:, 0], [5, np.nan, 48_600])


@pytest.mark.parametrize("frequency", ["D", "M", "Q"])
def test_a_period_is_read_as_its_start(frequency):
    starts = pd.Series(pd.to_datetime(["2020-01-01", None, "2021-04-01"]))
    periods = starts.dt.to_period(frequency)
    assert_array_equal(
        read(periods.to_frame()).numbers, read(starts.to_frame()).numbers
    )


def test_rows_of_no_weight_do_not_decide_what_a_column_holds(fitted):
    _, X, y = fitted
    counts = np.arange(len(X)) % 3 > 0
    spoilt = X.assign(size=X["size"].astype(object).where(counts, "bad"))
    expected = quick().fit(X[counts], y[counts]).predict(X)
    assert_array_equal(quick().fit(spoilt, y, counts).predict(X), expected)


def test_groups_may_be_a_frame_of_one_column(fitted):
    _, X, y = fitted
    groups = pd.DataFrame({"shop": np.arange(len(X)) % 7})
    expected = quick().fit(X, y, groups=groups["shop"]).predict(X)
    assert_array_equal(quick().fit(X, y, groups=groups).predict(X), expected)


def test_new_levels_gaps_and_outliers_are_predicted(fitted):
    model, X, y = fitted
    strange = [X.assign(colour="mauve"), X.assign(size=np.inf), X.assign(size=-1e300)]
    for later in [*strange, *(X.assign(**{name: None}) for name in X)]:
        predicted = model.predict(later)
        assert y.min() <= predicted.min() <= predicted.max() <= y.max()
    assert_array_equal(model.predict(strange[0]), model.predict(X.assign(colour="tan")))


def test_columns_that_did_not_vary_are_ignored_later():
    X = pd.DataFrame({"x": np.arange(40), "same": 3.0, "word": "a", "empty": np.nan})
    model = quick().fit(X, X["x"])
    later = X.assign(same=1e6, word="b", empty="text")
    assert_array_equal(model.predict(later), model.predict(X))


CELLS = st.sampled_from(
    [
        st.floats(),
        st.integers(-(2**63), 2**63 - 1),
        st.none() | st.text(max_size=2),
        st.none() | st.booleans(),
        st.none() | st.datetimes(),
        st.floats() | st.text("1e.-") | st.dates(),
    ]
)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Column")
@settings(deadline=None, max_examples=60, derandomize=True)
@given(st.data(), st.integers(2, 30), st.lists(CELLS, min_size=1, max_size=3))
def test_any_small_table_gives_finite_results(data, n_rows, kinds):
    X = data.draw(st.lists(st.tuples(*kinds), min_size=n_rows, max_size=n_rows))
    y = data.draw(st.lists(st.floats(-1e150, 1e150), min_size=n_rows, max_size=n_rows))
    assert np.isfinite(quick(budget=0.02).fit(X, y).predict_interval(X)).all()
    model = quick(TabularClassifierXW, budget=0.02).fit(X, np.arange(n_rows) % 2)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore:Column")
def test_many_levels_take_little_memory():
    levels = np.arange(60_000) % 30_000
    X = pd.DataFrame({"id": [f"level {level}" for level in levels]})
    model = quick(estimator=MLPRegressorXW(hidden_layer_sizes=4, max_iter=1))
    model.fit(X[:99], levels[:99])
    tracemalloc.start()
    model.fit(X, levels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1000 * len(X)
    assert len(pickle.dumps(model)) < 100 * len(X)


BAD_FITS = {
    "Input y contains NaN": lambda X, y: (X, np.where(y > 9, y, np.nan)),
    "inconsistent numbers of samples": lambda X, y: (X, y[1:]),
    "requires y to be passed": lambda X, y: (X, None),
    "needs a row and a column": lambda X, y: (X[[]], y),
    "Complex data not supported: column 'z'": lambda X, y: (X.assign(z=1j), y),
    "Column 'pair' of X is nested": lambda X, y: (
        pl.DataFrame({"pair": [{"a": 1, "b": 2}] * len(y)}),
        y,
    ),
    "lazy frame": lambda X, y: (pl.LazyFrame({"a": y}), y),
    "Sparse data was passed": lambda X, y: (sparse.eye(len(y)), y),
    "Negative values": lambda X, y: (X[["size"]], y, -np.ones(len(y))),
    "at least one non-zero": lambda X, y: (X, y, np.zeros(len(y))),
    "more than 1 sample": lambda X, y: (X[:1], y[:1]),
}


@pytest.mark.parametrize("message", BAD_FITS)
def test_a_bad_fit_names_its_cause_and_changes_nothing(message, fitted):
    model, X, y = fitted
    before = model.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*BAD_FITS[message](X, y))
    assert_array_equal(model.predict(X), before)


def test_bad_tables_in_predict_name_their_cause(fitted):
    model, X, _ = fitted
    with pytest.raises(ValueError, match=r"'size' of X held numbers.*holds 'big'"):
        model.predict(X.assign(size="big"))
    with pytest.raises(ValueError, match=r"'time' of X held dates.*holds 5"):
        model.predict(X.assign(time=5))
    with pytest.raises(ValueError, match="lacks columns that fit had: 'size'"):
        model.predict(X.drop(columns="size"))


def test_frames_are_optional():
    script = """
import sys
class Uninstalled:
    def find_spec(name, *_):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Uninstalled)
from sknn import TabularClassifierXW
X = [[1.5, "a"], [None, "b"]] * 20
print(TabularClassifierXW(cv=2, random_state=0).fit(X, ["p", "q"] * 20).predict(X[:2]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "['p' 'q']"
