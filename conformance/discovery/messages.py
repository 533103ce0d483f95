"""Reduce an exception to the sentence that matters."""

from __future__ import annotations

import re

from conformance.wording import printable_line

_LONGEST = 240
# Keras and TensorFlow wrap the cause in a heading, the call's arguments and the node's name.
_PACKAGING = (
    r"\x1b\[[0-9;]*m",
    r"(Call )?[Aa]rguments received by .*",
    r"Exception encountered when calling [^\n]*\n",
    r"\{\{function_node [^}]*\}\}",
    r" ?\[Op:\w+\]( name: ?\w*)?",
    r" at 0x[0-9a-f]+",
    r"(?<![\w./])(?:[A-Z]:\\|/)(?:[\w.@+-]+[/\\])+",  # no output holds an absolute path
    r"(?<=Layer [\"'])\w+(?=[\"'])|(?<=layer [\"'])\w+(?=[\"'])",  # counters depend on the order
)


def cause_of(error: BaseException) -> str:
    text = str(error)
    for pattern in _PACKAGING:
        text = re.sub(pattern, "", text, flags=re.DOTALL)
    return " ".join(re.sub(r"(?<=ayer) (\"\"|'')", "", text).split())


def summary(error: BaseException) -> str:
    cause = cause_of(error)
    return _shortened(f"{type(error).__name__}: {cause}" if cause else type(error).__name__)


def _shortened(text: str) -> str:
    text = printable_line(text)
    if len(text) > _LONGEST:
        return text[:_LONGEST].rsplit(" ", 1)[0] + " ..."
    return text if text.endswith((".", "?", "!")) else f"{text}."
