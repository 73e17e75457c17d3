"""RBMs, autoencoders and stacks of them."""
