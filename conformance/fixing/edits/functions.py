"""Compute a whole function in float32, by casting its arguments where they enter."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from conformance.fixing.dataflow import value_of
from conformance.fixing.edits.site import LAST_RESORT, SPAN, WHOLE_LOSS, Candidate, Site, entries
from conformance.fixing.edits.widening import in_words
from conformance.fixing.probe import DTYPE
from conformance.fixing.syntax import Node, Rewrite, callee, parameters


def of_a_scorer(sites: Sequence[Site]) -> list[Candidate]:
    """A loss or a metric is little work, and Keras wants its result in float32 anyway.

    The cast goes where labels and predictions enter, so that it also serves the other options.
    """

    def is_the_entry(site: Site) -> bool:
        name = site.function.name.value
        is_public = name.endswith("__") or not name.startswith("_")
        return is_public and any(map(site.probe.held_labels, parameters(site.function)))

    if not sites or not sites[0].probe.has_labels:
        return []
    site = next(filter(is_the_entry, sites), sites[-1])
    main, narrow, found = site.dtype_sources.main_input, _narrow_arguments(site), []
    for chosen in dict.fromkeys([(main,), tuple(narrow)]) if main and main in narrow else ():
        names = " and ".join(f"`{parameter.name.value}`" for parameter in chosen)
        summary = f"Cast {names} to float32, and compute all that follows in float32."
        found.append(Candidate(site, _widened(site, chosen), summary, WHOLE_LOSS, may_raise=True))
    return found


def whole(site: Site) -> Iterator[Candidate]:
    """Casting the arguments also reaches the functions inside it, and those that it calls."""
    probe, narrow = site.probe, _narrow_arguments(site)
    always = [p for p in narrow if p.default is None and not probe.latest(p).is_variable]
    if not always:
        return
    returned = [entry for one in site.flow.returns if one.value for entry in entries(one.value)]
    results = [entry for entry in returned if probe.is_float(entry) and probe.may_be_narrow(entry)]
    is_tried = all(probe.was_seen(value) for one in returned for value in _last_value(site, one))
    main = site.dtype_sources.main_input
    original = f"{main.name.value}.dtype" if main in always and main else site.compute_dtype
    has_products = any(map(site.is_product, site.code.values(site.function.body)))
    # Only a layer's own tensors still have 16 bits.
    untried = site.untried(r for r in site.flow.reads if r.value == "self" and site.layer)
    for casts_back in (True, False) if results and original and is_tried else (False,):
        dtype = site.compute_dtype or site.flow.unused_name("dtype")
        is_saved = casts_back and not site.compute_dtype
        rewrite = _widened(site, narrow, f"{dtype} = {original}" if is_saved else "")
        for entry in results if casts_back else ():
            site.cast(rewrite, entry, dtype)
        summary = in_words(f"all of `{site.function.name.value}`", not casts_back)
        rank = LAST_RESORT if has_products else SPAN
        yield Candidate(site, rewrite, summary, rank, may_raise=not casts_back).reaching(untried)


def _last_value(site: Site, node: Node) -> Sequence[Node]:
    return list(site.code.values(node))[-1:]


def _narrow_arguments(site: Site) -> list[cst.Param]:
    """Not those that the function casts anyway, to float32 or to its main input's dtype."""
    code, main = site.code, site.dtype_sources.main_input

    def needs_a_cast(parameter: cst.Param, read: Node) -> bool:
        parent, call = code.parents[read], code.parents[code.parents[read]]
        if site.is_only_measured(read) or code.text_of(parent).endswith(" None"):
            return False
        return callee(call) != "cast" or (parameter is main and not site.probe.is_wide(call))

    return [
        parameter
        for parameter in filter(site.probe.is_narrow, parameters(site.function))
        if any(needs_a_cast(parameter, read) for read in site.flow.readers_of(parameter))
        if isinstance(site.function.body, cst.IndentedBlock)
    ]


def _widened(site: Site, arguments: Sequence[cst.Param], first_line: str = "") -> Rewrite:
    code, rewrite, float32 = site.code, Rewrite(site.code), site.idiom.float32
    place, lines = _first_use(site, arguments), [first_line] if first_line else []
    for parameter in arguments:
        name = parameter.name.value
        line = site.cast_line(name, name, float32)
        guarded = f"if {name} is not None:\n{code.module.default_indent}{line}"
        lines.append(line if parameter.default is None else guarded)
    rewrite.line_before(place, "\n".join(lines))
    for node in code.values(site.function.body):
        if _is_the_policys_dtype(site, node):
            rewrite.replace(node, float32)
    return rewrite


def _first_use(site: Site, arguments: Sequence[cst.Param]) -> Node:
    """The function's first statement that does more with one of them than make it a tensor."""
    code, names = site.code, {parameter.name.value for parameter in arguments}
    reads = [read for read in site.flow.reads if read.value in names]

    def converts(read: cst.Name) -> bool:
        value = value_of(code.statement_of(read))
        is_kept = code.text_of(code.statement_of(read)).startswith(f"{read.value} =")
        return is_kept and callee(value) == "convert_to_tensor" and len(site.operands(value)) == 1

    first = next((read for read in reads if not converts(read)), reads[0])
    return next(one for one in site.function.body.body if code.is_within(first, one))


def _is_the_policys_dtype(site: Site, node: Node) -> bool:
    """Not where the code tests it: to change that would switch off a branch or a guard."""
    is_named = isinstance(node, cst.Attribute) and node.attr.value.endswith("compute_dtype")
    is_given = isinstance(site.code.parents[node], cst.Arg) and not (
        site.code.around(cst.Comparison, node) or site.code.around(cst.Raise, node)
    )
    return is_named and is_given and site.probe.value(node).kind == DTYPE
