"""deepbelief's speed beside its peers. Run ``python -m benchmarks``."""
