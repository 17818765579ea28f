"""The tabular estimators against CatBoost and RealMLP, on 18 public tables.

    python -m benchmarks.arena FOLDER [--catboost FILE] [--write]

FOLDER holds NAME.csv.gz, with the target last, and peers.csv, with each table's task
and the peers' errors. docs/tabular_method.md says where the data comes from.
"""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold

# Smaller tables are scored on all three splits, as one would be too noisy.
ONE_SPLIT_ROWS = 2500


def splits(folder, name, has_classes):
    """Yield X_train, X_test, y_train, y_test, as the peers had them."""
    X = pd.read_csv(folder / f"{name}.csv.gz")
    y = X.pop(X.columns[-1])
    folds = (StratifiedKFold if has_classes else KFold)(3, shuffle=True, random_state=0)
    for train, test in list(folds.split(X, y))[: 3 if len(X) < ONE_SPLIT_ROWS else 1]:
        yield X.iloc[train], X.iloc[test], y.iloc[train], y.iloc[test]


def catboost(X_train, X_test, has_classes):
    """Return a model and its tables. It takes text as categories, but with no gaps."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X_train.select_dtypes(exclude="number"))
    model = (CatBoostClassifier if has_classes else CatBoostRegressor)(
        cat_features=text,
        random_seed=0,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    return model, *(X.fillna(dict.fromkeys(text, "")) for X in (X_train, X_test))


def measure(contender, folder, name, has_classes):
    """Return the mean test error, and the mean CPU seconds of a fit."""
    results = []
    for *tables, y_train, y_test in splits(folder, name, has_classes):
        model, X_train, X_test = contender(*tables, has_classes)
        start = time.process_time()
        model.fit(X_train, y_train)
        seconds = time.process_time() - start
        if has_classes:
            error = log_loss(y_test, model.predict_proba(X_test))
        else:
            error = root_mean_squared_error(y_test, model.predict(X_test))
        results.append((error, seconds))
    return np.mean(results, axis=0).tolist()
