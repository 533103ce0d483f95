"""Write Keras 2 code for people to run: reproducers, and the snippets of workarounds."""

from conformance.reproducers.scripts.keras2.dialect import Keras2Dialect
from conformance.reproducers.scripts.script_writer import KerasScriptWriter


class Keras2ScriptWriter(KerasScriptWriter):
    def __init__(self) -> None:
        super().__init__(Keras2Dialect())
