"""Tune a regression with sknn and with scikit-learn, and compare scores and times.

The diabetes data (Efron and others, 2004) ships with scikit-learn. It has only 442
rows, so each row takes a turn at being held out from the search. An argument sets the
number of folds, which is 5 without one.
"""

import sys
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
FOLDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
GRID = {"mlp__learning_rate_init": [0.001, 0.003], "mlp__alpha": [0.01, 0.1, 1, 10]}
MODELS = {
    "scikit-learn's MLPRegressor": MLPRegressor(),
    "MLPRegressorXW(standardize=False)": MLPRegressorXW(standardize=False),
    "MLPRegressorXW": MLPRegressorXW(),
}

start = time.perf_counter()
MLPRegressorXW(max_iter=1).fit(X, y).predict(X)
print(f"Compiling, or loading from the cache: {time.perf_counter() - start:.1f} s\n")

print(f"{'':34}{'Test R²':>10}{'Seconds':>10}{'Speed-up':>10}")
times = []
for label, mlp in MODELS.items():
    mlp.set_params(random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("mlp", mlp)])
    start = time.perf_counter()
    scores = cross_val_score(GridSearchCV(pipeline, GRID, cv=FOLDS), X, y, cv=FOLDS)
    times.append(time.perf_counter() - start)
    print(
        f"{label:34}{scores.mean():10.3f}{times[-1]:10.2f}{times[0] / times[-1]:9.1f}×"
    )
print("\nThe first two train the same model. The last also standardizes the target.")
