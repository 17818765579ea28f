"""Export a classifier, from raw frame to label, as wine.onnx, and run that file.

The wine data (Forina et al., through the UCI repository) ships with scikit-learn.
"""

from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import sknn.onnx  # noqa: F401 (the import registers the converters)
from sknn import TabularClassifierXW

wine = load_wine(as_frame=True)
X = wine.data.rename(columns=lambda name: name.replace("/", "_"))
X["hue"] = np.where(X["hue"] > 1, "high", "low")  # to have a text column
X.loc[::7, "ash"] = np.nan  # and some gaps
y = wine.target_names[wine.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = TabularClassifierXW(random_state=0).fit(X_train, y_train)
exported = to_onnx(model, X_train[:1], options={"zipmap": False})
Path("wine.onnx").write_bytes(exported.SerializeToString())

# Running the file takes ONNX Runtime alone. Each column of a frame is an input.
session = InferenceSession("wine.onnx")
labels, shares = session.run(None, {name: X_test[[name]].to_numpy() for name in X})

print(f"Accuracy in ONNX Runtime: {np.mean(labels == y_test):.3f}")
gap = abs(shares - model.predict_proba(X_test)).max()
print(f"Largest difference in a probability: {gap:.1e}")
