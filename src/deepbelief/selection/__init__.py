"""Scoring fitted models, and choosing among settings."""
