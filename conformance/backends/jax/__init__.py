"""JAX, under Keras 3."""
