"""A training step that mishandles the loss scale: scale and unscale through the optimizer."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.dataflow import target_of, value_of
from conformance.fixing.edits.site import Candidate, Site
from conformance.fixing.syntax import Node, Rewrite, argument, callee

_SCALE, _UNSCALE = "get_scaled_loss", "get_unscaled_gradients"


class _Gradient(NamedTuple):
    """A call of `tape.gradient`, with the optimizer that gets its result."""

    call: cst.Call
    statement: Node
    tape: cst.With
    optimizer: str


def loss_scale(site: Site) -> Iterator[Candidate]:
    gradients = list(_gradients(site))
    if keras_adapter().generation == 3:
        yield from _on_keras3(site, gradients)
        yield from _on_jax(site)
    elif gradients:
        for scales, unscales in ((True, True), (False, True), (True, False)):
            rewrite = Rewrite(site.code)
            for gradient in gradients:
                if scales:
                    test = f'hasattr({gradient.optimizer}, "{_SCALE}")'
                    _scale(site, rewrite, gradient, _SCALE, test)
                if unscales:
                    _unscale(site, rewrite, gradient)
            steps = ["scale the loss"] * scales + ["unscale the gradients"] * unscales
            summary = f"Let the optimizer {' and '.join(steps)}, if it has a loss scale."
            yield Candidate(site, rewrite, summary, casts=False)
    yield from _turned_off(site)


def _gradients(site: Site) -> Iterator[_Gradient]:
    code = site.code
    for call in code.all(cst.Call, site.function):
        if callee(call) != "gradient" or not call.args or not isinstance(call.func, cst.Attribute):
            continue
        name, statement = code.text_of(call.func.value), code.statement_of(call)
        tapes = [
            block
            for block in code.all(cst.With, site.function)
            if any(item.asname and code.text_of(item.asname.name) == name for item in block.items)
            if code.span(block)[0] < code.span(call)[0]
        ]
        optimizer = _optimizer_for(site, statement)
        if tapes and optimizer:
            yield _Gradient(call, statement, tapes[-1], optimizer)


def _optimizer_for(site: Site, statement: Node) -> str | None:
    for call in site.code.all(cst.Call, site.function):
        if callee(call) in ("apply_gradients", "apply") and isinstance(call.func, cst.Attribute):
            user = site.code.statement_of(call)
            if statement in (user, *site.upstream(user)):
                return site.code.text_of(call.func.value)
    return None


def _scale(site: Site, rewrite: Rewrite, gradient: _Gradient, method: str, test: str = "") -> None:
    """The tape has to record the scaling, and the loss that is reported must stay unscaled."""
    loss = gradient.call.args[0].value
    text = site.code.text_of(loss)
    name = site.flow.unused_name(f"scaled_{text if text.isidentifier() else 'loss'}")
    lines = f"{name} = {gradient.optimizer}.{method}({text})"
    if test:
        lines = f"{name} = {text}\nif {test}:\n{site.code.module.default_indent}{lines}"
    if site.code.is_within(gradient.statement, gradient.tape):
        rewrite.line_before(gradient.statement, lines)
    else:
        rewrite.line_after(gradient.tape.body.body[-1], lines)
    rewrite.replace(loss, name)


def _unscale(site: Site, rewrite: Rewrite, gradient: _Gradient) -> None:
    optimizer, target = gradient.optimizer, target_of(gradient.statement)
    if target is not None and site.code.parents[gradient.call] is gradient.statement:
        name, indent = site.code.text_of(target), site.code.module.default_indent
        unscaled = f"{name} = {optimizer}.{_UNSCALE}({name})"
        rewrite.line_after(
            gradient.statement, f'if hasattr({optimizer}, "{_UNSCALE}"):\n{indent}{unscaled}'
        )
    else:
        rewrite.wrap(gradient.call, f'getattr({optimizer}, "{_UNSCALE}", list)(', ")")


def _on_keras3(site: Site, gradients: list[_Gradient]) -> Iterator[Candidate]:
    """Every optimizer there has `scale_loss`, and takes the scale out when it applies a step."""
    rewrite = Rewrite(site.code)
    for gradient in gradients:
        _scale(site, rewrite, gradient, "scale_loss")
    for call in site.code.all(cst.Call, site.function):
        if callee(call) == "backward" and isinstance(call.func, cst.Attribute):
            rewrite.wrap(call.func.value, "self.optimizer.scale_loss(", ")")
    if rewrite.splices():
        yield Candidate(site, rewrite, "Let the optimizer scale the loss.", casts=False)


def _on_jax(site: Site) -> Iterator[Candidate]:
    """Differentiate a function that scales the loss, and hands on the true one for the logs."""
    code, flow, indent = site.code, site.flow, site.code.module.default_indent
    rewrite = Rewrite(code)
    for step in (c for c in code.all(cst.Call, site.statement) if callee(c) == "stateless_apply"):
        calls = [call for line in site.upstream(step) for call in code.all(cst.Call, line)]
        made = next((call for call in calls if callee(call) in ("grad", "value_and_grad")), None)
        if made is None or not made.args or not isinstance(step.func, cst.Attribute):
            continue
        optimizer, state = code.text_of(step.func.value), code.text_of(step.args[0].value)
        name, given = flow.unused_name("scaled_loss"), argument(made, "has_aux")
        has_aux = given is not None and code.text_of(given.value) == "True"
        result = "loss, aux" if has_aux else "loss"
        extra = ", aux" * has_aux
        if callee(made) == "value_and_grad":
            extra = f", ({result})" if has_aux else ", loss"
            rewrite.set_argument(made, "has_aux", "True")
            for value in _values_of(site, made):
                rewrite.wrap(value, "_, (" if isinstance(value, cst.Tuple) else "(_, ", ")")
        function = made.args[0].value
        called = code.text_of(function)
        called = f"({called})" if isinstance(function, cst.Lambda) else called
        lines = (
            f"def {name}(*args, **kwargs):",
            f"{indent}{result} = {called}(*args, **kwargs)",
            f"{indent}with keras.StatelessScope(zip({optimizer}.variables, {state})):",
            f"{indent * 2}return {optimizer}.scale_loss(loss){extra}",
            "\n",
        )
        rewrite.line_before(code.statement_of(made), "\n".join(lines))
        rewrite.replace(function, name)
        needs_import = None if "keras" in site.names else "import keras"
        summary = "Let the optimizer scale the loss, by the scale in the step's own state."
        yield Candidate(site, rewrite, summary, casts=False, needs_import=needs_import)


def _values_of(site: Site, made: cst.Call) -> Iterator[Node]:
    """The `value` in each `value, gradients = ...` that calls what `value_and_grad` has made."""
    first = site.code.statement_of(made)
    reads: Sequence[Node] = site.flow.readers_of(first) if value_of(first) is made else [made]
    for read in reads:
        target = target_of(site.code.statement_of(read))
        if isinstance(target, cst.Tuple):
            yield target.elements[0].value


def _turned_off(site: Site) -> Iterator[Candidate]:
    code = site.code
    for node in code.walk(site.function):
        if not isinstance(node, (cst.Arg, cst.DictElement)):
            continue
        key = node.keyword if isinstance(node, cst.Arg) else node.key
        if key is not None and code.text_of(key).strip("'\"") == "auto_scale_loss":
            rewrite = Rewrite(code)
            rewrite.replace(node.value, "True")
            yield Candidate(site, rewrite, "Let `compile` add loss scaling.", casts=False)
