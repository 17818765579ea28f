"""Compare online, minibatch and full-batch learning, and write batch_sizes.png."""

import math
import time
import warnings

import matplotlib.pyplot as plt
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from sknn import MLPRegressorXW
from sknn.plot import LossCurveDisplay

warnings.simplefilter("ignore", ConvergenceWarning)
X, y = make_friedman1(2000, noise=0.5, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
BATCH_SIZES = {"online": 1, "minibatch": 50, "full batch": len(X_train)}
EPOCHS = 200

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
print(f"{'':12}{'Updates':>9}{'Test R²':>10}{'Seconds':>10}")
for name, batch_size in BATCH_SIZES.items():
    model = MLPRegressorXW(
        batch_size=batch_size, max_iter=1, n_iter_no_change=EPOCHS, random_state=0
    )
    model.fit(X_train, y_train)  # so that no compiling is timed
    start = time.perf_counter()
    model.set_params(max_iter=EPOCHS).fit(X_train, y_train)
    seconds = time.perf_counter() - start
    updates = model.n_iter_ * math.ceil(len(X_train) / batch_size)
    print(f"{name:12}{updates:9,}{model.score(X_test, y_test):10.3f}{seconds:10.3f}")
    LossCurveDisplay.from_estimator(model, ax=ax, name=name)

ax.set_title("Smaller batches make more updates in each epoch")
figure.savefig("batch_sizes.png", dpi=120)
print("Wrote batch_sizes.png")
