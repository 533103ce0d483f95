"""PyTorch, under Keras 3."""
