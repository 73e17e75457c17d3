"""What a column is, and how it becomes units, features or a target."""
