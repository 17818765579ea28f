"""Run each recipe for another library, if that is installed."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sknn

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


@pytest.mark.parametrize("library", ["shap", "optuna", "skops"])
def test_recipe(library, tmp_path, monkeypatch):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (recipe,) = (block for block in blocks if f"import {library}" in block)
    exec(compile(recipe, PAGE.name, "exec"), {"__name__": "page"})
    plt.close("all")


@pytest.mark.parametrize("name", [name for name in sknn.__all__ if name.endswith("XW")])
def test_skops_needs_to_trust_only_the_estimator(name):
    io = pytest.importorskip("skops.io")
    kind, rng = getattr(sknn, name), np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    model = kind(max_iter=2) if name.startswith("MLP") else kind(cv=2, budget=0.1)
    if name.startswith("Tabular"):
        X["text"], X["day"] = ["x", "y"] * 30, pd.date_range("2020", periods=60)
    model.fit(X, (X["a"] > 0).astype(int))
    loaded = io.loads(io.dumps(model), trusted=[kind])
    assert_array_equal(loaded.predict_contributions(X), model.predict_contributions(X))
