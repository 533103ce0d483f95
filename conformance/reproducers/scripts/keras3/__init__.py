"""Write Keras 3 code for people to run: reproducers, and the snippets of workarounds."""

from importlib import import_module

import keras

from conformance.reproducers.scripts.script_writer import KerasScriptWriter


class Keras3ScriptWriter(KerasScriptWriter):
    def __init__(self) -> None:
        super().__init__(import_module(f"{__name__}.on_{keras.backend.backend()}").Dialect())
