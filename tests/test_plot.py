"""What LossCurveDisplay draws."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sknn import MLPClassifierXW, MLPRegressorXW
from sknn.plot import LossCurveDisplay

X, Y = load_diabetes(return_X_y=True)


@pytest.fixture(autouse=True)
def offscreen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_training_curve():
    model = MLPRegressorXW(max_iter=5).fit(X, Y)
    display = LossCurveDisplay.from_estimator(model)
    (line,) = display.lines_
    assert_array_equal(line.get_data(), [[1, 2, 3, 4, 5], model.loss_curve_])
    assert legend(display) == ["Training"]
    assert display.ax_.get_yscale() == "log"
    assert display.figure_ is display.ax_.figure
    model.partial_fit(X, Y)
    assert len(display.training_loss) == 5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (MLPRegressorXW, (X, Y)),
        (MLPRegressor, (20 * X, Y / 100)),
        (MLPClassifierXW, load_breast_cancer(return_X_y=True)),
    ],
)
def test_best_epoch_is_the_one_whose_weights_were_kept(estimator, data, seed):
    model = estimator(early_stopping=True, learning_rate_init=0.01, random_state=seed)
    display = LossCurveDisplay.from_estimator(model.fit(*data))
    assert display.lines_[-1].get_xdata()[0] == display.best_epoch < model.n_iter_
    for epochs in (display.best_epoch - 1, display.best_epoch):
        if epochs:
            shorter = clone(model).set_params(max_iter=epochs).fit(*data)
            is_same = np.array_equal(shorter.coefs_[0], model.coefs_[0])
            assert is_same == (epochs == display.best_epoch)


def test_validation_that_began_in_a_warm_start():
    model = MLPRegressorXW(max_iter=3, warm_start=True).fit(X, Y)
    model.fit(X, Y, X_val=X[:50], y_val=Y[:50])
    _, line = LossCurveDisplay.from_estimator(model).lines_
    assert_array_equal(line.get_data(), [[4, 5, 6], model.validation_loss_curve_])


def test_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MLPRegressorXW(max_iter=3))
    search = GridSearchCV(pipeline, {"mlpregressorxw__alpha": [0, 1]}, cv=2).fit(X, Y)
    display = LossCurveDisplay.from_estimator(search)
    assert display.training_loss == search.best_estimator_[-1].loss_curve_


def test_models_share_axes():
    first = LossCurveDisplay(training_loss=[3, 2], name="a").plot(c="red", ls="-.")
    second = LossCurveDisplay(training_loss=[2, 1], validation_loss=[3, 2], name="b")
    second.plot(first.ax_, name="c")
    assert legend(second) == ["Training (a)", "Training (c)", "Validation (c)"]
    assert first.lines_[0].get_color() == "red"
    assert second.lines_[0].get_color() == second.lines_[1].get_color() != "red"


@pytest.mark.parametrize("name", ["$5 to $10", r"$\nonsense$", "_hidden", r"a\$b"])
def test_a_name_stays_text(name):
    picture = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        display = LossCurveDisplay(training_loss=[2, 1], name=name).plot()
        display.figure_.savefig(picture, format="svg")
    assert f">Training ({name})</text>" in picture.getvalue()


def test_a_zero_loss_and_a_single_epoch_stay_visible():
    display = LossCurveDisplay(training_loss=[0.0]).plot()
    assert display.ax_.get_yscale() == "linear"
    assert display.lines_[0].get_marker() == "o"


def test_models_without_a_curve_are_refused():
    with pytest.raises(NotFittedError):
        LossCurveDisplay.from_estimator(MLPRegressorXW())
    with pytest.raises(ValueError, match="Ridge has no loss_curve_"):
        LossCurveDisplay.from_estimator(Ridge().fit(X, Y))
    assert not plt.get_fignums()
