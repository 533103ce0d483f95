"""An op that is given a 16-bit and a float32 operand: make one of them like the other."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits import constants
from conformance.fixing.edits.site import LAST_RESORT, SMALL, SPAN, Candidate, Site, entries
from conformance.fixing.probe import DTYPE, TENSOR
from conformance.fixing.syntax import (
    Node,
    Rewrite,
    argument,
    callee,
    is_plain,
    name_for,
    parameters,
)

# In 16 bits these would be coarse, or lack a kernel, so their results are cast.
_MADE_IN_FLOAT32 = ("random", "range", "linspace", "uniform", "normal")
# What is cast before one of these is as good as if it were cast after it.
_HARMLESS = re.compile(
    r"r?sqrt|expand_dims|reshape|squeeze|transpose|tile|repeat\w*|broadcast_to|stack|concat\w*"
    r"|gather|take|band_part|tri[ul]"
)


def after_a_crash(site: Site) -> Iterator[Candidate]:
    """For the op that raised. If its line holds no mix, one above has promoted an operand."""
    probe = site.probe
    own = [op for op in _ops(site, site.statement) if all(map(probe.was_reached, site.floats(op)))]
    raised = [op for op in own if not probe.was_reached(op) and site.floats(op)]
    for op in raised[:1]:
        yield from _where_it_widens(site, list(filter(probe.is_wide, site.operands(op))))
    for op in (*raised[:1], *(op for op in own if op not in raised[:1])):
        yield from _matched(site, op)
    for op in raised[:1]:
        yield from _asks_for_float32(site, op)
    for statement in site.upstream(site.statement):
        for op in _ops(site, statement):
            yield from _matched(site, op)
    for statement in site.upstream(site.statement):
        yield from _holds_float32(site, statement)
    yield from _float32_gradients(site)


def _float32_gradients(site: Site) -> Iterator[Candidate]:
    """A custom gradient has to give each argument's gradient in that argument's dtype."""
    code, outer = site.code, site.code.around(cst.FunctionDef, site.function)
    if outer is None or not any("custom_gradient" in code.text_of(d) for d in outer.decorators):
        return
    rewrite, names = Rewrite(code), []
    for value in filter(None, (statement.value for statement in site.flow.returns)):
        first, *rest = entries(value)
        if isinstance(first, cst.BinaryOperation) and isinstance(first.left, cst.List):
            first, *rest = entries(first.left)  # as in `[dx] + list(others), of_variables`
        for gradient, given in zip([first, *rest], parameters(outer)):
            if site.probe.is_wide(gradient) and site.probe.is_narrow(given):
                site.cast(rewrite, gradient, f"{given.name.value}.dtype")
                names.append(f"`{given.name.value}`")
    if names:
        summary = f"Cast the gradient of {' and '.join(dict.fromkeys(names))} to its dtype."
        yield Candidate(site, rewrite, summary)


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
    yield from _where_it_widens(site, [site.statement])
    for statement in (site.statement, *site.upstream(site.statement)):
        for op in _ops(site, statement):
            wide = [node for node in site.operands(op) if site.probe.is_wide(node)]
            if not wide or any(_was_narrow(site, node) for node in wide):
                continue
            yield from (found for found in _matched(site, op) if found.rank == SMALL)
            if site.is_product(op) and site.compute_dtype and all(_is_given(site, n) for n in wide):
                yield _cast(site, wide, site.compute_dtype)


def _where_it_widens(site: Site, wide: Sequence[Node]) -> Iterator[Candidate]:
    """For an op of the framework that gives float32 for 16 bits, as a resize does."""
    probe = site.probe
    for origin in (origin for node in wide for origin in (node, *site.upstream(node))):
        for call in site.code.all(cst.Call, origin):
            given = site.floats(call)
            if not (probe.is_wide(call) and given and all(map(probe.is_narrow, given))):
                continue
            is_meant = callee(call) == "cast" or dtype_arguments(site, call)
            # Such an op takes integers too, and its result must not be cast back to those.
            dtype = site.compute_dtype or _dtype_of(site, given)
            if dtype and site.is_of_the_framework(call) and not is_meant:
                summary = f"Cast the float32 result of {site.shown(call.func)} back to `{dtype}`."
                yield _cast(site, [call], dtype)._replace(summary=summary, may_raise=True)


def _ops(site: Site, statement: Node) -> list[Node]:
    """Each after those that give it its operands. Of an `if` or a `for`, only those of its head."""
    code = site.code
    found: list[Node] = [*code.values(statement), *code.all(cst.Comparison, statement)]
    found += [statement] if isinstance(statement, cst.AugAssign) else []
    own = [op for op in found if site.operands(op) and code.statement_of(op) is statement]
    return sorted(own, key=lambda op: (code.span(op)[1], -code.span(op)[0]))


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
        yield from _cast_once(site, wide[0], dtype)
        cast = _cast(site, wide, dtype)
        # A mask of -inf passes until a row is masked as a whole.
        masks = [mask for node in wide for mask in constants.mask_values(site, node)]
        if masks:
            rewrite = Rewrite(site.code)
            bounded = [constants.bound(site, rewrite, *mask) for mask in masks]
            _cast(site, wide, dtype, rewrite=rewrite)
            yield Candidate(site, rewrite, " ".join([cast.summary, *bounded]))
        yield cast
    statement = site.code.statement_of(op)
    if not site.flow.depends_on_a_branch([statement]):
        rank = LAST_RESORT if site.is_product(op) else SPAN
        promoted = _cast(site, narrow, site.idiom.float32)._replace(rank=rank, may_raise=True)
        yield promoted.reaching(site.untried(site.flow.readers_of(statement)))


def _dtype_of(site: Site, narrow: Sequence[Node]) -> str | None:
    """An expression for the dtype of these operands, which is cheap to evaluate.

    Another caller may give a layer integers. Keras 2 raises if those meet a float, so an operand
    can be asked there. But Keras 3 promotes them, and in either a cast or a division turns them
    into floats.
    """
    if site.compute_dtype and site.function.name.value == "call" and keras_adapter().generation > 2:
        return site.compute_dtype
    inner = [node for operand in narrow for node in _of_its_dtype(site, operand)]
    if not site.compute_dtype:
        inner += [node for operand in narrow for node in site.code.values(operand)]
    for node in (*narrow, *inner):
        if site.probe.is_narrow(node) and site.tells_dtype(node):
            return f"{site.code.text_of(node)}.dtype"
    return site.compute_dtype or site.dtype_of_a_name_at(narrow[0])


def _of_its_dtype(site: Site, node: Node) -> Iterator[Node]:
    """The parts of an expression that it would be an integer with, if they were."""
    is_division = isinstance(getattr(node, "operator", None), (cst.Divide, cst.DivideAssign))
    may_convert = isinstance(node, cst.Call) and not (
        _HARMLESS.fullmatch(callee(node)) or site.is_product(node)
    )
    for operand in () if is_division or may_convert else site.floats(node):
        yield operand
        yield from _of_its_dtype(site, operand)


def _cast(
    site: Site, nodes: Sequence[cst.BaseExpression], dtype: str, rewrite: Rewrite | None = None
) -> Candidate:
    rewrite, statement = rewrite or Rewrite(site.code), site.code.statement_of(nodes[0])
    for node in nodes:
        name, place = site.code.text_of(node), _before_its_branches(site, node, statement)
        if not _is_the_same_at(site, dtype, node, place):
            there = site.compute_dtype or site.dtype_of_a_name_at(place)
            dtype, place = (there, place) if there else (dtype, statement)
        asking = _asks_for_its_dtype(site, node)
        place = asking if asking and site.flow.always_precedes(asking, statement) else place
        if place is not statement or node is getattr(statement, "target", None) or asking:
            rewrite.line_before(place, site.cast_line(name, name, dtype))
        else:
            site.cast(rewrite, node, dtype)
    names = " and ".join(map(site.shown, nodes))
    what = "float32" if dtype == site.idiom.float32 else f"`{dtype}`"
    summary = f"Cast {names} to {what}, the dtype of what it meets."
    return Candidate(site, rewrite, summary, operands=frozenset(map(site.code.text_of, nodes)))


def _before_its_branches(site: Site, node: Node, statement: Node) -> Node:
    """In `if use_bias: y += bias`, a cast of `y` would make its dtype depend on the option."""
    code, target, place = site.code, target_of(statement), statement
    if not isinstance(node, cst.Name) or target is None or code.text_of(target) != node.value:
        return place
    sources = site.flow.sources.get(node) or [statement]
    for outer in code.ancestors(statement):
        if any(code.is_within(source, outer) for source in sources):
            break
        if isinstance(outer, cst.If) and not isinstance(code.parents[outer], cst.If):
            is_tested = any(read.value == node.value for read in site.flow.reads_in(outer.test))
            place = place if is_tested else outer  # as in `if mask is not None`
    return place


def _asks_for_its_dtype(site: Site, node: Node) -> Node | None:
    """A statement that bounds a constant by this tensor's dtype, and so has to see it cast."""
    code, sources = site.code, site.flow.sources.get(node)
    for read in site.flow.reads if sources else ():
        statement = code.statement_of(read)
        is_same = read.value == code.text_of(node) and site.flow.sources[read] == sources
        if is_same and f"({read.value}.dtype.m" in code.text_of(statement):
            return statement if code.span(statement) <= code.span(node) else None
    return None


def _is_the_same_at(site: Site, dtype: str, here: Node, there: Node) -> bool:
    """Outside the branch in which a tensor meets a float, it may hold something else."""
    owner = dtype.partition(".")[0]
    if dtype.endswith(".dtype") and site.flow.is_in_a_further_branch(here, there):
        return False
    return site.flow.definitions_at(owner, here) == site.flow.definitions_at(owner, there)


def _cast_once(site: Site, operand: Node, dtype: str) -> Iterator[Candidate]:
    """Where a tensor is about to get its second cast, one before its uses replaces both."""
    code, flow, probe, root = site.code, site.flow, site.probe, _only_tensor_in(site, operand)

    def is_the_root(node: Node | None) -> bool:
        if node is None or root is None or code.text_of(node) != code.text_of(root):
            return False
        return flow.sources.get(node) == flow.sources.get(root)

    casts = [
        cast
        for cast in code.all(cst.Call, site.function)
        if site.is_added_cast(cast) and is_the_root(_only_tensor_in(site, cast.args[0].value))
        if probe.is_narrow(cast)
    ]
    if root is None or not casts:
        return
    first, name = code.statement_of(casts[0]), code.text_of(root)
    uses = [
        node
        for node in filter(is_the_root, code.values(site.function.body))
        if code.span(node)[0] >= code.span(first)[0] and not site.is_only_measured(node)
    ]
    met = [*casts, code.statement_of(operand)]
    for use in uses:
        stays_wide = probe.was_reached(use) and not any(code.is_within(use, one) for one in met)
        if stays_wide or not flow.always_precedes(first, use):
            return
    rewrite, dtype = Rewrite(code), code.text_of(casts[0].args[1].value)
    local = name if isinstance(root, cst.Name) else flow.unused_name(name_for(root))
    rewrite.line_before(first, site.cast_line(local, name, dtype))
    for cast in casts:
        rewrite.remove_cast(cast)
    for use in filter(probe.was_seen, uses):
        rewrite.replace(use, local)
    yield Candidate(site, rewrite, f"Cast `{name}` to `{dtype}` once, before its uses.")


def _only_tensor_in(site: Site, node: Node) -> Node | None:
    """The name or attribute of which this is a slice, a reshape or a little arithmetic."""
    if is_plain(node):
        return node if site.probe.is_float(node) else None
    found = [_only_tensor_in(site, operand) for operand in site.floats(node)]
    if len({one and site.code.text_of(one) for one in found}) != 1 or found[0] is None:
        return None
    # Keras would cast a variable of `add_weight` before any op.
    is_harmless = not isinstance(node, cst.Call) or _HARMLESS.fullmatch(callee(node))
    return found[0] if is_harmless or site.probe.value(found[0]).is_variable else None


def _made_in(site: Site, wide: Sequence[Node], dtype: str) -> Iterator[Candidate]:
    """Give the dtype to the calls that make the float32 operands, if that is all there is to do."""
    makers = list(dict.fromkeys(maker for node in wide for maker in _makers(site, node)))
    calls = [maker for maker in makers if isinstance(maker, cst.Call)]
    if not calls or calls != makers:
        return
    if not all(_is_the_same_at(site, dtype, wide[0], call) for call in calls):
        first = min(calls, key=site.code.span)
        dtype = site.compute_dtype or site.dtype_of_a_name_at(first) or ""
    rewrite = Rewrite(site.code)
    for call in calls:
        if not dtype or any(word in site.code.text_of(call) for word in _MADE_IN_FLOAT32):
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
        sources = site.flow.sources.get(node, ())
        ran = [one for one in sources if site.probe.was_reached(value_of(one) or one)]
        source, *others = ran or [node]
        if others or not isinstance(source, cst.Assign) or not is_plain(target_of(source)):
            return [node]
        # A use that has already run was content with float32.
        uses = [use for use in site.flow.readers_of(source) if not site.is_only_measured(use)]
        is_first = not any(site.probe.was_reached(use) for use in uses if use is not node)
        return _makers(site, source.value) if is_first else [node]
    floats = site.floats(node)
    if isinstance(node, cst.Call) and (dtype_arguments(site, node) or not floats):
        is_a_cast = callee(node) == "cast" and not site.is_added_cast(node)
        return [node] if is_a_cast or (site.takes_dtype(node) and not floats) else [node.func]
    if isinstance(node, cst.Call) and not _HARMLESS.fullmatch(callee(node)):
        return [node.func]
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
