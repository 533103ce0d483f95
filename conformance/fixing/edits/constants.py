"""A mask value or an epsilon that float16 cannot hold: give float16 one that it can."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from conformance.core.policies import MIXED_FLOAT16, POLICY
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
    return value.kind == NUMBER and is_whole and is_out


def _dtype_near(site: Site, constant: Node) -> str | None:
    """That of the closest 16-bit tensor with a name."""
    code, statement = site.code, site.code.statement_of(constant)
    for outer in code.ancestors(constant):
        for node in code.values(outer):
            if site.probe.is_narrow(node) and site.tells_dtype(node):
                return f"{code.text_of(node)}.dtype"
        if outer is statement:
            break
    for read in site.flow.reads:
        is_usable = site.probe.is_narrow(read) and site.tells_dtype(read)
        if is_usable and site.dtype_sources.is_reliable_at(read, statement):
            return f"{read.value}.dtype"
    return site.compute_dtype


def _bounded(site: Site, node: cst.BaseExpression, dtype: str) -> Candidate:
    rewrite, number = Rewrite(site.code), site.probe.value(node).number
    is_large, sign = abs(number) > 1, "-" if number < 0 else ""
    if is_large and site.idiom.is_tensorflow and dtype.endswith(".dtype"):
        function, limit = ("max", "min") if sign else ("min", "max")
        rewrite.drop_parentheses(node)
        rewrite.wrap(node, f"{function}(", f", float({dtype}.{limit}) / 2)")
    else:
        # On torch a tensor's dtype is no string, and cannot be compared with one.
        name = dtype if site.idiom.is_tensorflow else site.compute_dtype
        test = f'{name} == "float16"' if name else f'"float16" == str({dtype}).split(".")[-1]'
        is_alone = isinstance(site.code.parents[node], (cst.Arg, cst.Assign)) or node.lpar
        opening, closing = ("", "") if is_alone else ("(", ")")
        bound = _LARGE if is_large else _SMALL
        rewrite.wrap(node, f"{opening}{sign}{bound} if {test} else ", closing)
    summary = f"Keep {site.shown(node)} within the range of float16. Other dtypes keep its value."
    # Another epsilon changes the formula, so the same one in float32 is better.
    return Candidate(site, rewrite, summary, SMALL if is_large else LAST_RESORT, casts=False)
