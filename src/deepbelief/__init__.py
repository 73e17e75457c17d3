"""Deep belief networks and their relatives."""
