"""Write Keras 2 code for people to run: reproducers, and the snippets of workarounds."""

from conformance.backends.keras2.scripts.dialect import Keras2Dialect
from conformance.backends.scripts.scribe import KerasScribe


class Keras2Scribe(KerasScribe):
    def __init__(self) -> None:
        super().__init__(Keras2Dialect())
