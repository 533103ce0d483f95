"""A variable that is made in 16 bits, or updated from its own 16-bit copy: keep it float32."""

from __future__ import annotations

from typing import Iterator

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.operands import dtype_arguments
from conformance.fixing.edits.site import Candidate, Site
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


def updated_in_16_bits(site: Site, *, has_raised: bool = False) -> Iterator[Candidate]:
    """Turn off autocasting for the variables that a function updates, and cast their other uses.

    To cast the new value would stop an exception, but it would be made from the rounded old one.
    """
    code, owner = site.code, site.code.around(cst.ClassDef, site.statement)
    makers = {
        code.text_of(statement.targets[0].target): statement.value
        for statement in (code.all(cst.Assign, owner) if owner else ())
        if isinstance(statement.value, cst.Call) and callee(statement.value) == "add_weight"
    }
    updates = {
        code.statement_of(call): variable
        for call in code.all(cst.Call, site.function)
        if (variable := _updated_by(site, call)) and code.text_of(variable) in makers
        if value_of(code.statement_of(call)) and site.probe.may_be_narrow(variable)
    }
    if owner is None or site.statement not in updates:
        return
    names = list(dict.fromkeys(map(code.text_of, updates.values())))
    reads = [node for node in code.values(owner) if code.text_of(node) in names]
    old_values = {code.statement_of(read) for read in reads if read not in updates.values()}
    # An update has to be float32 all the way from the variable.
    span = {
        statement
        for update in updates
        for statement in (update, *site.upstream(update))
        if not old_values.isdisjoint((statement, *site.upstream(statement)))
    }
    if has_raised and site.statement not in span:
        return
    span.update(updates)
    widening = Widening(site, span, with_products=True, stays_wide=True, wide=reads)
    rewrite = widening.of_statements() or Rewrite(code)
    keyword = "autocast" if keras_adapter().generation == 3 else "experimental_autocast"
    for name in names:
        rewrite.set_argument(makers[name], keyword, "False")
    for read in reads:
        if code.statement_of(read) not in span and _is_computed_with(site, read):
            site.cast(rewrite, read, "self.compute_dtype")
    shown = " and ".join(f"`{name}`" for name in names)
    summary = f"Update {shown} in float32, and cast to 16 bits only for other uses."
    yield Candidate(site, rewrite, summary, may_raise=True)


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
