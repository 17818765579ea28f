"""Predict prices, with intervals, from a table of numbers, text, dates and gaps."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from sknn import TabularRegressorXW

# Made-up flats, whose prices scatter more the dearer they are.
rng, n_rows = np.random.default_rng(0), 2000
rates = {"centre": 6500, "harbour": 5200, "old town": 4700, "suburb": 3100}
flats = pd.DataFrame(
    {
        "area": rng.lognormal(4.2, 0.4, n_rows).round(),
        "district": rng.choice(list(rates), n_rows),
        "has_lift": rng.random(n_rows) < 0.4,
        "sold": pd.to_datetime(
            rng.integers(1800, size=n_rows), unit="D", origin="2020"
        ),
    }
)
years = (flats["sold"] - flats["sold"].min()).dt.days / 365
price = flats["area"] * flats["district"].map(rates) * 1.05**years
price *= (1 + 0.1 * flats["has_lift"]) * rng.lognormal(0, 0.08, n_rows)
flats["district"] = flats["district"].mask(rng.random(n_rows) < 0.03)
X_train, X_test, y_train, y_test = train_test_split(flats, price, random_state=0)

model = TabularRegressorXW(random_state=0).fit(X_train, y_train)
low, high = model.predict_interval(X_test, coverage=0.9).T

shown = X_test.assign(low=low, predicted=model.predict(X_test), high=high, price=y_test)
print(shown.head().to_string(float_format="{:,.0f}".format, na_rep="?", index=False))
print(f"Out-of-fold R²: {model.oof_score_:.3f}")
print(f"Test R²: {model.score(X_test, y_test):.3f}")
print(f"Covered: {np.mean((low <= y_test) & (y_test <= high)):.3f}")
