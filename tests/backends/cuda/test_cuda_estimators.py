"""With `device="cuda"`, the estimators give what they give on the CPU."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse as sp

from sknn import MLPClassifierXW, MLPRegressorXW

pytest.importorskip("numba_cuda")

from sknn._backends.cuda import device

pytestmark = [pytest.mark.cuda, pytest.mark.usefixtures("backend")]

SMALL = {"hidden_layer_sizes": (5,), "batch_size": 8, "max_iter": 3, "random_state": 0}
rng = np.random.default_rng(0)
# Raw units, so that both are standardized.
X = rng.normal(size=(20, 3)) * [1, 30, 0.1] + [0, 500, 2]
y = 100 * X[:, 0] + X[:, 1]
WEIGHTS = rng.uniform(0.5, 2, len(X))
ORDER = y.argsort().argsort()
LABELS = {
    "binary": ORDER >= 8,
    "multiclass": np.array(["low", "middle", "high"])[ORDER // 7],
    "multilabel": np.column_stack([ORDER >= 8, ORDER % 2]),
}


@pytest.fixture
def compare(monkeypatch):
    """Train a model on each device with `train(model)`, and compare what users see."""
    launches, launch = [], device.launch
    monkeypatch.setattr(device, "launch", lambda *args: launches.append(launch(*args)))

    def compare(kind, train, X=X, **parameters):
        gpu, cpu = (kind(**SMALL | parameters, device=on) for on in ("cuda", "cpu"))
        train(gpu), train(cpu)
        assert launches, "training never reached the GPU"
        launches.clear()
        method = "predict_proba" if kind is MLPClassifierXW else "predict"
        predictions = [getattr(model, method)(X) for model in (gpu, cpu)]
        assert launches, "prediction never reached the GPU"
        for actual, expected in [
            predictions,
            (np.array(gpu.loss_curve_), np.array(cpu.loss_curve_)),
            *zip(
                gpu.coefs_ + gpu.intercepts_, cpu.coefs_ + cpu.intercepts_, strict=True
            ),
        ]:
            assert type(actual) is np.ndarray
            tolerance = 1e-4 if parameters.get("dtype") == "float32" else 1e-9
            atol = tolerance * abs(expected).max()
            assert_allclose(actual, expected, rtol=0, atol=atol, strict=True)
        return gpu, cpu

    return compare


@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "adam"},
        {"solver": "adam", "dtype": "float32", "activation": "tanh"},
        {"solver": "sgd", "learning_rate": "invscaling"},
        {"solver": "sgd", "nesterovs_momentum": False, "batch_size": "full"},
        {"solver": "lbfgs", "activation": "tanh"},
        {"dropout": 0.3, "weight_decay": 0.1, "learning_rate": "cosine"},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_regression(compare, parameters):
    compare(MLPRegressorXW, lambda model: model.fit(X, y, WEIGHTS), **parameters)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_classification(compare, labels):
    gpu, cpu = compare(MLPClassifierXW, lambda model: model.fit(X, labels))
    assert_array_equal(gpu.predict(X), cpu.predict(X))


@pytest.mark.parametrize("held_out", [{}, {"X_val": X[:5] + 1, "y_val": -y[:5]}])
def test_early_stopping(compare, held_out):
    gpu, cpu = compare(
        MLPRegressorXW,
        lambda model: model.fit(X, y, **held_out),
        early_stopping=True,
        validation_fraction=0.25,
        n_iter_no_change=1,
        tol=10.0,
        max_iter=9,
    )
    assert gpu.n_iter_ < 9
    assert_allclose(gpu.validation_scores_, cpu.validation_scores_, rtol=1e-9)


def test_a_stream_may_change_device(compare):
    def stream(model):
        own = model.device
        for rows, on in zip(np.split(ORDER, 4), [own, own, "cpu", own], strict=True):
            model.set_params(device=on).partial_fit(X[rows], y[rows])

    compare(MLPRegressorXW, stream, batch_size=3)


def test_sparse_inputs(compare):
    rows = sp.csr_array(X * [1, 1, 0] * np.column_stack([ORDER % 2, *[ORDER >= 0] * 2]))
    compare(MLPRegressorXW, lambda model: model.fit(rows, y), rows)


def test_divergence_is_an_error():
    model = MLPRegressorXW(**SMALL, solver="sgd", learning_rate_init=1e3, device="cuda")
    with pytest.raises(ValueError, match="diverged"):
        model.fit(X, y)


def test_a_pickle_predicts_where_cuda_is_not_installed():
    model = MLPRegressorXW(**SMALL, device="cuda").partial_fit(X, y)
    expected = model.predict(X)
    script = (
        "import pickle, sys\n"
        "sys.modules['numba_cuda'] = sys.modules['numba.cuda'] = None\n"
        "model, X = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump(model.set_params(device='cpu').predict(X), sys.stdout.buffer)"
    )
    command, payload = [sys.executable, "-c", script], pickle.dumps((model, X))
    predicted = pickle.loads(subprocess.check_output(command, input=payload))
    assert_allclose(predicted, expected, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_explanations(form):
    model = MLPClassifierXW(**SMALL).fit(X, LABELS["multiclass"])
    for method in (
        model.input_gradients,
        model.predict_contributions,
        model.hidden_features,
    ):
        model.device = "cpu"
        expected = method(form(X[:2]))
        model.device = "cuda"
        assert_allclose(method(form(X[:2])), expected, atol=1e-9)


def test_an_edited_output_activation():
    model = MLPRegressorXW(**SMALL).fit(X, X[:, 0] / 3)
    expected = np.tanh(model.predict(X[:3]))
    model.out_activation_ = "tanh"
    assert_allclose(model.set_params(device="cuda").predict(X[:3]), expected)
