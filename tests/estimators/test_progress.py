"""What `verbose` shows, and scikit-learn's callbacks."""

import io
import re
from contextlib import redirect_stdout

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from samples import (
    assert_same_model,
    both_estimators,
    feed,
    make_model,
    original_of,
    raw_data,
    scaled_data,
    snapshot,
)
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.fixes import parse_version

SKLEARN = parse_version(sklearn.__version__).release
if SKLEARN >= (1, 9):
    from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
else:
    FitCallback = object

needs_callbacks = pytest.mark.skipif(SKLEARN < (1, 9), reason="new in scikit-learn 1.9")
each_solver = pytest.mark.parametrize("solver", ["adam", "lbfgs"])


@pytest.mark.parametrize(
    "options",
    [{}, {"early_stopping": True}, {"solver": "sgd", "learning_rate": "adaptive"}],
)
def test_redirected_output_has_scikit_learn_s_lines(options, capsys):
    model = make_model(verbose=True, max_iter=99, tol=1, n_iter_no_change=2, **options)
    original_of(model).fit(*scaled_data())
    expected = capsys.readouterr()
    model.fit(*scaled_data())
    assert capsys.readouterr() == expected
    assert expected.out.endswith("Stopping.\n")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_a_bar():
    with redirect_stdout(Terminal()) as terminal:
        model = make_model(verbose=True, early_stopping=True).fit(*raw_data())
    last = terminal.getvalue().split("\r")[-1]
    assert re.search(r"5/5 \[\d\d:\d\d<\d\d:\d\d", last)
    assert f"loss={model.loss_:.5g}" in last
    assert f"validation={model.validation_scores_[-1]:.4f}" in last
    assert "Iteration" not in terminal.getvalue()


@each_solver
def test_silence_is_the_default(solver, capsys):
    make_model(solver=solver).fit(*raw_data())
    assert capsys.readouterr() == ("", "")


def monitor_of(scoring):
    name = "scoring_train" if SKLEARN >= (1, 10) else "scoring"
    return ScoringMonitor(**{name: scoring})


def logged_rows(log, part="train"):
    rows = getattr(log, f"{part}_scores") if SKLEARN >= (1, 10) else log.data
    return [row for row in rows if row["task_name"] in ("epoch", "lbfgs-iter")]


class Recorder(FitCallback):
    """Notes each event and model, and asks to stop after the epoch `last`."""

    def __init__(self, last=None):
        self.last, self.events, self.models = last, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator):
        self.events.append(f"end {context.task_name}")
        self.models.append(fitted_estimator)
        return len(self.models) == self.last


@needs_callbacks
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("solver", "task"), [("adam", "epoch"), ("lbfgs", "lbfgs-iter")]
)
def test_a_callback_can_stop_the_fit(solver, task):
    recorder = Recorder(last=3)
    model = make_model(solver=solver).set_callbacks(recorder).fit(*raw_data())
    epochs = [f"begin {task}", f"end {task}"] * 3
    assert recorder.events == ["setup", "begin fit", *epochs, "end fit", "teardown"]
    assert model.n_iter_ == 3


@needs_callbacks
@both_estimators
def test_a_checkpoint_is_the_model_of_its_epoch_and_can_go_on(task):
    (X, y), recorder = raw_data(task), Recorder()
    options = {"batch_size": 32, "warm_start": True}
    model = make_model(task, **options).set_callbacks(recorder).fit(X, y)
    assert_same_model(model, make_model(task, **options).fit(X, y))
    checkpoint = recorder.models[1].set_callbacks().set_params(max_iter=3).fit(X, y)
    assert_same_model(checkpoint, model, 1e-9)


@needs_callbacks
def test_each_call_of_a_stream_is_a_fit_of_one_epoch():
    recorder = Recorder()
    model = feed(make_model().set_callbacks(recorder), *raw_data())
    model.partial_fit(*raw_data())
    assert recorder.events.count("end epoch") == recorder.events.count("teardown") == 2


@needs_callbacks
def test_a_failing_callback_leaves_the_model_as_it_was():
    class Failing(Recorder):
        def on_fit_task_end(self, estimator, context):
            raise OSError("disk full")

    model, failing = make_model().fit(*raw_data()), Failing()
    before = snapshot(model)
    with pytest.raises(OSError, match="disk full"):
        model.set_callbacks(failing).fit(*scaled_data())
    assert snapshot(model.set_callbacks()) == before
    assert failing.events[-1] == "teardown"


@needs_callbacks
@each_solver
@pytest.mark.parametrize("routing", [False, True])
def test_the_scoring_monitor_scores_each_epoch(solver, routing):
    (X, y), weights = raw_data(), np.linspace(0, 2, 200)
    with sklearn.config_context(enable_metadata_routing=routing):
        r2 = get_scorer("r2")
        monitor = monitor_of(
            {"r2": r2.set_score_request(sample_weight=True) if routing else r2}
        )
        # The recorder asks for no weights, and would fail if it were given them.
        make_model(solver=solver).set_callbacks(monitor, Recorder()).fit(X, y, weights)
    expected = [
        make_model(solver=solver, max_iter=n).fit(X, y, weights).score(X, y, weights)
        for n in range(1, 6)
    ]
    assert_allclose([row["r2"] for row in logged_rows(monitor.get_logs())], expected)


@pytest.mark.skipif(SKLEARN < (1, 10), reason="new in scikit-learn 1.10")
def test_a_validation_set_is_routed_to_the_scoring_monitor():
    X, y = raw_data()
    with sklearn.config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="r2")
        model = make_model().set_callbacks(monitor)
        model.fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:])
    scores = [row["r2"] for row in logged_rows(monitor.get_logs(), "val")]
    assert_allclose(scores, model.validation_scores_)


@needs_callbacks
def test_a_stream_with_weights_and_routing():
    (X, y), weights, recorder = raw_data(), np.linspace(0, 2, 200), Recorder()
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_model().set_callbacks(recorder).partial_fit(X, y, weights)
    assert recorder.events.count("end epoch") == 1
    assert_same_model(model, make_model().partial_fit(X, y, weights))


@needs_callbacks
def test_callbacks_inside_a_grid_search(capsys):
    monitor = monitor_of("accuracy")
    model = make_model("binary").set_callbacks(monitor)
    search = GridSearchCV(model, {"alpha": [0, 1]}, cv=2, error_score="raise")
    search.set_callbacks(ProgressBar(max_propagation_depth=None))
    search.fit(*raw_data("binary"))
    rows = [row for log in monitor.get_logs("all") for row in logged_rows(log)]
    assert len(rows) == 5 * (2 * 2 + 1)
    assert re.search(r"MLPClassifierXW.*100%", capsys.readouterr().out, re.DOTALL)
