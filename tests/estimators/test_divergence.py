"""A run that blows up raises at once, and a healthy one never does."""

import numpy as np
import pytest
from samples import (
    both_dtypes,
    make_learner,
    make_model,
    raw_data,
    scaled_data,
    snapshot,
)


@both_dtypes
@pytest.mark.parametrize("standardize", ["auto", False])
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("solver", "rate"), [("sgd", 3), ("sgd", 1e3), ("sgd", 1e9), ("adam", 1e6)]
)
def test_a_huge_rate_stops_the_fit_at_once(
    dtype, standardize, early_stopping, solver, rate, capsys
):
    X, y = scaled_data()
    model = make_model(dtype=dtype, standardize=standardize, batch_size=50).fit(X, y)
    model.set_params(solver=solver, learning_rate_init=rate, max_iter=10**6)
    before = snapshot(model.set_params(early_stopping=early_stopping, verbose=True))
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init below"):
        model.fit(X, y)
    assert capsys.readouterr().out.count("Iteration") < 3
    assert snapshot(model) == before


def test_sgd_on_raw_data_that_is_not_standardized():
    with pytest.raises(ValueError, match=r"diverged.*standardize=True"):
        make_model(solver="sgd", standardize=False, batch_size=50).fit(*raw_data())


@pytest.mark.parametrize("task", ["regression", "counts", "multiclass"])
@pytest.mark.parametrize("method", ["partial_fit", "fit"])
def test_training_goes_on_as_if_the_diverged_call_had_not_been(task, method):
    X, y = raw_data(task)
    model, expected = (
        make_model(task, solver="sgd", batch_size=8, warm_start=True).fit(X, y)
        for _ in range(2)
    )
    with pytest.raises(ValueError, match="diverged"):
        getattr(model.set_params(learning_rate_init=1e200), method)(X, y)
    for each in (model.set_params(learning_rate_init=1e-3), expected):
        getattr(each, method)(X, y)
    assert snapshot(model) == snapshot(expected)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_an_overflow_is_reported(solver):
    X, y = scaled_data()
    with pytest.raises(ValueError, match="non-finite"):
        make_model(solver=solver, standardize=False).fit(1e300 * X, y)


def test_a_strong_penalty_is_no_divergence():
    X, y = raw_data()
    assert make_model(alpha=1e12).fit(X, y).partial_fit(X[:1], y[:1]).loss_ > 1e8


def test_a_batch_of_light_rows_is_no_divergence():
    X, y = raw_data()
    weights = np.where(np.arange(200) % 50, 1, 1e-14)
    assert make_model(batch_size=1).fit(X, y, weights).loss_ > 1e4


def test_many_labels_are_no_divergence():
    X, _ = scaled_data(n_rows=10)
    y = np.random.default_rng(0).integers(0, 2, (10, 20_000))
    assert make_model("multilabel", max_iter=1).fit(X, y).loss_ > 1e4


def test_large_raw_losses_are_no_divergence():
    X, y = raw_data()
    model = make_model(standardize=False, warm_start=True).fit(X, 1e6 * y)
    assert model.fit(1e9 * X, y).partial_fit(0 * X[:1], [0]).loss_curve_[0] > 1e19


@pytest.mark.parametrize(
    "loss", ["squared_error", "poisson", "huber", "absolute_error", "quantile"]
)
@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_are_no_divergence(loss, seed):
    generator = np.random.default_rng(seed)
    X = generator.standard_cauchy((3000, 4)) ** 3
    y = abs(generator.standard_cauchy(3000) ** 3)
    for max_iter in (1, 15):
        model = make_model(loss=loss, max_iter=max_iter, random_state=seed).fit(X, y)
    # Under a log link, inputs so far out would overflow.
    for row in range(40 * (loss != "poisson")):
        model.partial_fit(X[row : row + 1] * 1e3, y[row : row + 1] * 1e3)
    assert np.isfinite(model.loss_curve_).all()


@both_dtypes
@pytest.mark.parametrize("task", ["regression", "counts", "binary"])
def test_lbfgs_survives_its_own_long_steps(task, dtype):
    X, y = raw_data(task, 400)
    model = make_learner(task, solver="lbfgs", dtype=dtype, max_iter=200).fit(X, y)
    assert model.loss_ < 0.6 * model.loss_curve_[0]
    assert (np.diff(model.loss_curve_) <= 0).all()


@pytest.mark.parametrize("standardize", ["auto", False])
@pytest.mark.parametrize(("dtype", "tiny"), [("float32", 1e-40), ("float64", 1e-310)])
def test_a_batch_of_vanishing_weights_is_skipped(dtype, tiny, standardize):
    X = np.random.default_rng(0).normal(size=(200, 3))
    counts, options = np.arange(200) < 100, {"batch_size": 20, "shuffle": False}
    faded, cut = (
        make_model(dtype=dtype, standardize=standardize, **options)
        .fit(X, X[:, 0], np.where(counts, 1, rest))
        .predict(X)
        for rest in (tiny, 0)
    )
    np.testing.assert_allclose(faded, cut)
