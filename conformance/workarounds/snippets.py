"""The code of a workaround, ready to paste."""

from __future__ import annotations

import json
import re
from typing import Callable, Sequence

from conformance.core.shadowing import import_statement
from conformance.core.wording import call_text
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.invocations import REFERENCE
from conformance.execution.session import TargetSession
from conformance.reproducers.source import CodeOrigins, SourceWriter, Unwritable

_MOST_LINES = 8  # of definitions


class Snippets:
    def __init__(
        self,
        session: TargetSession,
        origins: CodeOrigins,
        locator: SourceLocator,
        dtype: str | None,
    ) -> None:
        """`dtype` is the `dtype=` that the target failed with, if it was given one."""
        self._dtype = dtype
        self._session, self._origins, self._locator = session, origins, locator

    def cast_inputs(self) -> str:
        return self._snippet("cast_inputs", lambda built: [built])

    def in_float32(self) -> str:
        def arguments(built: str) -> list[str]:
            is_bare = built.endswith("()") and built[:-2].replace(".", "").isidentifier()
            return [built[:-2] if is_bare else f"lambda: {built}"]

        return self._snippet("in_float32", arguments)

    def keep_float32(self, paths: Sequence[str]) -> str:
        return self._snippet("keep_float32", lambda built: [built, *map(json.dumps, paths)])

    def then_cast_inputs(self, snippet: str) -> str:
        """Follows the snippet of another helper."""
        return f"{snippet}\n{self._name} = conformance.cast_inputs({self._name})"

    @property
    def _name(self) -> str:
        return "wrapped" if self._session.instance(REFERENCE).policy is None else "layer"

    def _snippet(self, helper: str, arguments_for: Callable[[str], list[str]]) -> str:
        preamble, built = self._build()
        statement = call_text(f"{self._name} = conformance.{helper}", arguments_for(built))
        return f"{preamble}\n{statement}"

    def _build(self) -> tuple[str, str]:
        """What goes before the call of the helper, and the source of the target's build."""
        writer = SourceWriter(self._origins)
        writer.require(import_statement())
        stand_in = (f"{import_statement()}\n\n# From the target's declaration: build", "build()")
        options = {"dtype": writer.dtype_argument(self._dtype)} if self._dtype else {}
        try:
            built = writer.application(self._session.target.build, **options)
        except Unwritable:
            return stand_in
        definitions = "\n".join(writer.definitions)
        if definitions.count("\n") < _MOST_LINES and not re.search("^class ", definitions, re.M):
            preamble = f"{writer.preamble()}\n"
        else:  # the reader has these already
            words = set(re.findall(r"\w+", built))
            own = sorted(words & set(re.findall(r"^(?:class |def )?(\w+)", definitions, re.M)))
            imports = [
                line for line in writer.imports if line.split()[-1] in {*words, "conformance"}
            ]
            preamble = "\n".join(
                [*imports, "", f"# From the target's declaration: {', '.join(own)}"]
            )
        is_portable = self._locator.scrub(preamble + built) == preamble + built
        return (preamble, built) if is_portable else stand_in
