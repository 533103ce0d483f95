"""A training step that mishandles the loss scale: scale and unscale through the optimizer."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import libcst as cst

from conformance.backends import keras_adapter
from conformance.fixing.dataflow import target_of
from conformance.fixing.edits.site import Candidate, Site
from conformance.fixing.syntax import Node, Rewrite, callee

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
