"""Ctrl-C gets through, and leaves a usable model."""

import _thread
import threading
from contextlib import contextmanager, redirect_stdout

import numpy as np
import pytest
from samples import make_learner, make_model, raw_data
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from sknn._backends.cpu import passes

X, y = raw_data(n_rows=400)
ENDLESS = {"max_iter": 10**9, "n_iter_no_change": np.inf, "verbose": True}


class CtrlC:
    """An output stream that presses the key when an epoch is reported."""

    def __init__(self, epoch):
        self.line = f"Iteration {epoch},"

    def write(self, text):
        if text.startswith(self.line):
            _thread.interrupt_main()

    def flush(self):
        pass


@contextmanager
def interrupted_at(epoch):
    with pytest.raises(KeyboardInterrupt), redirect_stdout(CtrlC(epoch)):
        yield


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}, {"solver": "lbfgs"}])
def test_the_model_so_far_is_kept(options):
    model = make_learner(**ENDLESS | options)
    with interrupted_at(20):
        model.fit(X, y)
    assert model.n_iter_ == 20
    expected = make_learner(max_iter=20, n_iter_no_change=np.inf, **options).fit(X, y)
    assert model.score(X, y) == expected.score(X, y)
    model.set_params(solver="adam", early_stopping=False, learning_rate_init=1e-4)
    assert model.partial_fit(X, y).score(X, y) > 0.9


def test_a_grid_search_ends_instead_of_scoring_the_cut_off_fit():
    search = GridSearchCV(make_learner(**ENDLESS), {"alpha": [0, 1]})
    with interrupted_at(3):
        search.fit(X, y)
    assert not hasattr(search, "cv_results_")


def test_long_sparse_rows_return_to_python_as_often_as_short_ones(monkeypatch):
    returns = []
    monkeypatch.setattr(passes, "perf_counter", lambda: returns.append(1) or 0)
    monkeypatch.setattr(passes, "ROUND_CYCLES", 1e6)
    monkeypatch.setattr("sknn._backends.cpu.layout.ROUND_CYCLES", 1e6)

    def count(values_per_row):
        dense = np.random.default_rng(0).normal(size=(400_000 // values_per_row, 400))
        dense[:, values_per_row:] = 0
        rows = sparse.csr_array(dense)
        model = make_model(hidden_layer_sizes=32, max_iter=1, n_threads=1)
        returns.clear()
        model.set_params(batch_size=20).fit(rows, dense[:, 0])
        in_fit, predicted = len(returns), model.predict(rows)
        counts = np.array([in_fit, len(returns) - in_fit])
        assert np.allclose(predicted, model.predict(dense))
        return counts

    assert (count(400) > 0.6 * count(100)).all()


def test_ctrl_c_in_the_middle_of_a_long_epoch():
    """Only the last row has a last column, so that column's weights show if it came."""
    rows, targets = np.tile(X, (500, 1)), np.tile(y, 500)
    rows = np.column_stack([rows / rows.std(axis=0), np.zeros(len(rows))])
    rows[-1, -1] = 1
    model = make_model(hidden_layer_sizes=(700, 700), activation="tanh", batch_size=1)
    model.set_params(standardize=False, shuffle=False, alpha=0, max_iter=1)
    # This compiles whatever is needed. The whole epoch would take about a minute.
    model.set_params(warm_start=True).fit(rows[:9], targets[:9])
    before, delay = model.coefs_[0].copy(), 0.1
    # On a busy machine the key can come before the first step.
    while np.array_equal(model.coefs_[0], before):
        timer = threading.Timer(delay := 2 * delay, _thread.interrupt_main)
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.fit(rows, targets)
    assert np.array_equal(model.coefs_[0][-1], before[-1])
    model.partial_fit(rows[-1:], targets[-1:])
    assert not np.array_equal(model.coefs_[0][-1], before[-1])
    assert np.isfinite(model.predict(rows[:9])).all()
