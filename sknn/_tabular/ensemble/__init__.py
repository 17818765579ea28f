"""Trains networks over folds, and runs them. `interface` says what callers see."""
