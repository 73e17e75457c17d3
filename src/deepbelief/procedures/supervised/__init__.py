"""Fine-tuning a stack into an ensemble of networks."""
