"""Lazy views of rows, in memory or on disk."""
