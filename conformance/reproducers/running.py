"""The body of a script's `run` function, which builds the target and returns what shows the bug."""

from __future__ import annotations

import re
from contextlib import suppress

from conformance.backends.optimizer_instance import CHANGED, PATH
from conformance.backends.protocol import GRADIENT, LOSSES, VARIABLE, Stage
from conformance.core.kinds import OPTIMIZER, accepts
from conformance.core.policies import POLICY
from conformance.core.settings import EAGER, XLA
from conformance.execution.moving import TRAINING_CALLS, Move
from conformance.reproducers.calls import TargetSource
from conformance.reproducers.source.syntax import Unwritable, call_source, folded, indented
from conformance.reproducers.source.writer import lists_variables
from conformance.reproducers.symptoms import Bug, Symptom

_SETTLING_STEPS = 17  # dynamic scaling halves from 2**15
_NAMED_WEIGHTS = 16


def takes_loss_scale(bug: Bug) -> bool:
    """Whether `run` multiplies its loss by a `loss_scale`."""
    return (bug.call.loss_scale or 0) > 1 and POLICY[bug.policy].needs_loss_scaling


def shares_weights(bug: Bug) -> bool:
    """Whether `run` keeps the first run's weights in a global list, `weights`."""
    return bug.symptom is Symptom.WRONG and bug.has_weights


def run_body(source: TargetSource) -> list[str]:
    bug = source.bug
    if bug.reference.kind == OPTIMIZER:
        return _optimizer_steps(source)
    if bug.task_draws:
        return _training(source)
    if bug.call.functional:
        return [*source.building(), *source.functional_model(), "return model.outputs"]
    if bug.symptom is Symptom.NARROW_WEIGHTS:
        return _weight_dtypes(source)
    return [*_preparing(source), *(_backward if bug.call.loss_scale else _forward)(source)]


def _preparing(source: TargetSource) -> list[str]:
    bug, lines = source.bug, source.building()
    if (
        bug.reload
        or bug.move
        or bug.call.mode != EAGER
        or bug.symptom is Symptom.ROUNDED_WRITE
        or shares_weights(bug)
        or (bug.call.loss_scale and bug.has_weights)
    ):
        lines += ["# The first call makes the variables.", folded(source.call())]
    if bug.move and bug.move.weights:
        lines.append(folded(_moving(source, bug.move)))
    if bug.move and bug.move.statistics:
        loop = f"for _ in range({TRAINING_CALLS}):  # these move its running statistics"
        lines += [loop, indented([folded(source.call(training=True))])]
    if shares_weights(bug):
        bits = str(source.format.significand_bits)
        sharing = source.use("share_weights", "layer", "weights", f"{source.ops}.cast", bits=bits)
        lines += [sharing, source.seeding()]
    return lines + (source.reloading(bug.reload[0]) if bug.reload else [])


def _moving(source: TargetSource, move: Move) -> str:
    variables = _trained_variables(source, source.call())
    trainable = sum(variable.trainable for variable in source.bug.reference.state().variables)
    if len(move.weights) < trainable or trainable <= _NAMED_WEIGHTS:
        with suppress(Unwritable):
            variables = f"[{', '.join(map(source.variable, move.weights))}]"
    return source.use(
        "move_weights",
        variables,
        seed=str(source.attempt.seed),
        cautious=str(move.cautious),
        cast=f"{source.ops}.cast",
        as_floats=source.use("as_floats").rstrip("()"),
    )


def _forward(source: TargetSource) -> list[str]:
    bug, call, name = source.bug, _call(source), source.bug.tensor or source.outputs()
    if name == "output":
        return _in_mode(source, [folded(f"return {call}")], "return")
    if not name.startswith(VARIABLE):  # a result's name is nearly Python already
        math = "tf.math" if source.adapter.generation == 2 else source.ops
        whole, _, index = name.rpartition("[")
        if whole in bug.output_paths:  # a composite tensor, such as a distribution, has no index
            source.writer.imported("tensorflow")
            name = f"tf.nest.flatten({whole}, expand_composites=True)[{index}"
        name = f"layer.{name}" if name.startswith(LOSSES) else name
        name = re.sub(r"^(.*)\.(real|imag)$", rf"{math}.\2(\1)", name)
        return _in_mode(source, [folded(f"output = {call}"), f"return {name}"], "return")
    path, lines = name[len(VARIABLE) :], []
    variable = source.variable(path)
    if bug.symptom is Symptom.ROUNDED_WRITE:
        is_trained = any(v.name == path and v.trainable for v in bug.reference.state().variables)
        bounds = ("1e-3", "2e-3") if is_trained else ("2", "3")
        lines.append(source.use("shift_weight", variable, *bounds, f"{source.ops}.cast"))
    value = f"return {source.ops}.convert_to_tensor({variable})"
    return [*lines, *_in_mode(source, [folded(call), value], "return")]


def _backward(source: TargetSource) -> list[str]:
    bug, parameters = source.bug, ", ".join(source.names.values())
    name = (bug.tensor or "")[len(GRADIENT) :]
    loss = source.loss() + (" * loss_scale" if takes_loss_scale(bug) else "")
    body = [folded(f"output = {_call(source)}"), f"return {loss}"]
    lines = ["", f"def loss({parameters}):", indented(body), ""]

    def gradients(sources: str) -> str:
        return source.use("gradients_of", "loss", f"[{parameters}]", sources, **_state(source))

    if name:
        of_one = gradients(f"[{source.names.get(name) or source.variable(name)}]")
        return [*lines, *_in_mode(source, [f"return {of_one}[0]"], "return")]
    lines.append(f"variables = {_trained_variables(source, f'loss({parameters})')}")
    if bug.stage is not Stage.OPTIMIZER:
        continuous = [source.names[x.name] for x in bug.call.batch.inputs if x.continuous]
        of_all = gradients(f"[{', '.join(['*variables', *continuous])}]")
        return [*lines, *_in_mode(source, [folded(f"return {of_all}")], "return")]
    is_scaled = str(POLICY[bug.mixed_policy].needs_loss_scaling)
    return [
        *lines,
        *_in_mode(source, [f"return {gradients('variables')}"], "gradient ="),
        source.use("apply_gradients", "gradient", "variables", scaled=is_scaled),
        "return gradient",
    ]


def _trained_variables(source: TargetSource, call: str) -> str:
    if lists_variables(source.bug.reference.obj):
        return "layer.trainable_variables"
    has_tape = source.adapter.framework_name == "tensorflow"
    return source.use("variables_used_by", f"lambda: {call}") if has_tape else "[]"


def _state(source: TargetSource) -> dict[str, str]:
    """The argument in which JAX takes the variables that a function reads and writes."""
    is_needed = source.adapter.framework_name == "jax" and source.bug.reference.is_layer
    return {"state": "layer.variables"} if is_needed else {}


def _call(source: TargetSource) -> str:
    """torch compiles the call alone, and its gradient with it. The others need `_in_mode`."""
    if source.adapter.framework_name != "torch" or source.bug.call.mode == EAGER:
        return source.call()
    source.writer.imported("torch")
    return f"torch.compile(lambda: {source.call()})()"


def _in_mode(source: TargetSource, lines: list[str], taker: str) -> list[str]:
    """Run lines that end in a `return` in the bug's mode, and put `taker` before their result."""
    mode, inputs = source.bug.call.mode, ", ".join(source.names.values())
    if mode == EAGER or source.adapter.framework_name == "torch":
        return [*lines[:-1], lines[-1].replace("return", taker, 1)]
    step = [f"def step({inputs}):", indented(lines), ""]
    if source.adapter.framework_name == "jax":
        compiled = source.use("call_compiled", "step", f"[{inputs}]", **_state(source))
        return ["", *step, f"{taker} {compiled}"]
    source.writer.imported("tensorflow")
    decorator = "@tf.function(jit_compile=True)" if mode == XLA else "@tf.function"
    return ["", decorator, *step, f"{taker} step({inputs})"]


def _weight_dtypes(source: TargetSource) -> list[str]:
    call = source.call()
    lines = [*_preparing(source), folded(call)]
    if lists_variables(source.bug.reference.obj) or source.adapter.generation == 2:
        return [*lines, f"return [v.dtype for v in {_trained_variables(source, call)}]"]
    live = source.use("live_variables")
    made = f"return [v.dtype for v in {live}.values() if id(v) not in before]"
    return [f"before = {live}", *lines, made]


def _optimizer_steps(source: TargetSource) -> list[str]:
    bug, given = source.bug, source.bug.call.batch.kwargs
    sparse, build = str(given.get("sparse", False)), bug.target.build
    optimizer = source.writer.application(build, *([] if accepts(build, 0) else ["model"]))
    batches = source.use("exact_batches", sparse, overflows=str(given.get("overflows", ())))
    options = {name: str(on) for name, on in source.adapter.compile_options(bug.call.mode).items()}
    steps = source.use("optimizer_steps", "model", optimizer, batches, **options)
    return [
        *source.starting(),
        f"model = {source.use('exact_model', source.keras, sparse=sparse)}",
        folded(f"output = {steps}"),
        f"return len({CHANGED})" if bug.tensor == CHANGED else f"return {PATH}",
    ]


def _training(source: TargetSource) -> list[str]:
    """Lines that fit a model to `train_data`, and return its gradient norms or its metric."""
    bug, writer, task = source.bug, source.writer, source.bug.target.task
    assert task is not None
    options = {} if task.loss is None else {"loss": writer.expression(task.loss)}
    if source.adapter.generation == 3 and bug.call.mode == EAGER:
        options["run_eagerly"] = "True"
    elif source.adapter.generation == 3 or bug.call.mode == XLA:
        options["jit_compile"] = str(source.adapter.compile_options(bug.call.mode)["jit_compile"])
    adam = f"{source.keras}.optimizers.Adam({task.learning_rate})"
    fit = {"batch_size": str(task.batch_size), "shuffle": "False", "verbose": "0"}

    lines = source.building("layer" if task.model else "model")
    lines += [f"model = {writer.application(task.model, 'layer')}"] if task.model else []
    lines.append(folded(call_source("model.compile", [adam], options)))
    if bug.symptom is not Symptom.UNSCALED_LOSS:
        metric = f"float({writer.application(task.metric, 'model', '*held_out')})"
        fitting = folded(call_source("model.fit", ["*train_data"], fit))
        return [*lines, f"untrained = {metric}", fitting, f"return untrained, {metric}"]
    rescaled = source.use("with_loss_scale", adam, "loss_scale")
    steps = f"1 if loss_scale else {min(task.steps, _SETTLING_STEPS)}"
    return [
        *lines,
        f"if loss_scale and {source.use('scales_its_loss', 'model')}:",
        indented([folded(call_source("model.compile", [rescaled], options))]),
        folded(f"return {source.use('gradient_norms', 'model', steps, 'train_data', **fit)}"),
    ]
