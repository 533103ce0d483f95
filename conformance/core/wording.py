"""Small pieces of text that messages and written code share."""

from __future__ import annotations

import re
from typing import Sequence

_LONGEST_ERROR = 300
_LONGEST_CAUSE = 240
_ANSI_STYLE = r"\x1b\[[0-9;]*m"
_TENSOR_VALUES = re.compile(r", numpy=[^>]*>?")  # they would push the cause out of the line
# Keras and TensorFlow wrap the cause in a heading, the call's arguments and the node's name.
_WRAPPING = (
    _ANSI_STYLE,
    r"(Call )?[Aa]rguments received by .*",
    r"Exception encountered when calling [^\n]*\n",
    r"\{\{function_node [^}]*\}\}",
    r" ?\[Op:\w+\]( name: ?\w*)?",
    r" at 0x[0-9a-f]+",
    r"(?<![\w./])(?:[A-Z]:\\|/)(?:[\w.@+-]+[/\\])+",  # no output holds an absolute path
    r"(?<=Layer [\"'])\w+(?=[\"'])|(?<=layer [\"'])\w+(?=[\"'])",  # dense_3 may be dense_4 next
)


def printable_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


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


def one_line(text: str, longest: int = _LONGEST_ERROR) -> str:
    """An error's text without line breaks or bold type, cut after a word if it is too long."""
    text = _TENSOR_VALUES.sub(">", re.sub(_ANSI_STYLE, "", text))
    line = " ".join(printable_line(text).split())
    return line if len(line) <= longest else line[:longest].rsplit(" ", 1)[0] + " ..."


def describe_error(error: BaseException) -> str:
    """The error's type and text, as one sentence."""
    return _sentence(error, str(error), _LONGEST_ERROR)


def describe_cause(error: BaseException) -> str:
    """Like `describe_error`, but shorter, and the same on every machine and in every run."""
    return _sentence(error, cause_of(error), _LONGEST_CAUSE)


def cause_of(error: BaseException) -> str:
    """The error's whole text, without what the framework has wrapped around it."""
    text = str(error)
    for pattern in _WRAPPING:
        text = re.sub(pattern, "", text, flags=re.DOTALL)
    return " ".join(re.sub(r"(?<=ayer) (\"\"|'')", "", text).split())


def _sentence(error: BaseException, text: str, longest: int) -> str:
    name = type(error).__name__
    line = one_line(f"{name}: {text}" if text else name, longest)
    return line if line.endswith((".", "?", "!")) else f"{line}."


def encodable(text: str) -> str:
    """With escapes for lone surrogates, which neither a file nor a worker's channel can carry."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def operand(path: str) -> str:
    """A path as a command's argument, where it must not be taken for an option or an @file."""
    return f"./{path}" if path.startswith(("-", "@")) else path
