"""Estimators built around another one."""
