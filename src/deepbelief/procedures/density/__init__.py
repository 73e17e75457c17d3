"""Fitting and querying the models with an exact likelihood."""
