"""The one minibatch loop, and what surrounds it."""
