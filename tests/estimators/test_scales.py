"""Scales stay put: only learning changes predictions, and bad cells cost little."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    feed,
    make_learner,
    make_model,
    original_of,
    outputs,
    raw_data,
    scaled_data,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

X, y = raw_data(n_rows=1000)
X_TEST, Y_TEST = raw_data(n_rows=500, seed=1)
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def stream(model, X, y, size):
    for start in range(0, len(y), size):
        feed(model, X[start : start + size], y[start : start + size], all_y=y)
    return model


@quick
@given(
    task=st.sampled_from(["regression", "multiclass", "counts"]),
    data=st.sampled_from([raw_data, scaled_data]),
    begins_as_stream=st.booleans(),
    form=st.sampled_from([np.array, sparse.csr_array]),
    size=st.sampled_from([1, 7, 300]),
    stretch=st.sampled_from([1e-3, 1, 6, 40]),
    shift=st.sampled_from([0, -2, 30]),
)
def test_only_learning_changes_predictions(
    task, data, begins_as_stream, form, size, stretch, shift
):
    X, y = data(task, 300)
    X = np.column_stack([X, np.zeros(300)])
    model = make_model(task, activation="tanh")
    model = stream(model, X, y, 50) if begins_as_stream else model.fit(X, y)
    expected, later = outputs(model, X), X.copy()
    later[:, 0] = (
        X[:, 0].mean()
        + X[:, 0].std() * shift
        + np.diff(X[:, 0], append=X[0, 0]) * stretch
    )
    later[100:, -1] = 1e4 * X[100:, 1]
    targets = y if task == "multiclass" else y * stretch
    model.set_params(learning_rate_init=1e-14)
    for start in range(0, 300 if size > 1 else 120, size):
        model.partial_fit(form(later[start : start + size]), targets[start:][:size])
    assert_allclose(outputs(model, X), expected, rtol=1e-6, atol=1e-7)


@quick
@given(
    column=st.integers(0, 4),
    share=st.sampled_from([0.02, 0.3]),
    sign=st.sampled_from([-1, 1]),
    wild=st.booleans(),
)
def test_a_warm_start_on_a_slice_changes_no_scale(column, share, sign, wild):
    model = make_learner(warm_start=True, max_iter=10).fit(X, y)
    expected = model.predict(X_TEST)
    rows = np.argsort(sign * X[:, column])[: int(share * len(X))]
    inputs, targets = X[rows], y[rows]
    if wild:
        inputs[0, column], targets[1] = 999_999, -9999
    model.set_params(learning_rate_init=1e-15, batch_size="auto").fit(inputs, targets)
    assert_allclose(model.predict(X_TEST), expected, 1e-8)


@quick
@given(
    column=st.integers(0, 5),
    value=st.sampled_from([-9999.0, 999_999.0, 1e12]),
    size=st.sampled_from([1, 32]),
)
def test_a_bad_cell_costs_no_more_than_behind_a_fixed_scaler(column, value, size):
    table = np.column_stack([X, y])
    scaler, later = StandardScaler().fit(table), table[: 10 * size].copy()
    later[size, column] = value
    model = make_model(
        hidden_layer_sizes=24, batch_size="auto", shuffle=False, max_iter=60
    )
    original = original_of(model)
    model.fit(X, y)
    original.fit(scaler.transform(table)[:, :5], scaler.transform(table)[:, 5])
    stream(model, later[:, :5], later[:, 5], size)
    stream(
        original, scaler.transform(later)[:, :5], scaler.transform(later)[:, 5], size
    )
    expected = original.predict((X_TEST - scaler.mean_[:5]) / scaler.scale_[:5])
    expected = r2_score(Y_TEST, expected * y.std() + y.mean())
    assert model.score(X_TEST, Y_TEST) > expected - 0.01


def test_a_warm_start_on_a_narrow_slice_costs_what_it_does_behind_a_fixed_scaler():
    rows, scaler = np.argsort(X[:, 0])[:20], StandardScaler().fit(X)
    standard, targets = scaler.transform(X), (y - y.mean()) / y.std()
    model = make_learner(warm_start=True, batch_size="auto", shuffle=False)
    original = original_of(model).fit(standard, targets)
    original.set_params(max_iter=5).fit(standard[rows], targets[rows])
    model.fit(X, y).set_params(max_iter=5).fit(X[rows], y[rows])
    expected = original.score(scaler.transform(X_TEST), (Y_TEST - y.mean()) / y.std())
    assert model.score(X_TEST, Y_TEST) > expected - 0.01


def drifting(kind, n_rows, seed):
    """Return a stream with one more column, and its targets."""
    X, y = raw_data(n_rows=n_rows, seed=seed)
    rows, noise = np.arange(n_rows), np.random.default_rng(seed).normal(size=n_rows)
    is_late = rows > n_rows // 3
    if kind == "clock":
        return np.column_stack([X, 1.7e9 + 60.0 * rows]), y + 400 * rows / n_rows
    if kind == "sorted":
        return np.column_stack([X, 50 * np.sort(noise)]), y + 100 * np.sort(noise)
    signal = noise * np.where(is_late, 1, 0 if kind != "growing" else 1e-4)
    column = 2024 + 1e-2 * signal if kind == "waking faintly" else 1e5 * signal
    return np.column_stack([X, column]), y + 300 * signal


@settings(quick, max_examples=15)
@given(
    kind=st.sampled_from(["clock", "sorted", "waking", "waking faintly", "growing"]),
    size=st.sampled_from([4, 25]),
    seed=st.integers(0, 99),
)
def test_a_drifting_stream_learns_as_it_would_behind_a_running_scaler(kind, size, seed):
    n_rows = 300 * size
    X, y = drifting(kind, n_rows + 300, seed)
    table = np.column_stack([X, y])
    model = make_learner(batch_size="auto", learning_rate_init=0.003)
    behind = clone(model).set_params(standardize=False)
    for stop in range(size, n_rows + 1, size):
        rows = slice(stop - size, stop)
        mean, scale = table[:stop].mean(axis=0), table[:stop].std(axis=0)
        scale = np.where(scale > 1e-9, scale, 1)
        standard = (table[rows] - mean) / scale
        behind.partial_fit(standard[:, :-1], standard[:, -1])
        model.partial_fit(X[rows], y[rows])
    standard = (table[n_rows:] - mean) / scale
    expected = behind.score(standard[:, :-1], standard[:, -1])
    assert r2_score(y[n_rows:], model.predict(X[n_rows:])) > expected - 0.04


def test_a_bad_cell_in_a_clock_does_not_widen_its_scale():
    X, y = drifting("clock", 4300, 0)
    spoilt = X.copy()
    spoilt[2000, -1] = 0
    spreads = [
        stream(make_model(), inputs, y, 50)._learner.scales.x.spread[-1]
        for inputs in (X, spoilt)
    ]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.05)
    assert spreads[0] == pytest.approx(X[:, -1].std(), rel=0.1)


@pytest.mark.parametrize("stop", [3, 100, 700, 1500])
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_a_stream_continues_exactly_after_a_pickle(stop, loss):
    X, y = drifting("clock", 1600, 0)
    model = stream(make_model(loss=loss), X[:stop], y[:stop], 5)
    restored = pickle.loads(pickle.dumps(model))
    assert_same_model(*(stream(m, X[stop:], y[stop:], 5) for m in (restored, model)))


def test_a_stream_lets_go_of_its_first_rows():
    model = stream(make_model(), X[:300], y[:300], 10)
    assert X[17].tobytes() not in pickle.dumps(model)


@pytest.mark.parametrize("task", ["regression", "multioutput", "counts", "multilabel"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [1, 9])
def test_staged_calls_equal_calls_that_are_set_up_afresh(task, dtype, size):
    X, y = raw_data(task, 600)
    X[:, 4] = np.arange(600) ** 2
    staged, afresh = (make_model(task, dtype=dtype, dropout=0.1) for _ in range(2))
    for start in range(0, 600, size):
        for model in (staged, afresh.set_params(alpha=1e-4)):
            feed(model, X[start : start + size], y[start : start + size])
    assert_same_model(staged, afresh)
    assert (staged.t_, staged.best_loss_) == (afresh.t_, afresh.best_loss_)


@pytest.mark.parametrize("standardize", ["auto", False])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_staged_call_refuses_what_others_do(standardize, bad):
    X, y = scaled_data("counts", 400)
    model = stream(make_model("counts", standardize=standardize), X, y, 10)
    before = pickle.dumps(model)
    for inputs, targets, message in [
        (np.array([[0, 0, bad, 0, 0]]), y[:1], "in column 2"),
        (X[:1], [bad], "y contains"),
        (X[:1], [-0.1], "negative"),
        (X[:2], y[:1], "inconsistent"),
        (X[:1], np.ones((1, 2)), "cannot continue"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(inputs, targets)
        assert pickle.dumps(model) == before


def test_reading_the_weights_changes_nothing():
    read, unread = (make_model(dtype="float32") for _ in range(2))
    for start in range(0, 400, 20):
        for model in (read, unread):
            model.partial_fit(X[start : start + 20], y[start : start + 20])
        held = read.coefs_[0]
        assert_array_equal(read.predict(X), unread.predict(X))
    kept = held.copy()
    read.partial_fit(X, y)
    assert_array_equal(held, kept)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_a_tail_that_keeps_coming_widens_the_scale(solver):
    X, y = raw_data(n_rows=12_000)
    generator = np.random.default_rng(0)
    is_far = (generator.random(12_000) < 0.05) & (np.arange(12_000) > 500)
    tail = generator.normal(size=12_000) + is_far * generator.uniform(500, 1500, 12_000)
    X, y = np.column_stack([X, tail]), y + tail
    model = make_learner(solver=solver, batch_size="auto", learning_rate_init=0.003)
    assert stream(model, X[:11_000], y[:11_000], 20).score(X[11_000:], y[11_000:]) > 0.8


def test_one_wild_input_does_not_wreck_sgd():
    model = make_learner(solver="sgd", batch_size="auto", max_iter=200).fit(X, y)
    before, wild = model.score(X_TEST, Y_TEST), X[:50].copy()
    wild[3, 1] = 999_999
    assert model.partial_fit(wild, y[:50]).score(X_TEST, Y_TEST) > before - 0.02


def test_a_stray_among_a_stream_s_first_rows_does_not_choose_the_scale():
    targets = y.copy()
    targets[40] = -999_999
    scales = stream(make_model(), X[:300], targets[:300], 10)._learner.scales
    assert scales.y.spread[0] == pytest.approx(y.std(), rel=0.15)


def test_a_loop_of_warm_starts_does_not_take_one_bad_cell_for_a_drift():
    model = make_model(warm_start=True, max_iter=1).fit(X, y)
    scaling, inputs = model._learner.scales.scaling, X[:100].copy()
    inputs[0, 0] = 1e9
    for _ in range(40):
        model.fit(inputs, y[:100])
    assert model._learner.scales.scaling is scaling


def test_a_column_of_ones_keeps_its_part_as_a_bias_when_it_wakes():
    inputs = np.column_stack([X, np.ones(len(X))])
    model = make_learner(batch_size="auto").fit(inputs, y)
    before = model.score(inputs, y)
    model.set_params(learning_rate_init=1e-4).partial_fit([[*X[0], 0]], y[:1])
    assert model.score(inputs, y) > before - 0.005


def test_weights_that_are_set_early_in_a_stream_keep_their_predictions():
    trained = make_learner(batch_size="auto").fit(X, y)
    model = (
        clone(trained).set_params(learning_rate_init=1e-15).partial_fit(X[:1], y[:1])
    )
    model.coefs_, model.intercepts_ = trained.coefs_, trained.intercepts_
    assert_allclose(stream(model, X[:300], y[:300], 10).predict(X), trained.predict(X))


def test_a_staged_call_refuses_classes_that_the_network_has_no_output_for():
    X, y = scaled_data("multiclass", 300)
    model = stream(make_model("multiclass"), X, y, 10)
    model.classes_ = np.arange(0, 10**7, 10)
    with pytest.raises(ValueError, match="cannot continue"):
        model.partial_fit(X[:1], model.classes_[-1:])
