"""Devices, inference in blocks, clusters and compiled code."""
