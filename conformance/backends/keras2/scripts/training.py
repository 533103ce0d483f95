"""The body of a script for a bug that only `fit()` shows."""

from __future__ import annotations

from conformance.backends.keras2.scripts.calling import Caller, Style, folded, indented
from conformance.backends.keras2.scripts.stand_ins import stand_ins
from conformance.backends.keras2.scripts.verdicts import assemble, crash_verdict
from conformance.backends.scripting import Symptom
from conformance.targets import Task

_HELD_OUT = 256
_SETTLING_STEPS = 17  # dynamic scaling halves from 2**15

_WATCHING = """\
norms, apply_gradients = [], model.optimizer.apply_gradients

def watch(pairs, *args, **kwargs):
    pairs = list(pairs)
    gradients = [tf.cast(g, tf.float32) for g, _ in pairs if g is not None]
    norms.append(float(tf.linalg.global_norm(gradients)))
    return apply_gradients(pairs, *args, **kwargs)

model.optimizer.apply_gradients = watch"""


def training_body(caller: Caller, style: Style) -> str:
    bug, writer, task = caller.bug, caller.writer, caller.bug.target.task
    assert task is not None
    assert bug.task_seeds is not None
    watches = bug.symptom is Symptom.UNSCALED_LOSS
    counts = (task.steps * task.batch_size, _HELD_OUT)
    data = [
        f"{name} = {writer.application(task.data, f'np.random.RandomState({seed})', str(count))}"
        for name, seed, count in zip(("train_data", "held_out"), bug.task_seeds, counts)
    ]
    lines = caller.building(style, "layer" if task.model else "model")
    lines += [f"model = {writer.application(task.model, 'layer')}"] if task.model else []
    lines += (_watching if watches else _fitting)(caller, task)
    blocks = [
        *stand_ins(bug, writer, style.widen),
        "\n".join(data[:1] if watches else data),
        caller.function("train", lines, *(["loss_scale=None"] if watches else [])),
    ]
    if bug.symptom is Symptom.CRASH:
        return assemble(caller, style, blocks, crash_verdict(caller, "train"))
    return assemble(caller, style, blocks, _is_scaled(caller) if watches else _learns(caller))


def _compiling(caller: Caller, task: Task, optimizer: str = "") -> str:
    optimizer = optimizer or f"tf.keras.optimizers.Adam({task.learning_rate})"
    loss = "" if task.loss is None else f", loss={caller.writer.expression(task.loss)}"
    return folded(f"model.compile({optimizer}{loss})")


def _fit(task: Task, more: str = "") -> str:
    options = f"batch_size={task.batch_size}{more}, shuffle=False, verbose=0"
    return folded(f"model.fit(*train_data, {options})")


def _fitting(caller: Caller, task: Task) -> list[str]:
    metric = f"float({caller.writer.application(task.metric, 'model', '*held_out')})"
    return [
        _compiling(caller, task),
        f"untrained = {metric}",
        _fit(task),
        f"return untrained, {metric}",
    ]


def _watching(caller: Caller, task: Task) -> list[str]:
    adam = f"tf.keras.optimizers.Adam({task.learning_rate})"
    rescaled = f"optimizer = tf.keras.mixed_precision.LossScaleOptimizer({adam}, True, loss_scale)"
    recompiling = [folded(rescaled), _compiling(caller, task, "optimizer")]
    return [
        _compiling(caller, task),
        'if loss_scale and hasattr(model.optimizer, "loss_scale"):',
        indented(recompiling),
        _WATCHING,
        _fit(task, f", steps_per_epoch=1 if loss_scale else {min(task.steps, _SETTLING_STEPS)}"),
        "return np.array(norms)",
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
