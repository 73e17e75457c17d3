"""The model file: its layout, the tags of its records, and migrations from older formats."""
