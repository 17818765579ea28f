"""Fit a smooth function from samples, and then minimize the model with SciPy."""

import numpy as np
from scipy.optimize import minimize

from sknn import MLPRegressorXW


def cost(X):
    """Stands for a slow simulation. It is lowest at 340 K and 2.5 bar."""
    heat, pressure = (X[:, 0] - 340) / 30, np.log(X[:, 1] / 2.5)
    return 100 + 20 * np.log1p(heat**2 + 2 * pressure**2 + heat * pressure)


bounds = np.array([[280, 400], [1, 6]])
X = np.random.default_rng(0).uniform(*bounds.T, size=(500, 2))

# A smooth activation gives a smooth gradient, and L-BFGS fits exact data closely.
model = MLPRegressorXW(
    hidden_layer_sizes=(32, 32),
    activation="tanh",
    solver="lbfgs",
    max_iter=1000,
    tol=1e-7,
    random_state=0,
).fit(X, cost(X))

# The bounds keep the search where the model has seen data.
result = minimize(
    lambda x: model.predict([x])[0],
    x0=[300, 5],
    jac=lambda x: model.input_gradients([x])[0],
    bounds=bounds,
)
print(f"Temperature: {result.x[0]:.1f} K")
print(f"Pressure: {result.x[1]:.2f} bar")
print(f"Predicted cost: {result.fun:.2f}")
print(f"True cost: {cost(result.x[np.newaxis])[0]:.2f}")
