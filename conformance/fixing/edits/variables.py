"""A variable that is made in 16 bits, or updated from its own 16-bit copy: keep it float32."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.operands import dtype_arguments
from conformance.fixing.edits.site import SPAN, Candidate, Site
from conformance.fixing.edits.spans import spans_around
from conformance.fixing.edits.widening import Widening
from conformance.fixing.syntax import Node, Rewrite, callee


def made_in_16_bits(site: Site) -> Iterator[Candidate]:
    for statement in (site.statement, *site.upstream(site.statement)):
        calls = site.code.all(cst.Call, statement)
        given = [node for call in calls for node in dtype_arguments(site, call)]
        narrow = [_definition(site, node) for node in given if site.probe.latest(node).is_narrow]
        if narrow:
            rewrite = Rewrite(site.code)
            for node in narrow:
                rewrite.replace(node, "self.dtype" if site.layer else site.idiom.float32)
            summary = f"Make the variable in float32, not in {site.shown(narrow[0])}."
            yield Candidate(site, rewrite, summary, may_raise=True, casts=not site.layer)


def _definition(site: Site, node: Node) -> Node:
    """What a name that is used only here stands for."""
    sources = list(site.flow.sources.get(node, ())) if isinstance(node, cst.Name) else []
    is_only_use = len(sources) == 1 and site.flow.readers_of(sources[0]) == [node]
    return (
        is_only_use and isinstance(target_of(sources[0]), cst.Name) and value_of(sources[0])
    ) or node


def updated_in_16_bits(site: Site) -> Iterator[Candidate]:
    """Turn off the variable's autocasting, and cast it wherever else the layer reads it."""
    code = site.code
    owner = code.around(cst.ClassDef, site.statement)
    for update in code.all(cst.Call, site.statement):
        variable = _updated_by(site, update)
        if owner is None or variable is None or value_of(site.statement) is None:
            continue
        name = code.text_of(variable)
        makers = [
            value
            for statement in code.all(cst.Assign, owner)
            if code.text_of(target_of(statement) or statement) == name
            if isinstance(value := statement.value, cst.Call) and callee(value) == "add_weight"
        ]
        for span in _spans_before(site) if makers else ():
            reads = [node for node in code.values(owner) if code.text_of(node) == name]
            widening = Widening(site, span, with_products=True, stays_wide=True, wide=reads)
            rewrite = widening.of_statements() or Rewrite(code)
            keyword = "autocast" if keras_adapter().generation == 3 else "experimental_autocast"
            for maker in makers:
                rewrite.set_argument(maker, keyword, "False")
            for read in reads:
                if code.statement_of(read) not in span and _is_computed_with(site, read):
                    site.cast(rewrite, read, "self.compute_dtype")
            summary = f"Update `{name}` from its float32 value, and cast it where it is used."
            yield Candidate(site, rewrite, summary, SPAN, may_raise=True)


def _spans_before(site: Site) -> list[list[Node]]:
    """The longest first: an update should be float32 all the way from the variable."""
    upstream = {site.statement, *site.upstream(site.statement)}
    spans = [span for span in spans_around(site, site.statement) if upstream.issuperset(span)]
    return spans[::-1]


def _updated_by(site: Site, call: cst.Call) -> Node | None:
    """The variable of `variable.assign(value)`, or of `update(variable, value)`."""
    is_update = "assign" in callee(call) or "update" in callee(call)
    variables = (node for node in site.operands(call) if site.probe.value(node).is_variable)
    return next(variables, None) if is_update else None


def _is_computed_with(site: Site, read: Node) -> bool:
    """Not a read of the variable itself, as in `variable.assign`, nor one outside a call."""
    parent = site.code.parents[read]
    is_itself = isinstance(parent, cst.Attribute) or site.is_only_measured(read)
    return site.probe.is_float(read) and site.probe.may_be_narrow(read) and not is_itself
