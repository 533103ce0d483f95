"""The space of inputs that `stress` explores, and the search through it."""
