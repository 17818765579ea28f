"""scikit-learn's face: parameters, input checks, standardizing, fitted attributes."""
