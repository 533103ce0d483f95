"""The spans of code that could be computed in float32, from the smallest to a whole function."""

from __future__ import annotations

import itertools
from typing import Callable, Iterator, Sequence

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits import functions
from conformance.fixing.edits.site import LAST_RESORT, SPAN, Candidate, Site
from conformance.fixing.edits.widening import TAKE_FLOAT32, Widening, in_words
from conformance.fixing.probe import TENSOR, TENSORS
from conformance.fixing.syntax import Node, callee

_STEPS = (0, 1, 2, 4, 100)  # how far a span reaches along the flow of data, on each side
_MOST_EXPRESSIONS = 3


def in_float32(site: Site, *, has_raised: bool) -> Iterator[Candidate]:
    """Of the spans that are alike in what they do, the one with the least effort comes first."""
    if value_of(site.statement) is not None:
        spans = spans_around(site, site.statement)
        for with_products, stays_wide in itertools.product((False, True), repeat=2):
            parts = [] if with_products or stays_wide else _expressions(site, has_raised)
            found = [*parts, *_nested(site, spans, with_products, stays_wide)]
            yield from (candidate for _, candidate in sorted(found, key=lambda pair: pair[0]))
    yield from functions.whole(site)


def _nested(
    site: Site, spans: Sequence[Sequence[Node]], with_products: bool, stays_wide: bool
) -> Iterator[tuple[float, Candidate]]:
    widest, found = None, []
    for span in reversed(spans):
        least = float("inf")
        for leaves_early in (False,) if stays_wide else (False, True):
            widening = Widening(site, span, with_products, stays_wide, leaves_early)
            rewrite = widening.of_statements()
            if rewrite is not None and widening.effort < least:
                least, summary = widening.effort, in_words(_describe(site, span), stays_wide)
                rank = LAST_RESORT if with_products else SPAN
                candidate = Candidate(site, rewrite, summary, rank, stays_wide, widest=widest)
                found.append((least, candidate.reaching(widening.untried)))
                widest = widest or candidate
    return reversed(found)


def _describe(site: Site, span: Sequence[Node]) -> str:
    def name(statement: Node) -> str:
        if isinstance(statement, cst.Return):
            return "the returned value"
        return site.shown(target_of(statement) or statement)

    first, last = name(span[0]), name(span[-1])
    return first if first == last else f"the steps from {first} to {last}"


def _expressions(site: Site, has_raised: bool) -> Iterator[tuple[float, Candidate]]:
    """The op that raised, or parts of the line. One op alone gains nothing from float32."""
    probe = site.probe
    ops = [n for n in site.code.values(site.statement) if site.operands(n) and probe.is_float(n)]
    if has_raised:
        parts = [op for op in ops if not probe.was_reached(op)][:1]
    else:
        parts = [op for op in ops if any(inner in ops for inner in site.operands(op))]
        parts = [op for op in parts if op is not value_of(site.statement)][-_MOST_EXPRESSIONS:]
    for part in () if callee(value_of(site.statement)) in TAKE_FLOAT32 else parts:
        widening = Widening(site, [site.statement])
        rewrite = widening.of_expression(part)
        if rewrite is not None:
            yield widening.effort, Candidate(site, rewrite, in_words(site.shown(part), False), SPAN)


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
