"""The edits that could mend a fault. They come from its cause and the syntax around its line."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from conformance.execution.invocations import Setup
from conformance.fixing.edits import (
    constants,
    functions,
    operands,
    policies,
    scaling,
    spans,
    variables,
)
from conformance.fixing.edits.site import LAST_RESORT, SMALL, Candidate, Site
from conformance.results import causes
from conformance.results.cells import Cell

_NOT_OF_NUMBERS = (causes.MISSING_LOSS_SCALING, causes.WEIGHTS_16BIT, causes.IGNORED_POLICY)


def candidates(
    sites: Sequence[Site], cell: Cell, setup: Setup | None, *, has_raised: bool
) -> list[Candidate]:
    """`sites` are the library's lines on the stack, innermost first. The best edit comes first."""
    cause = cell.cause or causes.UNKNOWN
    found = [
        candidate
        for site in sites
        for candidate in (*_for_the_setup(site, setup), *_for_the_cause(site, cause, has_raised))
    ]
    whole = functions.of_a_scorer(sites) if cause not in _NOT_OF_NUMBERS else []
    if whole:  # no span can do more for its numbers
        found = [*whole, *(c._replace(widest=whole[-1]) if c.rank > SMALL else c for c in found)]
    if sites and "running total" in (cell.evidence or "") and not _has_its_loop(sites[0]):
        # The total passes through the caller between steps, so the caller is the place to mend it.
        inner = [c._replace(rank=LAST_RESORT) for c in found if c.site is sites[0]]
        # A long recurrence makes each trial slow, so the likeliest edits go first.
        callers = [c for site in sites[1:] for c in functions.whole(site) if not c.may_raise]
        found = [*callers, *(c for c in found if c.site is not sites[0]), *inner]

    def order(candidate: Candidate) -> tuple[int, bool]:
        """A result that keeps its dtype cannot surprise a caller that no target has."""
        return candidate.rank, candidate.may_raise and candidate.rank > SMALL

    return sorted(found, key=order)


def _has_its_loop(site: Site) -> bool:
    return any(isinstance(node, (cst.For, cst.While)) for node in site.code.walk(site.function))


def _for_the_setup(site: Site, setup: Setup | None) -> Iterator[Candidate]:
    """A fault that takes `dtype=` or a reload to show is a policy that got lost on the way."""
    if setup is not None and (setup.reload or setup.dtype):
        yield from policies.to_sublayers(site)
    if setup is not None and setup.reload:
        yield from policies.to_the_config(site)


def _for_the_cause(site: Site, cause: str, has_raised: bool) -> Iterator[Candidate]:
    if cause == causes.MISSING_LOSS_SCALING:
        yield from scaling.loss_scale(site)
    elif cause == causes.WEIGHTS_16BIT:
        yield from variables.made_in_16_bits(site)
        yield from variables.updated_in_16_bits(site)
    elif cause == causes.IGNORED_POLICY:
        yield from policies.as_the_default(site)
        yield from policies.to_the_base_class(site)
        yield from policies.to_sublayers(site)
        yield from operands.for_speed(site)
    else:
        if site.statement is site.function and has_raised:
            yield from policies.to_the_base_class(site)
        yield from policies.from_a_function(site)
        if has_raised or cause == causes.MISSING_KERNEL:
            yield from policies.to_float32_sublayers(site)
            yield from variables.updated_in_16_bits(site, has_raised=True)
            yield from operands.after_a_crash(site)
        if cause != causes.DTYPE_MISMATCH:
            yield from constants.out_of_range(site)
        yield from spans.in_float32(site, has_raised=has_raised)
        if cause != causes.DTYPE_MISMATCH:
            yield from policies.float32_sublayer(site)
