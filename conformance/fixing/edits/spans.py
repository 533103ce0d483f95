"""The spans of code that could be computed in float32, from the smallest to a whole function."""

from __future__ import annotations

import itertools
from typing import Callable, Iterator, Sequence

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.site import LAST_RESORT, SPAN, Candidate, Site, entries
from conformance.fixing.edits.widening import Widening
from conformance.fixing.probe import DTYPE, TENSOR, TENSORS
from conformance.fixing.syntax import Node, Rewrite, parameters

_STEPS = (0, 1, 2, 4, 100)  # how far a span reaches along the flow of data, on each side
_MOST_EXPRESSIONS = 3


def in_float32(site: Site, *, has_raised: bool) -> Iterator[Candidate]:
    if value_of(site.statement) is not None:
        yield from _expressions(site, has_raised)
        spans = spans_around(site, site.statement)
        for with_products, stays_wide in itertools.product((False, True), repeat=2):
            nested = list(_nested(site, spans, with_products, stays_wide))
            yield from (candidate._replace(widest=nested[-1]) for candidate in nested[:-1])
            yield from nested[-1:]
    yield from _whole_function(site)


def _nested(
    site: Site, spans: Sequence[Sequence[Node]], with_products: bool, stays_wide: bool
) -> Iterator[Candidate]:
    for span in spans:
        widening = Widening(site, span, with_products=with_products, stays_wide=stays_wide)
        rewrite = widening.of_statements()
        if rewrite is not None:
            summary = _summary(_describe(site, span), stays_wide)
            rank = LAST_RESORT if with_products else SPAN
            yield Candidate(site, rewrite, summary, rank, may_raise=stays_wide)


def _summary(what: str, stays_wide: bool) -> str:
    ending = "keep the result in float32" if stays_wide else "cast the result back"
    return f"Compute {what} in float32, and {ending}."


def _describe(site: Site, span: Sequence[Node]) -> str:
    def name(statement: Node) -> str:
        if isinstance(statement, cst.Return):
            return "the returned value"
        return site.shown(target_of(statement) or statement)

    first, last = name(span[0]), name(span[-1])
    return first if first == last else f"the steps from {first} to {last}"


def _expressions(site: Site, has_raised: bool) -> Iterator[Candidate]:
    """The op that raised, or parts of the line. One op alone gains nothing from float32."""
    probe = site.probe
    ops = [n for n in site.code.values(site.statement) if site.operands(n) and probe.is_float(n)]
    if has_raised:
        parts = [op for op in ops if not probe.was_reached(op)][:1]
    else:
        parts = [op for op in ops if any(inner in ops for inner in site.operands(op))]
        parts = [op for op in parts if op is not value_of(site.statement)][-_MOST_EXPRESSIONS:]
    for part in parts:
        rewrite = Widening(site, [site.statement]).of_expression(part)
        if rewrite is not None:
            yield Candidate(site, rewrite, _summary(site.shown(part), False), SPAN)


def spans_around(site: Site, start: Node) -> list[list[Node]]:
    """Sets of statements that the flow of data links with this one, the smallest first."""
    code, flow = site.code, site.flow

    def before(statement: Node) -> list[Node]:
        reads = [read for read in flow.reads_in(statement) if _carries_floats(site, read)]
        sources = [source for read in reads for source in flow.sources[read]]
        # What a layer or a product gives is where a span begins.
        return [source for source in sources if _computes(site, source)]

    def after(statement: Node) -> list[Node]:
        reads = [read for read in flow.readers_of(statement) if _carries_floats(site, read)]
        readers = [code.statement_of(read) for read in reads]
        return [reader for reader in readers if _computes(site, reader)]

    def must_follow(statement: Node) -> list[Node]:
        """A complex tensor or a list cannot be cast back, so its readers belong to the span."""
        value = value_of(statement)
        is_one_name = isinstance(target_of(statement), cst.Name)
        return after(statement) if value and is_one_name and not site.probe.is_float(value) else []

    spans: dict[frozenset[Node], None] = {}
    for up, down in itertools.product(_STEPS, repeat=2):
        span = _reach({start}, before, up) | _reach({start}, after, down)
        spans[frozenset(_reach(span, must_follow, _STEPS[-1]))] = None
    everything = _reach({start}, lambda one: [*before(one), *after(one)], _STEPS[-1])
    spans[frozenset(everything)] = None
    return [sorted(span, key=code.span) for span in sorted(spans, key=len)]


def _reach(start: set[Node], step: Callable[[Node], list[Node]], most: int) -> set[Node]:
    found, latest = set(start), set(start)
    for _ in range(most):
        latest = {new for statement in latest for new in step(statement)} - found
        found |= latest
    return found


def _carries_floats(site: Site, read: Node) -> bool:
    value = site.probe.value(read)
    is_float = value.kind in (TENSOR, TENSORS) and value.dtype is not None
    return is_float and not site.is_only_measured(read)


def _computes(site: Site, statement: Node) -> bool:
    """Whether it is a plain statement of this function, and one that ran."""
    value = value_of(statement)
    if value is None or site.code.around(cst.FunctionDef, statement) is not site.function:
        return False
    return any(site.probe.value(node).dtype for node in site.code.values(statement))


def _whole_function(site: Site) -> Iterator[Candidate]:
    """Casting the arguments also reaches the functions inside it, and those that it calls."""
    code, probe, idiom = site.code, site.probe, site.idiom
    narrow = [p for p in parameters(site.function) if probe.is_narrow(p)]
    always = [p for p in narrow if p.default is None and not probe.latest(p).is_variable]
    body = site.function.body.body
    first = body[1] if site.function.get_docstring() is not None and len(body) > 1 else body[0]
    if not always or not isinstance(site.function.body, cst.IndentedBlock):
        return
    returned = [
        entry
        for statement in code.all(cst.Return, site.function)
        if statement.value and code.around(cst.FunctionDef, statement) is site.function
        for entry in entries(statement.value)
        if probe.is_float(entry) and probe.may_be_narrow(entry)
    ]
    main = site.dtype_sources.main_input
    original = f"{main.name.value}.dtype" if main in always and main else site.compute_dtype
    for casts_back in (True, False) if returned and original else (False,):
        rewrite, dtype = Rewrite(code), site.flow.unused_name("dtype")
        if casts_back:
            rewrite.line_before(first, f"{dtype} = {original}")
        for parameter in narrow:
            name = parameter.name.value
            line = f"{name} = {idiom.cast}({name}, {idiom.float32})"
            guarded = f"if {name} is not None:\n{code.module.default_indent}{line}"
            rewrite.line_before(first, line if parameter.default is None else guarded)
        for node in code.values(site.function.body):
            if _is_the_policys_dtype(site, node):
                rewrite.replace(node, idiom.float32)
        for entry in returned if casts_back else ():
            site.cast(rewrite, entry, dtype)
        summary = _summary(f"all of `{site.function.name.value}`", not casts_back)
        has_products = any(map(site.is_product, code.values(site.function.body)))
        rank = LAST_RESORT if has_products else SPAN
        yield Candidate(site, rewrite, summary, rank, may_raise=not casts_back)


def _is_the_policys_dtype(site: Site, node: Node) -> bool:
    """Not where the code tests it: to change that would switch off a branch or a guard."""
    is_named = isinstance(node, cst.Attribute) and node.attr.value.endswith("compute_dtype")
    is_given = isinstance(site.code.parents[node], cst.Arg) and not (
        site.code.around(cst.Comparison, node) or site.code.around(cst.Raise, node)
    )
    return is_named and is_given and site.probe.value(node).kind == DTYPE
