"""Fitting layers and stacks of layers."""
