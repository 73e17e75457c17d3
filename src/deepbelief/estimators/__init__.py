"""The scikit-learn estimators: they validate, encode, call training and keep the results."""
