"""Write Keras 3 code for people to run: reproducers, and the snippets of workarounds."""

from __future__ import annotations

from typing import Any

from conformance.backends.scripting import Bug, Unwritable, Writer


class Keras3Scribe:
    reserved_names: frozenset[str] = frozenset()
    aliases = {"keras": "keras"}  # noqa: RUF012

    def expression(self, value: Any, writer: Writer) -> str | None:
        return None

    def policy_snippet(self, policy: str) -> str:
        return f'import keras\n\nkeras.mixed_precision.set_global_policy("{policy}")'

    def dtype_argument(self, policy: str, writer: Writer) -> str:
        return writer.expression(policy)

    def reproducer(self, bug: Bug, writer: Writer) -> str:
        raise Unwritable("scripts are written for Keras 2 only")
