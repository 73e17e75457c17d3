"""Models of word counts."""
