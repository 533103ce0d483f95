"""Write Keras 2 code for people to run: reproducers, and the snippets of workarounds."""

from conformance.backends.keras2.scripts.scribe import Keras2Scribe

__all__ = ["Keras2Scribe"]
