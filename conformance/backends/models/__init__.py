"""Load, watch and copy layers that exist already, on Keras 2 and on Keras 3."""

import functools

from conformance.backends import selection

# It reads package metadata, and is asked at every call of every layer.
generation = functools.lru_cache(maxsize=None)(selection.generation)
