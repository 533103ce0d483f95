"""Check Keras layers under mixed precision."""
