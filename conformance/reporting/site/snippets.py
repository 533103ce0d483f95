"""Workarounds for a visitor, who may never have heard of this tool."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import Sequence

from conformance.results.cells import PASS, Cell

_OUR_IMPORT = re.compile(r"^import (keras_conformance as )?conformance\n", re.MULTILINE)
_INSTALL = "# Needs keras-conformance. In its clone:\n#     pip install .\n"
_IN_FLOAT32 = "layer = conformance.in_float32("
_OVERRIDE = "override"
# These fail for what is done to a layer from outside, which its `dtype` does not change.
_BEYOND_DTYPE = (_OVERRIDE, "inputs", "reload")


def with_install_line(cell: Cell) -> Cell:
    """The line is in the snippet itself, so that it is copied with it."""
    ways = (
        replace(way, snippet=_INSTALL + way.snippet) if _OUR_IMPORT.search(way.snippet) else way
        for way in cell.workarounds
    )
    return replace(cell, workarounds=tuple(ways))


def plain_keras(cell: Cell, siblings: Sequence[Cell]) -> str | None:
    """`dtype="float32"`, if float32 mends the failure and the layer was seen to obey that."""
    obeys = any(
        (other.row, other.check, other.status, other.message) == (cell.row, _OVERRIDE, PASS, "")
        for other in siblings
    )
    for way in cell.workarounds if obeys and cell.check not in _BEYOND_DTYPE else ():
        preamble, _, rest = _OUR_IMPORT.sub("", way.snippet).partition(_IN_FLOAT32)
        built = _built_with_dtype(f"in_float32({rest}") if rest else None
        if built is not None:
            return f"{preamble.lstrip()}layer = {built}"
    return None


def _built_with_dtype(call: str) -> str | None:
    try:
        (build,) = ast.parse(call, mode="eval").body.args  # type: ignore[attr-defined]
    except (SyntaxError, ValueError, AttributeError):
        return None
    if not isinstance(build, ast.Lambda):
        return f'{ast.get_source_segment(call, build)}(dtype="float32")'
    made = build.body
    if not isinstance(made, ast.Call) or any(one.arg in ("dtype", None) for one in made.keywords):
        return None
    start = str(ast.get_source_segment(call, made))[:-1].rstrip(", \n")
    return f'{start}{", " if made.args or made.keywords else ""}dtype="float32")'
