"""Beyond one process: searches on a Dask cluster, and data in a mapped file."""

import os
import tracemalloc

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV

from sknn import MLPClassifierXW, MLPRegressorXW


def score_and_process(model, X, y):
    return {"score": model.score(X, y), "process": os.getpid()}


def test_search_on_dask_equals_a_serial_one():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    serial = GridSearchCV(
        MLPRegressorXW(max_iter=30, random_state=0),
        {"hidden_layer_sizes": [(8,), (16, 16)], "alpha": [1e-4, 1.0]},
        scoring=score_and_process,
        refit="score",
        cv=3,
    ).fit(X, y)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        workers = set(client.run(os.getpid).values())
        spread = clone(serial).set_params(n_jobs=-1).fit(X, y)

    for split in range(3):
        assert set(spread.cv_results_[f"split{split}_test_process"]) <= workers
        scores = f"split{split}_test_score"
        assert_array_equal(spread.cv_results_[scores], serial.cv_results_[scores])
    assert os.getpid() not in workers
    assert_array_equal(spread.predict(X), serial.predict(X))


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "dtype", "order"),
    [
        (MLPRegressorXW(), np.float32, "C"),
        (MLPRegressorXW(dtype="float32", early_stopping=True), np.float64, "C"),
        (MLPRegressorXW(solver="lbfgs"), np.float64, "F"),
        (MLPClassifierXW(batch_size="full"), np.float32, "C"),
        (MLPClassifierXW(), np.int16, "C"),
    ],
)
def test_a_read_only_file_is_never_copied(tmp_path, model, dtype, order):
    X = np.random.default_rng(0).integers(0, 200, (12_000, 400)).astype(dtype, order)
    y = (X[:, 0] > X[:, 1]).astype(float)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model.set_params(hidden_layer_sizes=4, max_iter=2, random_state=0)
    # Compiling allocates too, so it comes first.
    clone(model).fit(mapped[:300], y[:300]).predict(mapped[:300])

    predictions, peak = peak_bytes(lambda: model.fit(mapped, y).predict(mapped))
    assert peak < X.nbytes / 4
    assert_array_equal(predictions, clone(model).fit(X, y).predict(X))


@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_many_narrow_integers_are_not_widened(dtype):
    X = np.random.default_rng(0).integers(0, 3, (3_000, 403)).astype(dtype)
    y = X[:, 0] > X[:, 1]
    model = MLPClassifierXW(4, max_iter=2, random_state=0)
    expected = clone(model).fit(1.0 * X, y).predict_proba(1.0 * X)
    clone(model).fit(X, y)

    probabilities, peak = peak_bytes(lambda: model.fit(X, y).predict_proba(X))
    assert peak < 2 * X.size
    assert_array_equal(probabilities, expected)


def test_any_byte_but_zero_is_true():
    mask = np.random.default_rng(0).random((3_000, 403)) < 0.5
    X, y = (255 * mask).astype(np.uint8).view(bool), 1.0 * mask[:, 0]
    model = MLPRegressorXW(hidden_layer_sizes=4, max_iter=2, random_state=0)
    expected = clone(model).fit(1.0 * mask, y).predict(1.0 * mask)
    assert_array_equal(model.fit(X, y).predict(X), expected)


def test_a_warm_start_knows_integers_again_as_floats():
    X = np.random.default_rng(0).integers(0, 200, (3_000, 403), np.uint8)
    y = 1.0 * X[:, 0]
    model = MLPRegressorXW(hidden_layer_sizes=4, max_iter=2, random_state=0)
    model.set_params(warm_start=True)
    expected = clone(model).fit(X, y).fit(X, y).loss_curve_
    assert model.fit(X, y).fit(1.0 * X, y).loss_curve_ == expected
