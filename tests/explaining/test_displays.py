"""What the displays of importances and of contributions draw."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sknn import MLPClassifierXW, MLPRegressorXW, TabularRegressorXW
from sknn.plot import ContributionsDisplay, FeatureImportanceDisplay

X, Y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return MLPRegressorXW(max_iter=20, random_state=0).fit(X, Y)


def bars(display):
    labels = [label.get_text() for label in display.ax_.get_yticklabels()]
    return dict(zip(labels, [bar.get_width() for bar in display.bars_], strict=True))


def test_importances_from_the_top_down(model):
    display = FeatureImportanceDisplay.from_estimator(model, color="red")
    expected = pd.Series(model.feature_importances_, X.columns).nlargest(10)
    assert list(bars(display).items()) == list(expected.items())
    assert display.ax_.yaxis_inverted()
    assert display.figure_ is display.ax_.figure


def test_the_smallest_share_one_bar():
    display = FeatureImportanceDisplay(importances=[0.125, 0.5, 0.125, 0.25])
    expected = {"x1": 0.5, "x3": 0.25, "2 other columns": 0.25}
    assert bars(display.plot(max_features=2)) == expected
    assert list(bars(display.plot(max_features=3))) == ["x1", "x3", "x0", "x2"]


def test_the_waterfall_leads_from_the_baseline_to_the_prediction(model):
    display = ContributionsDisplay.from_estimator(model, X, row=3, max_features=4)
    *parts, baseline = model.predict_contributions(X[3:4])[0]
    edges = [baseline] + [bar.get_x() + bar.get_width() for bar in display.bars_]
    assert_allclose([bar.get_x() for bar in display.bars_], edges[:-1])
    assert_allclose(edges[-1], model.predict(X[3:4]))
    assert_allclose([line.get_xdata()[0] for line in display.lines_], edges[::5])
    name = X.columns[np.argmax(np.abs(parts))]
    assert next(iter(bars(display))) == f"{name} = {X[name][3]:.4g}"


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
def test_a_classifier_shows_the_predicted_class(form):
    X, y = load_iris(return_X_y=True)
    model = MLPClassifierXW(random_state=0).fit(X, np.array(["a", "b", "c"])[y])
    display = ContributionsDisplay.from_estimator(model, form(X), row=-1)
    assert display.ax_.get_xlabel() == "Probability of c"
    assert "x0 = 5.9" in bars(display)
    other = ContributionsDisplay.from_estimator(model, form(X), row=-1, output=0)
    assert_allclose(other.contributions.sum(), model.predict_proba(X)[-1, 0])


def test_a_pipeline_shows_the_columns_that_reach_the_model():
    pipeline = make_pipeline(PolynomialFeatures(2), MLPRegressorXW(max_iter=3))
    two = X[["bmi", "bp"]]
    search = GridSearchCV(pipeline, {"mlpregressorxw__alpha": [0]}, cv=2).fit(two, Y)
    assert "bmi bp" in bars(FeatureImportanceDisplay.from_estimator(search))
    display = ContributionsDisplay.from_estimator(search, two, baseline=two[1:2])
    assert "bmi bp = 3242" in bars(display)
    assert_allclose(display.contributions[-1], search.predict(two[1:2]))
    again = ContributionsDisplay.from_estimator(search, two, baseline=two.iloc[1])
    assert bars(again) == bars(display)


def test_the_legend_tells_a_prediction_from_a_baseline_close_to_it():
    display = ContributionsDisplay(contributions=[0.0125, 2000]).plot()
    labels = [line.get_label() for line in display.lines_]
    assert labels == ["Baseline: 2000", "Prediction: 2000.0125"]


def test_a_raw_table_in_any_form_and_order():
    table = X[["bmi"]].assign(sex=X["sex"].map({1: "one", 2: "two"}))
    model = TabularRegressorXW(cv=2, budget=0.1, random_state=0).fit(table, Y)
    assert set(bars(FeatureImportanceDisplay.from_estimator(model))) == {"bmi", "sex"}
    record = {"sex": "two", "extra": 1, "bmi": 32.1}
    for row in (
        table,
        record,
        [record],
        table.to_dict("list"),
        table.iloc[0],
        pd.DataFrame([record]),
        pl.DataFrame([record]),
    ):
        display = ContributionsDisplay.from_estimator(model, row)
        assert set(bars(display)) == {"bmi = 32.1", "sex = two"}


@pytest.mark.parametrize("name", ["$5 to $10", r"$\nonsense$", "_hidden", r"a\$b"])
def test_names_and_cells_stay_text(name):
    importances = FeatureImportanceDisplay(importances=[1], feature_names=[name])
    contributions = ContributionsDisplay(
        contributions=[1, 2],
        feature_names=[name],
        feature_values=[name],
        output_name=name,
    )
    for display, texts in [(importances, []), (contributions, [f"{name} = {name}"])]:
        picture = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            display.plot().figure_.savefig(picture, format="svg")
        assert all(f">{text}</text>" in picture.getvalue() for text in [name, *texts])


def test_what_cannot_be_drawn_is_refused(model):
    with pytest.raises(NotFittedError):
        FeatureImportanceDisplay.from_estimator(MLPRegressorXW())
    with pytest.raises(ValueError, match="lose them in partial_fit"):
        FeatureImportanceDisplay.from_estimator(MLPRegressorXW().partial_fit(X, Y))
    with pytest.raises(ValueError, match="Ridge has no predict_contributions"):
        ContributionsDisplay.from_estimator(Ridge().fit(X, Y), X)
    with pytest.raises(ValueError, match="output is 2, for 1 output"):
        ContributionsDisplay.from_estimator(model, X, output=2)
    with pytest.raises(ValueError, match="2 entries for 10 columns"):
        FeatureImportanceDisplay.from_estimator(model, feature_names=["a", "b"])
    assert not plt.get_fignums()
