"""A mask value or an epsilon that float16 cannot hold: give float16 one that it can."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from conformance.backends import keras_adapter
from conformance.core.policies import MIXED_FLOAT16, POLICY
from conformance.fixing.dataflow import value_of
from conformance.fixing.edits.site import LAST_RESORT, SMALL, Candidate, Site
from conformance.fixing.probe import NUMBER
from conformance.fixing.syntax import Node, Rewrite

_FLOAT16 = POLICY[MIXED_FLOAT16]
# Half of the range leaves room for what is added to a mask value.
_LARGE, _SMALL = "3e4", "1e-4"


def out_of_range(site: Site) -> Iterator[Candidate]:
    for statement in (site.statement, *site.upstream(site.statement)):
        found = [node for node in site.code.values(statement) if _is_out_of_range(site, node)]
        for node in found:
            dtype = _dtype_near(site, node)
            if dtype is not None:
                yield _bounded(site, node, dtype)


def _is_out_of_range(site: Site, node: Node) -> bool:
    value, parent = site.probe.value(node), site.code.parents[node]
    is_whole = site.probe.value(parent).kind != NUMBER and not isinstance(parent, cst.IfExp)
    is_whole &= not isinstance(parent, cst.Arg) or (
        site.probe.value(site.code.parents[parent]).kind != NUMBER
    )
    size = abs(value.number)
    is_out = _FLOAT16.largest / 2 < size < float("inf") or 0 < size < _FLOAT16.smallest_normal
    is_bounded = ".dtype.m" in site.code.text_of(node)
    return value.kind == NUMBER and is_whole and is_out and not is_bounded


def _dtype_near(site: Site, constant: Node) -> str | None:
    """That of the closest 16-bit tensor with a name."""
    code, statement = site.code, site.code.statement_of(constant)
    for outer in code.ancestors(constant):
        for node in code.values(outer):
            if site.probe.is_narrow(node) and site.tells_dtype(node):
                return f"{code.text_of(node)}.dtype"
        if outer is statement:
            break
    return site.dtype_of_a_name_at(statement) or site.compute_dtype


def mask_values(site: Site, operand: Node) -> Iterator[tuple[cst.BaseExpression, str]]:
    """The factors that would make it infinite in float16, each with the dtype to bound it by."""
    sources = site.flow.sources.get(operand, ()) if isinstance(operand, cst.Name) else ()
    values: list[Node | None] = [*map(value_of, sources)] or [operand]
    for value in values:
        is_product = isinstance(getattr(value, "operator", None), cst.Multiply)
        for factor in site.operands(value) if is_product else ():
            dtype = _dtype_near(site, factor)
            if dtype and _FLOAT16.largest < abs(site.probe.value(factor).number) < float("inf"):
                yield factor, dtype


def _bounded(site: Site, node: cst.BaseExpression, dtype: str) -> Candidate:
    rewrite = Rewrite(site.code)
    summary = bound(site, rewrite, node, dtype)
    # Another epsilon changes the formula, so the same one in float32 is better.
    rank = SMALL if abs(site.probe.value(node).number) > 1 else LAST_RESORT
    return Candidate(site, rewrite, summary, rank, casts=False)


def bound(site: Site, rewrite: Rewrite, node: cst.BaseExpression, dtype: str) -> str:
    """The result says what was done."""
    code, statement = site.code, site.code.statement_of(node)
    before, after = _around(site, node, dtype)
    text = f"{before}{code.text_of(node)}{after}"
    is_plain_line = site.has_own_lines(statement) and value_of(statement) is not node
    is_long = site.is_crowded(statement, len(before + after))
    if is_plain_line and is_long and len(code.lines_at(node)) == 1:
        is_large = abs(site.probe.value(node).number) > 1
        name = site.flow.unused_name("mask_value" if is_large else "epsilon")
        rewrite.line_before(statement, f"{name} = {text}")
        rewrite.drop_parentheses(node)
        rewrite.replace(node, name)
    elif after:
        rewrite.drop_parentheses(node)
        rewrite.wrap(node, before, after)
    elif isinstance(code.parents[node], (cst.Arg, cst.Assign)) or node.lpar:
        rewrite.wrap(node, before, "")
    else:
        rewrite.wrap(node, f"({before}", ")")
    return f"Keep {site.shown(node)} within the range of float16. Other dtypes keep its value."


def _around(site: Site, node: Node, dtype: str) -> tuple[str, str]:
    """What to write before the constant and after it."""
    number = site.probe.value(node).number
    is_large, sign = abs(number) > 1, "-" if number < 0 else ""
    if is_large and site.idiom.is_tensorflow and dtype.endswith(".dtype"):
        function, limit = ("max", "min") if sign else ("min", "max")
        return f"{function}(", f", float({dtype}.{limit}) / 2)"
    # On torch a tensor's dtype is no string, and cannot be compared with one.
    is_comparable = site.idiom.is_tensorflow or keras_adapter().generation == 2
    name = dtype if is_comparable else site.compute_dtype
    test = f'{name} == "float16"' if name else f'"float16" == str({dtype}).split(".")[-1]'
    return f"{sign}{_LARGE if is_large else _SMALL} if {site.quoted(test)} else ", ""
