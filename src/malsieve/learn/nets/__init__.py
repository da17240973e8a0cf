"""Neural networks. JAX differentiates a forward pass to train it; numpy runs the same pass to score."""
