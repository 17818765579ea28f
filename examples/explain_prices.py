"""Explain a price model that was fitted to a raw table."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sknn import TabularRegressorXW
from sknn.plot import ContributionsDisplay, FeatureImportanceDisplay

# Made-up used cars. Their colour has no effect on their price.
rng, n_rows = np.random.default_rng(0), 1500
new_prices = {"city car": 16_000, "estate": 29_000, "saloon": 35_000, "van": 24_000}
cars = pd.DataFrame(
    {
        "body": rng.choice(list(new_prices), n_rows),
        "age": rng.uniform(1, 12, n_rows).round(1),
        "km": rng.gamma(4, 20_000, n_rows).round(-2),
        "automatic": rng.random(n_rows) < 0.4,
        "colour": rng.choice(["black", "blue", "red", "silver"], n_rows),
    }
)
price = cars["body"].map(new_prices) * 0.89 ** cars["age"] * np.exp(-cars["km"] / 4e5)
price = (price + 900 * cars["automatic"]) * rng.lognormal(0, 0.05, n_rows)

model = TabularRegressorXW(random_state=0).fit(cars, price)
print("Importances")
print(pd.Series(model.feature_importances_, cars.columns).round(3).to_string())

car = pd.DataFrame(
    [{"body": "saloon", "age": 3, "km": 120_000, "automatic": True, "colour": "red"}]
)
parts = pd.Series(model.predict_contributions(car)[0], [*cars.columns, "baseline"])
print(f"\nWhy this car is worth {model.predict(car)[0]:.0f}")
print(parts.round().to_string())

slopes = pd.Series(model.input_gradients(car)[0], cars.columns)
print(f"\nAnother year: {slopes['age']:.0f}")
print(f"Another 1,000 km: {1000 * slopes['km']:.0f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.5), layout="constrained")
FeatureImportanceDisplay.from_estimator(model, ax=left)
ContributionsDisplay.from_estimator(model, car, ax=right)
figure.savefig("explain_prices.png")
