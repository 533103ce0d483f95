"""TensorFlow's words in a script, for either generation of Keras."""
