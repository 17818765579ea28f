"""What `standardize` decides, and that units never matter."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    assert_same_model,
    both_dtypes,
    each_task,
    make_learner,
    make_model,
    original_of,
    outputs,
    raw_data,
    scaled_data,
)
from scipy import sparse
from sklearn import decomposition, kernel_approximation, preprocessing
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import r2_score

X, y = raw_data(n_rows=400)
X_TEST, Y_TEST = raw_data(seed=1)
Z, STANDARD_Y = scaled_data(n_rows=400)
COUNTS = np.random.default_rng(0).poisson(0.3, (400, 200))
ONE_HOT = np.eye(200)[np.random.default_rng(0).integers(200, size=600)]
PIXELS = load_digits().data[:400]
quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def decision(X, y=STANDARD_Y, **more):
    return make_model(max_iter=1).fit(X, y, **more).standardized_


@pytest.mark.parametrize(
    "scaled",
    [
        preprocessing.scale(X),
        preprocessing.robust_scale(X),
        preprocessing.minmax_scale(X),
        preprocessing.minmax_scale(X, (-1, 1)),
        preprocessing.maxabs_scale(Z),
        preprocessing.normalize(Z),
        preprocessing.quantile_transform(X, n_quantiles=50),
        TfidfTransformer().fit_transform(COUNTS),
        np.hstack([Z, ONE_HOT[:400], np.ones((400, 1))]),
        PIXELS / 16,
        sparse.csr_array(np.random.default_rng(0).poisson(0.05, (400, 200))),
        decomposition.PCA().fit_transform(preprocessing.scale(PIXELS)),
        decomposition.PCA().fit_transform(PIXELS / 16),
        decomposition.TruncatedSVD(30, random_state=0).fit_transform(PIXELS / 16),
        decomposition.KernelPCA(40, kernel="rbf").fit_transform(Z),
        kernel_approximation.RBFSampler(gamma=0.2, random_state=0).fit_transform(Z),
        preprocessing.SplineTransformer().fit_transform(X),
    ],
)
def test_the_output_of_a_scaler_is_left_alone(scaled):
    assert decision(scaled) == ()


@pytest.mark.parametrize(
    "raw",
    [
        X,
        0.1 * Z + 2,
        1e-3 * Z,
        0.01 * Z + 0.5,
        np.column_stack([Z, np.arange(400)]),
        np.column_stack([Z, np.full(400, 2024)]),
        sparse.csr_array(COUNTS),
        PIXELS,
        load_diabetes().data[:400],
        preprocessing.normalize(X),
        Z * [1, 1, 1, 1, 0.002],
        preprocessing.minmax_scale(Z) * [1, 1, 0.02, 0.02, 0.02],
        np.column_stack([ONE_HOT[:400], 2015 + Z[:, 0]]),
    ],
)
def test_anything_else_is_standardized(raw):
    assert decision(raw) == ("X",)


@pytest.mark.parametrize("scale", [preprocessing.scale, np.asarray])
def test_principal_components_are_not_whitened(scale):
    pixels, labels = load_digits(return_X_y=True)
    pixels = scale(pixels)
    components = decomposition.PCA().fit(pixels[:200]).transform(pixels)

    def score(standardize):
        model = make_learner(
            "multiclass", hidden_layer_sizes=100, standardize=standardize
        )
        model.set_params(learning_rate_init=1e-3).fit(components[:200], labels[:200])
        return model.score(components[200:], labels[200:])

    assert score("auto") > score(False) - 0.02
    assert score("auto") > score(True) + 0.05


@both_dtypes
@pytest.mark.parametrize("unit", [1e-4, 1, 1e3])
def test_components_that_are_only_round_off_are_not_blown_up(dtype, unit):
    generator = np.random.default_rng(0)
    factors = generator.normal(size=(500, 5))
    wide = factors @ generator.normal(size=(5, 300)) + generator.normal(size=(500, 300))
    wide = (unit * preprocessing.scale(wide)).astype(dtype)
    components = decomposition.PCA().fit(wide[:200]).transform(wide)
    model = make_learner(learning_rate_init=0.003).fit(
        components[:200], factors[:200, 0]
    )
    assert model.score(components[200:], factors[200:, 0]) > 0.7


@pytest.mark.parametrize("top", [0.9, 0.97, 0.99, 1.0])
def test_narrow_columns_within_the_unit_range_are_standardized(top):
    inputs, targets = make_friedman1(600, random_state=0)
    inputs[:, 1:] = 0.73 + (top - 0.73) * inputs[:, 1:]
    model = make_learner().fit(inputs[:400], targets[:400])
    assert model.score(inputs[400:], targets[400:]) > 0.85


@pytest.mark.parametrize("size", [1, 1e3, 1e6])
@pytest.mark.parametrize(
    "blur",
    [
        lambda a: (a + 0.3) - a,
        lambda a: (a + 47.1) - a,
        lambda a: ((a + 0.3) - a) * 3.7,
        lambda a: a * 0.1 / (a / 10),
        lambda a: np.sin(a) ** 2 + np.cos(a) ** 2 - 1,
    ],
)
def test_a_column_of_round_off_is_a_constant(size, blur):
    column = blur(size * Z[:, 0])
    assert np.ptp(column) > 0
    model = make_learner().fit(inputs := np.column_stack([X, column]), y)
    assert abs(model.coefs_[0][-1]).max() < 1e-3
    assert model.score(inputs.astype(np.float32), y) > 0.95


@pytest.mark.parametrize(
    ("origin", "spread"), [(1.7e9, 1), (1.7e9, 0.01), (1.7e18, 1e6), (2.46e6, 1e-4)]
)
def test_a_timestamp_with_a_small_spread_is_a_signal(origin, spread):
    inputs = origin + spread * Z[:, :1]
    assert make_learner().fit(inputs, Z[:, 0]).score(inputs, Z[:, 0]) > 0.99


def test_X_and_y_are_judged_apart():
    assert decision(Z, y) == decision(Z, STANDARD_Y / 100) == ("y",)
    assert decision(Z, np.column_stack([STANDARD_Y, y])) == ("y",)
    assert decision(X, y) == ("X", "y")
    assert make_model("binary").fit(X, y > 2e4).standardized_ == ("X",)
    assert make_model(standardize=True).fit(Z, STANDARD_Y).standardized_ == ("X", "y")
    assert make_model(standardize=False).fit(X, y).standardized_ == ()


def test_raw_data_trains_as_scikit_learn_does_behind_scalers():
    # The last column is standard already, yet X is treated as a whole.
    inputs = np.column_stack([X, Z[:, 0] ** 3 / 3 + 0.3])
    model, standard = make_model().fit(inputs, y), preprocessing.scale(inputs)
    original = original_of(model).fit(standard, preprocessing.scale(y))
    assert_allclose(model.loss_curve_, original.loss_curve_, 1e-9)
    expected = original.predict(standard) * y.std() + y.mean()
    assert_allclose(model.predict(inputs), expected, 1e-9)


@each_task
def test_the_weights_map_raw_X_to_raw_y(task):
    X, y = raw_data(task)
    model = make_model(task).fit(X, y)
    (first, last), (first_bias, last_bias) = model.coefs_, model.intercepts_
    logits = (X @ first + first_bias).clip(min=0) @ last + last_bias
    if task in ("regression", "multioutput", "counts"):
        expected = np.exp(logits) if task == "counts" else logits
        assert_allclose(model.predict(X), expected.squeeze(), 1e-9)
    else:
        odds = np.exp(logits)
        total = odds.sum(axis=1, keepdims=True) if task == "multiclass" else 1 + odds
        assert_allclose(outputs(model, X)[:, -odds.shape[1] :], odds / total, 1e-9)


@quick
@given(
    exponents=st.lists(st.integers(-20, 20), min_size=6, max_size=6),
    shifts=st.lists(st.sampled_from([0, -3, 25, 900, 1e7]), min_size=6, max_size=6),
    dtype=st.sampled_from(["float64", "float32"]),
    loss=st.sampled_from(["squared_error", "huber"]),
)
def test_units_and_offsets_change_no_prediction(exponents, shifts, dtype, loss):
    units, shifts = 10.0 ** np.array(exponents), np.array(shifts)
    model = make_model(loss=loss, dtype=dtype, standardize=True, activation="tanh")
    expected = model.fit(Z, STANDARD_Y).predict(Z)
    inputs, targets = (Z + shifts[:5]) * units[:5], (STANDARD_Y + shifts[5]) * units[5]
    predicted = model.fit(inputs, targets).predict(inputs).astype(float)
    tolerance = 1e-7 if dtype == "float64" else 3e-4
    assert_allclose(predicted / units[5] - shifts[5], expected, atol=tolerance)


@pytest.mark.parametrize(("X_unit", "y_unit"), [(1e200, 1e-200), (1e-200, 1e200)])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_units_whose_squares_overflow(X_unit, y_unit):
    model = make_learner(early_stopping=True).fit(X * X_unit, y * y_unit)
    assert r2_score(Y_TEST, model.predict(X_TEST * X_unit) / y_unit) > 0.9


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_float32_streams_and_warm_starts_survive_a_large_offset(form):
    def score(offset):
        inputs, targets = form(Z + offset), STANDARD_Y + offset
        model = make_learner(dtype="float32", standardize=True, warm_start=True)
        model.set_params(max_iter=10).fit(inputs, targets).fit(inputs, targets)
        return model.partial_fit(inputs, targets).score(inputs, targets)

    assert score(1.7e9) == pytest.approx(score(0), abs=0.005)


def test_poisson_targets_are_scaled_but_not_centred():
    X, counts = raw_data("counts")
    model = make_model("counts")
    expected = model.fit(X, counts).predict(X)
    assert_allclose(model.fit(X, 1e6 * counts).predict(X), 1e6 * expected, 1e-9)


def test_indicators_are_not_standardized():
    inputs = np.hstack([X, ONE_HOT[:400, ONE_HOT[:400].any(axis=0)]])
    by_hand = np.hstack([preprocessing.scale(X), inputs[:, 5:]])
    expected = make_model(standardize=False).fit(by_hand, preprocessing.scale(y))
    assert_allclose(make_model().fit(inputs, y).loss_curve_, expected.loss_curve_, 1e-9)


def test_rarely_lit_pixels_cost_no_more_than_when_divided_by_255():
    pixels = ONE_HOT * np.random.default_rng(1).integers(1, 256, ONE_HOT.shape)
    inputs, targets = scaled_data(n_rows=600)

    def score(pixels):
        wide = np.hstack([inputs, pixels])
        model = make_learner().fit(wide[:400], targets[:400])
        return model.score(wide[400:], targets[400:])

    assert score(pixels) > score(pixels / 255) - 0.05


def test_a_column_that_never_varied_has_no_say():
    model = make_model().fit(np.column_stack([X, np.zeros(400)]), y)
    lit, unlit = (np.column_stack([X, np.full(400, value)]) for value in (255, 0))
    assert_array_equal(model.predict(lit), model.predict(unlit))


@quick
@given(
    seed=st.integers(0, 2**16),
    loss=st.sampled_from(["squared_error", "huber", "quantile", "poisson"]),
    solver=st.sampled_from(["adam", "lbfgs"]),
)
def test_weights_equal_repeated_rows(seed, loss, solver):
    counts = np.random.default_rng(seed).integers(0, 4, 60)
    inputs, targets = raw_data(n_rows=60, seed=seed)
    inputs[counts == 0] *= 50
    model = make_model(loss=loss, solver=solver, batch_size="full", alpha=1)
    expected = model.fit(inputs.repeat(counts, 0), targets.repeat(counts)).predict(X)
    assert_allclose(model.fit(inputs, targets, counts).predict(X), expected, 1e-8)


def test_rows_of_no_weight_do_not_sway_the_decision():
    inputs, targets, weights = Z.copy(), STANDARD_Y.copy(), np.ones(400)
    inputs[0], targets[0], weights[0] = 1e9, 1e9, 0
    assert decision(inputs, targets, sample_weight=weights) == ()


@both_dtypes
@pytest.mark.parametrize("weight", [1e-7, 1e-300])
def test_tiny_weights_are_not_swamped_by_the_penalty(dtype, weight):
    model, expected = (make_model(dtype=dtype).fit(X, y, w) for w in (weight, None))
    assert_allclose(model.loss_curve_, expected.loss_curve_, 1e-5)


@both_dtypes
@pytest.mark.parametrize("weight", [1e20, 1e100, 1e280])
def test_huge_weights_only_drown_the_penalty(dtype, weight):
    model = make_model(dtype=dtype).fit(X, y, weight).partial_fit(X, y, weight)
    expected = make_model(dtype=dtype, alpha=0).fit(X, y).partial_fit(X, y)
    assert_same_model(model, expected, 1e-3 if dtype == "float32" else 1e-9)
