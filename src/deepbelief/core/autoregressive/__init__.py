"""NADE, MADE and DocNADE: each value given the values before it."""
