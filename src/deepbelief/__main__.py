"""``python -m deepbelief``."""

from deepbelief.cli import main

main()
