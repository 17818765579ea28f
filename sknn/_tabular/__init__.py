"""Ensembles of the MLP estimators that take a raw table and need no tuning."""
