"""Models with an exact likelihood."""
