"""Boltzmann machines and autoencoders, alone and in stacks."""
