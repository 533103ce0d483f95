"""What `conformance.precision` does alike on each generation of Keras."""
