"""TensorFlow, under Keras 2 or Keras 3."""
