"""Exported tabular models, run in ONNX Runtime, against their own predictions."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("skl2onnx")
pytest.importorskip("onnxruntime")

import onnx
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sknn.onnx  # noqa: F401
from sknn import MLPRegressorXW, TabularClassifierXW, TabularRegressorXW

STORED = Path(__file__).parents[1] / "tabular/test_tabular_stored-0.1.pickle.gz"
NO_ZIPMAP = {"options": {"zipmap": False}}


def quick(kind=TabularRegressorXW, **parameters):
    return kind(**{"cv": 2, "budget": 0.1, "random_state": 0} | parameters)


def sales(seed, first_day, n_rows=400):
    rng = np.random.default_rng(seed)
    hours = rng.integers(24 * 900, size=n_rows)
    X = pd.DataFrame(
        {
            "city": rng.choice(["Paris", "Oslo", "Århus"], n_rows).astype(object),
            "price": rng.lognormal(6, 1, n_rows).round(2),
            "units": rng.integers(30, size=n_rows),
            "on_offer": rng.random(n_rows) < 0.3,
            "shop": [f"S{n}" for n in rng.integers(80, size=n_rows)],
            "aisle": pd.Categorical(rng.choice([7, 30, 2**60 + 1], n_rows)),
            "time": pd.Timestamp(first_day) + pd.to_timedelta(hours, "h"),
            "same": 1.0,
        }
    )
    y = X["units"] + 9 * (X["city"] == "Paris") + np.log(X["price"]) + hours / 300
    for start, name in enumerate(["city", "price", "time"], 1):
        X.loc[start::11, name] = None
    return X, y.to_numpy()


X, Y = sales(0, "2020")
LATER = sales(1, "2021")[0].replace({"city": {"Oslo": "OSLO", "Århus": "Rome"}})
LATER.loc[4:6, "price"] = np.inf, -1e300, 0


def as_request(frame):
    seconds = {
        name: (frame[name] - pd.Timestamp("1970")).dt.total_seconds()
        for name in frame.select_dtypes("datetime")
    }
    return frame.assign(**seconds)


def run(model, request, **arguments):
    exported = to_onnx(model, request[:1], **arguments)
    onnx.checker.check_model(exported, full_check=True)
    feed = {"X": request}
    if isinstance(request, pd.DataFrame):
        feed = {name: np.asarray(request[name])[:, np.newaxis] for name in request}
    return InferenceSession(exported.SerializeToString()).run(None, feed)


def assert_agrees(model, frame, request=None):
    request = as_request(frame) if request is None else request
    if hasattr(model, "predict_proba"):
        labels, shares = run(model, request, **NO_ZIPMAP)
        assert_allclose(shares, model.predict_proba(frame), atol=2e-5)
        assert_array_equal(labels, model.predict(frame))
    else:
        expected = model.predict(frame).reshape(len(frame), -1)
        assert_allclose(run(model, request)[0], expected, atol=2e-5 * expected.std())


@pytest.fixture(scope="module")
def regressor():
    return quick().fit(X, Y)


def test_a_regressor_with_a_trend(regressor):
    assert regressor.predict(LATER).max() > Y.max()
    assert_agrees(regressor, LATER)


@pytest.mark.parametrize(
    "parameters",
    [
        {"loss": "poisson"},
        {"loss": "quantile", "quantile": (0.9, 0.1, 0.5)},
        {"estimator": MLPRegressorXW(activation="gelu", max_iter=20)},
    ],
)
def test_other_regressors(parameters):
    assert_agrees(quick(**parameters).fit(X, Y), LATER)


def test_several_targets():
    assert_agrees(quick().fit(X, np.column_stack([Y, -(Y**2)])), LATER)


@pytest.mark.parametrize("labels", [[False, True], ["low", "mid", "high"], [5, -1, 9]])
def test_classifiers(labels):
    y = np.array(labels)[pd.qcut(Y, len(labels), labels=False)]
    model = quick(TabularClassifierXW).fit(X, y)
    assert_agrees(model, LATER)
    _, (first, *_) = run(model, as_request(LATER))
    assert_allclose(list(first.values()), model.predict_proba(LATER)[0], atol=2e-5)


def test_inputs_are_matched_by_name(regressor):
    request = as_request(LATER).assign(extra="note")
    assert_agrees(regressor, LATER, request[request.columns[::-1]])
    with pytest.raises(ValueError, match="lacks columns that fit had: 'units'"):
        to_onnx(regressor, request.drop(columns="units")[:1])


def test_empty_text_is_a_gap(regressor):
    assert_agrees(regressor, LATER, as_request(LATER).fillna({"city": ""}))


@pytest.mark.parametrize("name", ["city", "price", "aisle", "time"])
def test_a_table_of_one_column(name):
    assert_agrees(quick().fit(X[[name]], Y), LATER[[name]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_an_array_is_one_input(dtype):
    rows = X[["units", "price"]].fillna(0).to_numpy(dtype)
    assert_agrees(quick().fit(rows, Y), rows, rows)


def test_spelled_numbers_come_as_floats():
    spelled = X.assign(price=X["price"].map("${:,.2f}".format, na_action="ignore"))
    model = quick().fit(spelled, Y)
    assert_agrees(model, spelled, as_request(X))
    with pytest.raises(ValueError, match=r"'price' holds numbers.*as floats"):
        to_onnx(model, as_request(spelled)[:1])


def test_markers_and_digits_may_come_as_text_or_as_numbers():
    def spelled(X):
        dose = X["units"].div(7).astype(str).where(X["units"] > 5, "<LOD")
        return pd.DataFrame({"dose": dose, "code": X["shop"].str[1:].str.zfill(3)})

    model, later = quick().fit(spelled(X), Y), spelled(LATER)
    later.loc[1:2] = [["refused", "999"], [None, "N1"]]
    assert_agrees(model, later)
    assert_agrees(model, later.apply(pd.to_numeric, errors="coerce"))


def test_plain_numbers_with_words_for_gaps_may_come_as_text():
    frame = pd.DataFrame({"price": X["price"].map(str).where(X["price"] > 0, "?")})
    assert_agrees(quick().fit(frame, Y), frame)


def test_columns_of_many_ids():
    ids = np.random.default_rng(0).integers(40, size=(4000, 2))
    frame = pd.DataFrame(ids, columns=["user", "item"]).astype("category")
    y = np.random.default_rng(1).normal(size=(40, 40))[*ids.T]
    model = quick().fit(frame[:3000], y[:3000])
    assert_agrees(model, frame[3000:])
    # The pair of columns is found in a hash map, and not by a long search.
    nodes = to_onnx(model, frame[:1]).graph.node
    assert "LabelEncoder" in {node.op_type for node in nodes}


def test_a_pipeline_is_exported():
    frame = X[["units", "price"]].fillna(0).astype(float)
    assert_agrees(make_pipeline(StandardScaler(), quick()).fit(frame, Y), frame)


def test_a_search_is_exported():
    search = GridSearchCV(quick(), {"budget": [0.02]}, cv=2).fit(X, Y)
    assert_agrees(search, LATER)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_models_stored_in_format_1(name):
    stored = pickle.loads(gzip.decompress(STORED.read_bytes()))
    frame = pd.DataFrame(stored["X"]).add_prefix("x")
    seconds = frame["x5"].dt.total_seconds()
    request = as_request(frame).assign(x5=seconds).astype({"x3": float})
    assert_agrees(stored[name], stored["X"], request)


def test_what_cannot_be_exported_is_refused(regressor):
    sample = as_request(X)[:1]
    for wrong, message in [
        (sample.assign(time="2020-01-01"), "'time' holds dates.*seconds since 1970"),
        (sample.astype({"time": "float32"}), "'time' holds dates"),
        (sample.assign(time=X["time"][0].value), "'time' holds dates"),
        (sample.assign(city=np.nan), "'city' holds text"),
        (np.zeros((1, 3)), r"one tensor of shape \(rows, 8\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_onnx(regressor, wrong)
    with pytest.raises(ValueError, match="target_opset of 20"):
        to_onnx(regressor, sample, target_opset=15)
    with pytest.raises(NotFittedError):
        to_onnx(quick(), sample)
