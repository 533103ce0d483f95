"""Small pieces of text that messages and written code share."""

from __future__ import annotations

import re
from typing import Sequence

_LONGEST_CAUSE = 300


def printable_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def describe_error(error: BaseException) -> str:
    """One sentence, without the bold type of Keras's messages."""
    plain = str(error).replace("\x1b[1m", "").replace("\x1b[0m", "")
    cause = " ".join(printable_line(plain).split())
    cause = cause if len(cause) <= _LONGEST_CAUSE else cause[: _LONGEST_CAUSE - 3]
    return f"{type(error).__name__}: {cause.rstrip('.')}."


def first_of(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def call_text(start: str, arguments: Sequence[str], width: int = 88) -> str:
    """A call on one line if it fits, and otherwise with a line for each argument."""
    line = f"{start}({', '.join(arguments)})"
    if len(line) <= width:
        return line
    return f"{start}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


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
