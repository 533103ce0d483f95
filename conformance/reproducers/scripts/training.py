"""The body of a script for a bug that only `fit()` shows."""

from __future__ import annotations

from conformance.core.targets import Task
from conformance.reproducers.scripting import Symptom
from conformance.reproducers.scripts.calling import Caller, Style
from conformance.reproducers.scripts.layout import folded, indented
from conformance.reproducers.scripts.verdicts import assemble, crash_verdict

_SETTLING_STEPS = 17  # dynamic scaling halves from 2**15


def training_body(caller: Caller, style: Style) -> str:
    bug, writer, task = caller.bug, caller.writer, caller.bug.target.task
    assert task is not None
    watches = bug.symptom is Symptom.UNSCALED_LOSS
    data = [
        f"{name} = {writer.application(task.data, f'np.random.RandomState({seed})', str(count))}"
        for name, (seed, count) in zip(("train_data", "held_out"), bug.task_draws)
    ]
    lines = caller.building(style, "layer" if task.model else "model")
    lines += [f"model = {writer.application(task.model, 'layer')}"] if task.model else []
    lines += (_watching if watches else _fitting)(caller, task)
    blocks = [
        *caller.stand_ins(style),
        "\n".join(data[:1] if watches else data),
        caller.function("train", lines, *(["loss_scale=None"] if watches else [])),
    ]
    if bug.symptom is Symptom.CRASH:
        return assemble(caller, style, blocks, crash_verdict(caller, "train"))
    return assemble(caller, style, blocks, _is_scaled(caller) if watches else _learns(caller))


def _adam(caller: Caller, task: Task) -> str:
    return f"{caller.keras}.optimizers.Adam({task.learning_rate})"


def _compiling(caller: Caller, task: Task, optimizer: str = "") -> str:
    loss = "" if task.loss is None else f", loss={caller.writer.expression(task.loss)}"
    options = caller.dialect.compile_options(caller.bug.call.mode)
    return folded(f"model.compile({optimizer or _adam(caller, task)}{loss}{options})")


def _fit(task: Task, more: str = "") -> str:
    return f"model.fit(*train_data, batch_size={task.batch_size}{more}, shuffle=False, verbose=0)"


def _fitting(caller: Caller, task: Task) -> list[str]:
    metric = f"float({caller.writer.application(task.metric, 'model', '*held_out')})"
    return [
        _compiling(caller, task),
        f"untrained = {metric}",
        folded(_fit(task)),
        f"return untrained, {metric}",
    ]


def _watching(caller: Caller, task: Task) -> list[str]:
    attribute, rescaled = caller.dialect.loss_scale_optimizer(_adam(caller, task))
    recompiling = [folded(f"optimizer = {rescaled}"), _compiling(caller, task, "optimizer")]
    steps = f"1 if loss_scale else {min(task.steps, _SETTLING_STEPS)}"
    return [
        _compiling(caller, task),
        f'if loss_scale and hasattr(model.optimizer, "{attribute}"):',
        indented(recompiling),
        *caller.dialect.gradient_norms(caller, _fit(task, ", steps_per_epoch={}"), steps),
    ]


def _is_scaled(caller: Caller) -> list[str]:
    return [
        f"expected = {caller.invocation('train', False)}",
        'print("float32: gradient norms", expected)',
        'assert 0 < expected[0] < np.inf, "float32 is broken too"',
        f"actual = {caller.invocation('train', True)}",
        f'print("{caller.mixed}: gradient norms", actual)',
        "# A loss that is multiplied by 2**120 must overflow in the backward pass.",
        f"bug = np.isfinite({caller.invocation('train', True, 'loss_scale=2.0**120')}[0])",
        'print("the loss is scaled:", not bug)',
        "ratio = next(iter(actual[np.isfinite(actual)] / expected[0]), 1)",
        'print("the scale is taken out once:", 1 / 16 < ratio < 16)',
        "sys.exit(int(bug or not 1 / 16 < ratio < 16))",
    ]


def _learns(caller: Caller) -> list[str]:
    limit = caller.bug.limit
    return [
        f"untrained, expected = {caller.invocation('train', False)}",
        'print("float32: the metric goes from", untrained, "to", expected)',
        'assert np.isfinite(expected) and expected != untrained, "float32 does not learn either"',
        f"actual = {caller.invocation('train', True)}[1]",
        f'print("{caller.mixed}: it reaches", actual)',
        "shortfall = (expected - actual) / (expected - untrained)",
        f"sys.exit(int(not shortfall <= {limit:.2g}))",
    ]
