"""Learn from a stream in raw units with partial_fit, and pickle the model midway."""

import pickle

import numpy as np
from sklearn.datasets import make_friedman2

from sknn import MLPRegressorXW

ROWS_PER_CHUNK = 50


def chunks(n_chunks, random):
    """Yield rows whose columns range from 1 to some 1,800, as does their target."""
    for _ in range(n_chunks):
        yield make_friedman2(ROWS_PER_CHUNK, noise=20, random_state=random)


random = np.random.RandomState(0)
X_test, y_test = make_friedman2(2000, noise=20, random_state=random)
model = MLPRegressorXW(random_state=0)
for _ in range(5):
    for X, y in chunks(100, random):
        model.partial_fit(X, y)
    print(f"Test R² after {model.t_:6,} rows: {model.score(X_test, y_test):.3f}")
    # A pickle holds the optimizer and the running statistics, so training goes on as
    # if it had never stopped.
    model = pickle.loads(pickle.dumps(model))
