"""Load, watch and copy layers that exist already, on Keras 2 and on Keras 3."""
