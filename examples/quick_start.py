"""Tune a regression with sknn and with scikit-learn, and compare scores and times.

The diabetes data (Efron and others, 2004) ships with scikit-learn. It has only 442
rows, so each row takes a turn at being held out from the search.
"""

import time
import warnings

from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sknn import MLPRegressorXW

warnings.simplefilter("ignore", ConvergenceWarning)
X, y = load_diabetes(return_X_y=True, scaled=False)
GRID = {"mlp__hidden_layer_sizes": [(100,), (50, 50)], "mlp__alpha": [0.1, 10]}
MODELS = {
    "scikit-learn's MLPRegressor": MLPRegressor(),
    "MLPRegressorXW(standardize=False)": MLPRegressorXW(standardize=False),
    "MLPRegressorXW": MLPRegressorXW(),
}

start = time.perf_counter()
for sizes in GRID["mlp__hidden_layer_sizes"]:
    MLPRegressorXW(hidden_layer_sizes=sizes, max_iter=1).fit(X, y).predict(X)
print(f"Compiling, or loading from the cache: {time.perf_counter() - start:.1f} s\n")

print(f"{'':34}{'Test R²':>10}{'Seconds':>10}")
for label, mlp in MODELS.items():
    mlp.set_params(random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("mlp", mlp)])
    start = time.perf_counter()
    scores = cross_val_score(GridSearchCV(pipeline, GRID, cv=3), X, y, cv=3)
    print(f"{label:34}{scores.mean():10.3f}{time.perf_counter() - start:10.2f}")
print("\nThe first two train the same model. The last also standardizes the target.")
