"""`coefs_` and `intercepts_` are live: users read, edit and replace them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import both_dtypes, make_model, raw_data, scaled_data
from scipy import sparse

from sknn import MLPRegressorXW

X, y = raw_data()


def by_hand(model, X):
    (first, last), (first_bias, last_bias) = model.coefs_, model.intercepts_
    return ((X @ first + first_bias).clip(min=0) @ last + last_bias).squeeze()


@both_dtypes
@pytest.mark.parametrize(
    "convert", [np.asarray, np.copy, np.asfortranarray, lambda a: a.astype("f4")]
)
def test_predict_follows_edits_and_replacements(dtype, convert):
    model = make_model(dtype=dtype).fit(X, y)
    model.predict(X)
    model.coefs_[0] = convert(model.coefs_[0])
    model.intercepts_ = [convert(bias) for bias in model.intercepts_]
    for _ in range(2):
        model.coefs_[0][0] *= 2
        model.intercepts_[1] += 1000
        assert_allclose(model.predict(X), by_hand(model, X), 1e-5)
        assert_allclose(model.predict(sparse.csr_array(X)), by_hand(model, X), 1e-5)


@pytest.mark.parametrize(
    ("name", "layer"), [("coefs_", 0), ("intercepts_", 0), ("intercepts_", 1)]
)
def test_float32_centring_follows_each_edit_alone(name, layer):
    dated = np.column_stack([X, 2000 + np.arange(len(X)) % 20])
    model = make_model(dtype="float32").fit(dated, y)
    before = model.predict(dated)
    getattr(model, name)[layer][-1] *= 0.5
    assert not np.allclose(model.predict(dated), before, 1e-3)
    assert_allclose(model.predict(dated), by_hand(model, dated), 1e-4)


def test_float32_centring_recovers_from_a_bad_edit():
    dated = np.column_stack([scaled_data()[0], 2000 + np.arange(len(X)) % 20])
    model = make_model(dtype="float32").fit(dated, y)
    model.coefs_[0][0] = np.nan
    model.predict(dated)
    model.coefs_[0][0] = 0
    assert_allclose(model.predict(dated), by_hand(model, dated), 1e-4)


def test_partial_fit_follows_edits():
    model = make_model().fit(X, y)
    model.coefs_[0][2] = 0
    model.intercepts_[1] = model.intercepts_[1] + 500
    expected = by_hand(model, X)
    model.set_params(learning_rate_init=1e-15).partial_fit(X, y)
    assert_allclose(model.predict(X), expected, 1e-9)


def test_training_starts_from_weights_set_by_hand():
    model = MLPRegressorXW(hidden_layer_sizes=(), warm_start=True, max_iter=1)
    model.coefs_, model.intercepts_ = [[[0.01], [1], [2], [3], [0]]], [[2e4]]
    model.set_params(learning_rate_init=1e-15).fit(X, y)
    assert_allclose(model.predict(X), X @ [0.01, 1, 2, 3, 0] + 2e4, 1e-9)


def test_hidden_units_can_be_pruned():
    model = make_model().fit(X, y)
    model.predict(X)
    model.coefs_ = [model.coefs_[0][:, :7], model.coefs_[1][:7]]
    model.intercepts_[0] = model.intercepts_[0][:7]
    assert_allclose(model.predict(X), by_hand(model, X), 1e-12)
    model.set_params(hidden_layer_sizes=7).partial_fit(X, y)
    assert model.coefs_[0].shape == (5, 7)


@both_dtypes
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_inputs_and_outputs_can_be_added(dtype, loss):
    model = make_model(dtype=dtype, loss=loss).fit(X, y)
    expected = np.tile(model.predict(X), (30, 1)).T
    model.coefs_[0] = np.pad(model.coefs_[0], ((0, 95), (0, 0)))
    model.coefs_[1] = np.tile(model.coefs_[1], 30)
    model.intercepts_[1] = np.tile(model.intercepts_[1], 30)
    model.n_features_in_, model.n_outputs_ = 100, 30
    model.set_params(learning_rate_init=1e-15)
    model.partial_fit(np.tile(X, 20), np.tile(y, (30, 1)).T)
    assert_allclose(model.predict(np.tile(X, 20)), expected, 1e-5)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("coefs_", lambda c: [c[0].T, c[1]]),
        ("coefs_", lambda c: [c[0][1:], c[1]]),
        ("coefs_", lambda c: [c[0], c[1][1:]]),
        ("coefs_", lambda c: [c[0], c[1].ravel()]),
        ("coefs_", lambda c: [c[0], None]),
        ("coefs_", lambda c: c[:1]),
        ("coefs_", lambda c: []),
        ("intercepts_", lambda b: [b[0][1:], b[1]]),
        ("intercepts_", lambda b: [b[0], 0.0]),
        ("intercepts_", lambda b: [b[0][np.newaxis], b[1]]),
        ("intercepts_", lambda b: [*b, b[1]]),
    ],
)
def test_misshapen_weights_raise(name, edit):
    model = make_model(warm_start=True).fit(X, y)
    model.predict(X)
    setattr(model, name, edit(getattr(model, name)))
    for method in (lambda X, y: model.predict(X), model.partial_fit, model.fit):
        with pytest.raises(ValueError, match=name):
            method(X, y)


def test_a_weight_moved_from_one_list_to_the_other_raises():
    model = make_model().fit(X, y)
    model.predict(X)
    model.coefs_.append(model.intercepts_.pop(0))
    with pytest.raises(ValueError, match="one array a layer"):
        model.predict(X)


def test_an_edited_count_of_features_raises():
    model = make_model().fit(X, y)
    model.predict(X)
    model.n_features_in_ = 2
    with pytest.raises(ValueError, match="coefs_"):
        model.predict(X[:, :2])


def test_the_output_activation_can_be_edited():
    X, y = scaled_data()
    model = make_model().fit(X, y)
    logits = model.predict(X)
    model.out_activation_ = "tanh"
    assert_allclose(model.predict(X), np.tanh(logits), 1e-12)
    for unfit in ("softmax", "sine"):
        model.out_activation_ = unfit
        with pytest.raises(ValueError, match="out_activation_"):
            model.predict(X)


def test_deleting_the_weights_leaves_an_unfitted_model():
    model = make_model().fit(X, y)
    del model.coefs_
    assert not hasattr(model, "intercepts_")
    assert model.partial_fit(X, y).t_ == len(X)
