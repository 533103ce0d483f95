"""The body of a script for a bug in one call: its `run` function, and what that returns."""

from __future__ import annotations

import re

from conformance.backends.protocol import GRADIENT, VARIABLE, Stage
from conformance.reproducers.scripting import Symptom
from conformance.reproducers.scripts.calling import Caller, Style
from conformance.reproducers.scripts.dialect import Backward
from conformance.reproducers.scripts.layout import folded
from conformance.reproducers.scripts.reloading import functional_model, round_trip
from conformance.reproducers.scripts.verdicts import VERDICTS, assemble


def call_body(caller: Caller, style: Style) -> str:
    bug = caller.bug
    blocks = [] if bug.call.functional else [*caller.stand_ins(style), *caller.inputs()]
    if caller.needs_phase(style):
        blocks.append(caller.dialect.phase_definition)
    if bug.call.loss_scale:
        blocks.append(caller.loss_function())
    if caller.rounds and caller.has_weights:
        blocks.append("weights = []  # those of the first run")
    more = ["loss_scale=1.0"] if caller.searches_for_a_scale else []
    blocks.append(caller.function("run", _run(caller, style), *more))
    return assemble(caller, style, blocks, VERDICTS[bug.symptom](caller))


def _run(caller: Caller, style: Style) -> list[str]:
    bug, dialect = caller.bug, caller.dialect
    if bug.call.functional:
        lines, model = functional_model(caller, style)
        return [*caller.building(style), *lines, f"return {model}.outputs"]
    call, tensor = caller.call(style), bug.tensor or ""
    lines = _preparing(caller, style, call)
    if bug.symptom is Symptom.NARROW_WEIGHTS:
        return dialect.weight_dtypes(caller, lines, folded(call))
    if bug.symptom is Symptom.ROUNDED_WRITE:
        lines += _shifting(caller)
        result = [folded(call), f"return {dialect.current_value.format('variable')}"]
    elif bug.call.loss_scale:
        return [*lines, *dialect.backward(caller, _backward(caller, call))]
    elif tensor.startswith(VARIABLE):
        variable = caller.variable(tensor[len(VARIABLE) :])
        result = [folded(call), f"return {dialect.current_value.format(variable)}"]
    elif tensor in ("", "output"):
        result = [folded(f"return {call}")]
    else:  # a result's name is nearly Python already
        name = f"layer.{tensor}" if tensor.startswith("losses") else tensor
        name = re.sub(r"^(.*)\.(real|imag)$", rf"{dialect.math_name}.\2(\1)", name)
        result = [folded(f"output = {call}"), f"return {name}"]
    return [*lines, *dialect.forward(caller, result)]


def _preparing(caller: Caller, style: Style, call: str) -> list[str]:
    bug, dialect, lines = caller.bug, caller.dialect, caller.building(style)
    copies_weights = caller.rounds and caller.has_weights
    is_needed = bug.symptom is Symptom.ROUNDED_WRITE or dialect.needs_variables(bug)
    if copies_weights or bug.reload or is_needed:
        lines += ["# The first call makes the variables.", folded(call)]
    if copies_weights:
        lines += [
            f"variables = [v for v in layer.variables if {dialect.is_float_variable.format('v')}]",
            "weights[:] = weights or [rounded(v.numpy()) for v in variables]",
            "for variable, values in zip(variables, weights):",
            f"    variable.assign({caller.cast('values', 'variable.dtype')})",
            *caller.seeding(style),
        ]
    return [*lines, *(round_trip(caller, style) if bug.reload else ())]


def _backward(caller: Caller, call: str) -> Backward:
    bug, is_scaled = caller.bug, caller.searches_for_a_scale
    name = (bug.tensor or "")[len(GRADIENT) :]
    continuous = [caller.names[x.name] for x in bug.call.batch.inputs if x.continuous]
    loss = f"loss_of(output{', layer.losses' if caller.is_layer else ''})"
    return Backward(
        forward=[folded(f"output = {call}")],
        loss=f"{loss} * loss_scale" if is_scaled else loss,
        inputs=continuous if not name else [caller.names[name]] if name in caller.names else [],
        variable=caller.variable(name) if name and name not in caller.names else None,
        is_of_one=bool(name),
        unscaling=" / loss_scale" if is_scaled else "",
        is_applied=bug.stage is Stage.OPTIMIZER,
    )


def _shifting(caller: Caller) -> list[str]:
    name = str(caller.bug.tensor)[len(VARIABLE) :]
    state = caller.bug.reference.state().variables
    shift = "1e-3, 2e-3" if any(v.name == name and v.trainable for v in state) else "2, 3"
    return [
        f"variable = {caller.variable(name)}",
        f"shift = np.random.RandomState(0).uniform({shift}, tuple(variable.shape))",
        f"variable.assign_add({caller.cast('shift', 'variable.dtype')})  # these need float32",
    ]
