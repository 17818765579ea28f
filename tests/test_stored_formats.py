"""Models that were stored in format 2 open and predict as they did."""

import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

STORED = Path(__file__).with_name("stored-format-2.pickle.gz")


@pytest.fixture
def stored():
    """Never regenerate this file: users hold ones like it.

    By name, it has a model, its X and y, and what some of its methods gave for X.
    """
    return pickle.loads(gzip.decompress(STORED.read_bytes()))


@pytest.mark.parametrize(
    "name",
    [
        "quantiles",
        "young stream",
        "drifting stream",
        "edited classifier",
        "tabular regressor",
        "tabular classifier",
    ],
)
def test_a_stored_model_gives_what_it_gave(name, stored):
    model, X, _, results = stored[name]
    for method, expected in results.items():
        found = getattr(model, method)(X)
        assert_allclose(found, expected, rtol=1e-4, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("name", ["quantiles", "young stream", "drifting stream"])
def test_a_stored_model_goes_on_learning(name, stored):
    model, X, y, _ = stored[name]
    before = model.score(X, y)
    for _ in range(50):
        model.partial_fit(X, y)
    assert model.score(X, y) > before
