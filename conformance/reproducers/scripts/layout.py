"""Indent and fold the lines of a script."""

from __future__ import annotations

import re
import textwrap
from typing import Iterable

_WIDTH = 88


def indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")


def folded(statement: str) -> str:
    """Put the arguments of a long statement's last call on lines of their own."""
    if len(statement) <= _WIDTH or "\n" in statement or not statement.endswith(")"):
        return statement
    masked = re.sub(
        r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""", lambda m: "_" * len(m[0]), statement
    )
    depth, cuts = 0, [len(statement) - 1]
    for index in reversed(range(len(statement))):
        depth += (masked[index] in ")]}") - (masked[index] in "([{")
        if depth == 0 or (depth == 1 and masked[index] == ","):
            cuts.insert(0, index)
        if depth == 0:
            break
    parts = [statement[a + 1 : b].strip() for a, b in zip(cuts, cuts[1:])]
    one_line = ", ".join(parts)
    body = [one_line] if len(one_line) <= _WIDTH or "lambda" in masked else [f"{p}," for p in parts]
    return f"{statement[: cuts[0] + 1]}\n{indented(body)}\n)" if len(parts) > 1 else statement
