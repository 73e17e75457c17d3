"""The network that a stack becomes, and what fine-tuning minimises."""
