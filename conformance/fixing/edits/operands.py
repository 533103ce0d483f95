"""An op that is given a 16-bit and a float32 operand: make one of them like the other."""

from __future__ import annotations

from typing import Iterator, Sequence

import libcst as cst

from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.site import LAST_RESORT, SMALL, SPAN, Candidate, Site
from conformance.fixing.probe import DTYPE, TENSOR
from conformance.fixing.syntax import Node, Rewrite, argument, callee

# In 16 bits these would be coarse, or lack a kernel, so their results are cast.
_MADE_IN_FLOAT32 = ("random", "range", "linspace", "uniform", "normal")


def after_a_crash(site: Site) -> Iterator[Candidate]:
    """For the op that raised. If its line holds no mix, one above has promoted an operand."""
    probe = site.probe
    own = [
        op for op in _ops(site, site.statement) if all(map(probe.was_reached, _floats(site, op)))
    ]
    raised = [op for op in own if not probe.was_reached(op) and _floats(site, op)]
    for op in (*raised[:1], *(op for op in own if op not in raised[:1])):
        yield from _matched(site, op)
    for op in raised[:1]:
        yield from _asks_for_float32(site, op)
    for statement in site.upstream(site.statement):
        for op in _ops(site, statement):
            yield from _matched(site, op)
    for statement in site.upstream(site.statement):
        yield from _holds_float32(site, statement)


def _holds_float32(site: Site, statement: Node) -> Iterator[Candidate]:
    """For what is made for one dtype and is no tensor, such as a `TensorArray`."""
    for call in site.code.all(cst.Call, statement):
        asked = [n for n in dtype_arguments(site, call) if not site.probe.value(n).is_narrow]
        dtype = _dtype_of(site, [call]) if asked and not site.probe.is_float(call) else None
        if dtype is not None:
            rewrite = Rewrite(site.code)
            rewrite.replace(asked[0], dtype)
            summary = f"Give {site.shown(call.func)} `{dtype}`, not {site.shown(asked[0])}."
            yield Candidate(site, rewrite, summary, may_raise=True, casts=False)


def for_speed(site: Site) -> Iterator[Candidate]:
    """For a product that a constant or an argument has pulled up to float32.

    A tensor that the code itself took from 16 bits to float32 is left alone: that is on purpose.
    """
    for statement in (site.statement, *site.upstream(site.statement)):
        for op in _ops(site, statement):
            wide = [node for node in site.operands(op) if site.probe.is_wide(node)]
            if not wide or any(_was_narrow(site, node) for node in wide):
                continue
            yield from (found for found in _matched(site, op) if found.rank == SMALL)
            if site.is_product(op) and site.compute_dtype and all(_is_given(site, n) for n in wide):
                yield _cast(site, wide, site.compute_dtype)


def _ops(site: Site, statement: Node) -> list[Node]:
    """Each after those that give it its operands. Of an `if` or a `for`, only those of its head."""
    code = site.code
    found: list[Node] = [*code.values(statement), *code.all(cst.Comparison, statement)]
    found += [statement] if isinstance(statement, cst.AugAssign) else []
    own = [op for op in found if site.operands(op) and code.statement_of(op) is statement]
    return sorted(own, key=lambda op: (code.span(op)[1], -code.span(op)[0]))


def _floats(site: Site, op: Node) -> list[cst.BaseExpression]:
    return [node for node in site.operands(op) if site.probe.is_float(node)]


def _matched(site: Site, op: Node) -> Iterator[Candidate]:
    probe, operands = site.probe, site.operands(op)
    narrow, wide = list(filter(probe.is_narrow, operands)), list(filter(probe.is_wide, operands))
    if not narrow or not wide or site.calls_a_layer(op):
        return
    if callee(op).startswith("assign"):  # the variable keeps its dtype
        yield _cast(site, narrow, site.idiom.float32)
        return
    dtype = _dtype_of(site, narrow)
    if dtype is not None:
        yield from _made_in(site, wide, dtype)
        yield _cast(site, wide, dtype)
    promoted = _cast(site, narrow, site.idiom.float32, LAST_RESORT if site.is_product(op) else SPAN)
    yield promoted._replace(may_raise=True)


def _dtype_of(site: Site, narrow: Sequence[Node]) -> str | None:
    """An expression for the dtype of these operands, which is cheap to evaluate."""
    inner = [node for operand in narrow for node in site.code.values(operand)]
    for node in (*narrow, *inner):
        if site.probe.is_narrow(node) and site.tells_dtype(node):
            return f"{site.code.text_of(node)}.dtype"
    if site.compute_dtype is not None:
        return site.compute_dtype
    for read in site.flow.reads:
        is_usable = site.probe.is_narrow(read) and site.tells_dtype(read)
        if is_usable and site.dtype_sources.is_reliable_at(read, narrow[0]):
            return f"{read.value}.dtype"
    return None


def _cast(
    site: Site, nodes: Sequence[cst.BaseExpression], dtype: str, rank: int = SMALL
) -> Candidate:
    rewrite, statement = Rewrite(site.code), site.code.statement_of(nodes[0])
    for node in nodes:
        if _is_cast_once(site, node, statement):
            name = site.code.text_of(node)
            rewrite.line_before(statement, f"{name} = {site.idiom.cast}({name}, {dtype})")
        else:
            site.cast(rewrite, node, dtype)
    names = " and ".join(map(site.shown, nodes))
    what = "float32" if dtype == site.idiom.float32 else f"`{dtype}`"
    return Candidate(site, rewrite, f"Cast {names} to {what}, the dtype of what it meets.", rank)


def _is_cast_once(site: Site, node: Node, statement: Node) -> bool:
    """An argument that later lines use too gets a line of its own, as does the `x` of `x += y`."""
    if isinstance(statement, cst.AugAssign) and node is statement.target:
        return True
    if not isinstance(node, cst.Name) or not site.probe.is_wide(node):
        return False
    if not isinstance(statement, cst.BaseSmallStatement) or site.code.around(cst.IfExp, node):
        return False
    sources, start = site.flow.sources.get(node, frozenset()), site.code.span(node)[0]
    later = [
        read
        for read in site.flow.reads
        if site.flow.sources[read] == sources and site.code.span(read)[0] > start
        if read.value == node.value
        and site.probe.is_float(read)
        and not site.is_only_measured(read)
    ]
    return bool(later) and bool(sources) and all(isinstance(one, cst.Param) for one in sources)


def _made_in(site: Site, wide: Sequence[Node], dtype: str) -> Iterator[Candidate]:
    """Give the dtype to the calls that make the float32 operands, if that is all there is to do."""
    makers = [maker for node in wide for maker in _makers(site, node)]
    calls = [maker for maker in makers if isinstance(maker, cst.Call)]
    owner = dtype.partition(".")[0]
    if not calls or calls != makers:
        return
    rewrite = Rewrite(site.code)
    for call in calls:
        is_same = site.flow.definitions_at(owner, call) == site.flow.definitions_at(owner, wide[0])
        if not is_same or any(word in site.code.text_of(call) for word in _MADE_IN_FLOAT32):
            return
        given = dtype_arguments(site, call)
        if given:
            rewrite.replace(given[0], dtype)
        else:
            rewrite.set_argument(call, "dtype", dtype)
    names = " and ".join(site.shown(call) for call in calls)
    yield Candidate(site, rewrite, f"Make {names} in `{dtype}`, not in float32.", casts=False)


def _makers(site: Site, node: Node) -> list[Node]:
    """The nodes at which a float32 tensor begins. Only the calls among them take a dtype."""
    if isinstance(node, cst.Name):
        sources = list(site.flow.sources.get(node, ()))
        is_simple = len(sources) == 1 and isinstance(target_of(sources[0]), cst.Name)
        is_only_use = is_simple and site.flow.readers_of(sources[0]) == [node]
        value = value_of(sources[0]) if is_only_use and isinstance(sources[0], cst.Assign) else None
        return [node] if value is None else _makers(site, value)
    floats = _floats(site, node)
    if isinstance(node, cst.Call) and (dtype_arguments(site, node) or not floats):
        return [node] if site.takes_dtype(node) and not floats else [node.func]
    return [maker for operand in floats for maker in _makers(site, operand)] or [node]


def dtype_arguments(site: Site, call: Node) -> list[cst.BaseExpression]:
    """Those that name a float dtype, by position or by keyword."""
    values = [arg.value for arg in call.args] if isinstance(call, cst.Call) else []
    named = [(node, site.probe.value(node)) for node in values]
    return [node for node, value in named if value.kind == DTYPE and "float" in (value.dtype or "")]


def _asks_for_float32(site: Site, op: Node) -> Iterator[Candidate]:
    """Such as a conversion to `self.dtype`, which is that of the variables."""
    narrow = list(filter(site.probe.is_narrow, site.operands(op)))
    asked = [node for node in dtype_arguments(site, op) if not site.probe.latest(node).is_narrow]
    dtype = narrow and (site.compute_dtype or _dtype_of(site, narrow))
    if asked and dtype:
        rewrite = Rewrite(site.code)
        rewrite.replace(asked[0], dtype)
        summary = f"Ask for `{dtype}`, not for {site.shown(asked[0])}."
        yield Candidate(site, rewrite, summary, casts=False)
    elif dtype and site.takes_dtype(op) and isinstance(op, cst.Call) and not argument(op, "dtype"):
        rewrite = Rewrite(site.code)
        rewrite.set_argument(op, "dtype", dtype)
        yield Candidate(site, rewrite, f"Give {site.shown(op.func)} `{dtype}`.", casts=False)
    wide = list(filter(site.probe.is_wide, site.operands(op)))
    if wide and not narrow and site.compute_dtype:  # it meets a 16-bit tensor inside the call
        yield _cast(site, wide, site.compute_dtype)


def _was_narrow(site: Site, node: Node) -> bool:
    return any(
        site.probe.is_narrow(value) and not site.is_only_measured(value)
        for origin in (node, *site.upstream(node))
        for value in site.code.values(origin)
    )


def _is_given(site: Site, node: Node) -> bool:
    """Whether it is an argument or an attribute, as it came."""
    sources = site.flow.sources.get(node, ()) if isinstance(node, cst.Name) else ()
    is_argument = bool(sources) and all(isinstance(source, cst.Param) for source in sources)
    return is_argument or (
        isinstance(node, cst.Attribute) and site.probe.value(node).kind == TENSOR
    )
