"""The single fits behind `benchmarks.tabular`. Every model has its default settings."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from sknn import TabularClassifierXW, TabularRegressorXW


def load(folder, name, split):
    """Return X_train, X_test, y_train, y_test. Split None holds out a random 20%."""
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop(X.columns[-1])
    if split is None:
        return train_test_split(X, y, test_size=0.2, random_state=0)
    test = np.load(folder / f"{name}.splits.npz")["test"][split]
    return X.drop(test), X.loc[test], y.drop(test), y.loc[test]


def synthetic(n_rows):
    """Ten numeric columns, and a text column with half as many levels as rows."""
    X, y = make_friedman1(n_rows + 5000, noise=1, random_state=0)
    levels = np.random.RandomState(0).randint(n_rows // 2, size=len(y))
    X = pd.DataFrame(X).add_prefix("x").assign(text=[f"id {n}" for n in levels])
    return train_test_split(X, y, train_size=n_rows, random_state=0)


def for_boosting(X_train, X_test):
    """Declare text as categories, which boosting then handles natively."""
    text = X_train.select_dtypes(exclude="number").columns
    return (X.astype(dict.fromkeys(text, "category")) for X in (X_train, X_test))


def regress(folder, name, split):
    """Return the test RMSE, and the share of test rows within their 90% intervals."""
    X_train, X_test, y_train, y_test = load(folder, name, split)
    model = TabularRegressorXW(random_state=0).fit(X_train, y_train)
    low, high = model.predict_interval(X_test).T
    covered = np.mean((low <= y_test) & (y_test <= high))
    return root_mean_squared_error(y_test, model.predict(X_test)), covered


def boosting_error(folder, name):
    X_train, X_test, y_train, y_test = load(folder, name, None)
    X_train, X_test = for_boosting(X_train, X_test)
    model = HistGradientBoostingRegressor(random_state=0).fit(X_train, y_train)
    return root_mean_squared_error(y_test, model.predict(X_test))


def classify(folder, name, split):
    """Return test accuracy and log loss: ours, and then boosting's."""
    *raw, y_train, y_test = load(folder, name, split)
    for kind, (X_train, X_test) in [
        (TabularClassifierXW, raw),
        (HistGradientBoostingClassifier, for_boosting(*raw)),
    ]:
        model = kind(random_state=0).fit(X_train, y_train)
        yield model.score(X_test, y_test), log_loss(y_test, model.predict_proba(X_test))


def _resident_bytes(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def costs(load_data):
    """Return the rows, CPU seconds of `fit` and of `predict` a row, and bytes."""
    X_train, X_test, y_train, _ = load_data()
    # Compiling, or loading compiled code, happens once in a process.
    warm_up = TabularRegressorXW(budget=0.1).fit(X_train[:300], y_train[:300])
    warm_up.predict(X_test[:10])
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = _resident_bytes("VmRSS"), time.process_time()
    model = TabularRegressorXW(random_state=0).fit(X_train, y_train)
    fit, memory = time.process_time() - start, _resident_bytes("VmHWM") - before
    start = time.process_time()
    model.predict(X_test)
    return len(X_train), fit, (time.process_time() - start) / len(X_test), memory
