"""Keras 2 on TensorFlow, as `tf.keras`. Every module here imports TensorFlow."""
