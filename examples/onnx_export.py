"""Export a Pipeline, from raw frame to label, as wine.onnx, and run that file.

The wine data (Forina et al., through the UCI repository) ships with scikit-learn.
"""

from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sknn.onnx  # noqa: F401 (the import registers the converters)
from sknn import MLPClassifierXW

wine = load_wine(as_frame=True)
X = wine.data.astype(np.float32).rename(columns=lambda name: name.replace("/", "_"))
X["hue"] = np.where(X["hue"] > 1, "high", "low")  # to have a text column
y = wine.target_names[wine.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["hue"]), remainder="passthrough"),
    MLPClassifierXW(activation="gelu", learning_rate="cosine", random_state=0),
).fit(X_train, y_train)
exported = to_onnx(model, X_train[:1], options={"zipmap": False})
Path("wine.onnx").write_bytes(exported.SerializeToString())

# Running the file takes ONNX Runtime alone. Each column of a frame is an input.
session = InferenceSession("wine.onnx")
labels, shares = session.run(None, {name: X_test[[name]].to_numpy() for name in X})

print(f"Accuracy in ONNX Runtime: {np.mean(labels == y_test):.3f}")
gap = abs(shares - model.predict_proba(X_test)).max()
print(f"Largest difference in a probability: {gap:.1e}")
