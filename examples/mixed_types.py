"""Tune a Pipeline on a frame that holds numbers, text and gaps."""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from sknn import MLPRegressorXW

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
# The data is all numbers and complete, so make one column text and blank some values.
X["sex"] = X["sex"].map({1: "group 1", 2: "group 2"})
X["bp"] = X["bp"].mask(np.random.default_rng(0).random(len(X)) < 0.1)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

# No scaler is needed, for the inputs or for the target.
columns = make_column_transformer(
    (SimpleImputer(add_indicator=True), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
mlp = MLPRegressorXW(learning_rate="cosine", random_state=0)
search = GridSearchCV(
    Pipeline([("columns", columns), ("mlp", mlp)]),
    {
        "mlp__activation": ["relu", "silu"],
        "mlp__dropout": [0.0, 0.3],
        "mlp__loss": ["squared_error", "huber"],
    },
    cv=3,
).fit(X_train, y_train)

print("Best:", search.best_params_)
print(f"CV R²: {search.best_score_:.3f}")
print(f"Test R²: {search.score(X_test, y_test):.3f}")
