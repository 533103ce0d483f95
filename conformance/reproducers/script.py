"""Put a script together: its heading, its definitions, `run`, and the lines that judge."""

from __future__ import annotations

import json

from conformance.backends import keras_adapter
from conformance.backends.protocol import GRADIENT
from conformance.core.policies import FLOAT32, compute_dtype
from conformance.core.settings import EAGER, XLA
from conformance.reproducers.calls import Attempt, TargetSource
from conformance.reproducers.running import run_body, shares_weights, takes_loss_scale
from conformance.reproducers.source import CodeOrigins, Unwritable
from conformance.reproducers.source.syntax import call_source, folded, indented
from conformance.reproducers.symptoms import Bug, Symptom

_HEADING = '''\
"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

{notes}

{imports}import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))'''
_BRIEF = "np.set_printoptions(precision=4, threshold=8, edgeitems=2)"


def write_script(bug: Bug, origins: CodeOrigins, notes: str, attempt: Attempt) -> str:
    """`notes` are the comments that say what breaks."""
    source = TargetSource(bug, origins, attempt)
    data, parameters = _data(source), list(_arguments(source, mixed=True))
    if bug.symptom is Symptom.UNSCALED_LOSS:
        parameters.append("loss_scale=None")
    elif takes_loss_scale(bug):
        parameters.append("loss_scale=1.0")
    run = f"def run({', '.join(parameters)}):\n{indented(run_body(source))}"
    ending = [_BRIEF, *_settings(source), "", *_verdict(source)]

    environment, writer = keras_environment(), source.writer
    heading = _HEADING.format(notes=notes, imports="import os\n" if environment else "")
    for name, value in environment.items():
        heading += f'\nos.environ["{name}"] = "{value}"'
    for path in sorted(writer.search_paths):
        heading += f"\nsys.path.insert(0, {json.dumps(path)})  # run it from the project's root"
    preamble = writer.preamble(omitted=("import sys", "import traceback")).strip()
    blocks = [f"{heading}\n\n{preamble}", *source.copied.values()]
    blocks += ["\n".join(data), run.replace("\n\n\n", "\n\n"), "\n".join(ending)]
    return "\n\n\n".join(filter(None, blocks)) + "\n"


def keras_environment() -> dict[str, str]:
    """The variables that choose the Keras in use, which a script sets before its imports."""
    adapter = keras_adapter()
    if adapter.generation == 3:
        return {"KERAS_BACKEND": adapter.framework_name}
    is_tf_keras = adapter.keras.layers.Layer.__module__.startswith("tf_keras")
    return {"TF_USE_LEGACY_KERAS": "1"} if is_tf_keras else {}


def _data(source: TargetSource) -> list[str]:
    """Lines that define the globals that `run` reads."""
    bug, task = source.bug, source.bug.target.task
    if task is None or not bug.task_draws:
        weights = ["weights = []  # those of the first run"] if shares_weights(bug) else []
        return [] if bug.call.functional else [*source.inputs(), *weights]
    names = ["train_data"] if bug.symptom is Symptom.UNSCALED_LOSS else ["train_data", "held_out"]
    return [
        f"{name} = {source.writer.application(task.data, f'np.random.RandomState({seed})', f'{n}')}"
        for name, (seed, n) in zip(names, bug.task_draws)
    ]


def _settings(source: TargetSource) -> list[str]:
    """Lines that set the framework up as the check had it, as far as this bug needs that."""
    bug, functions, lines = source.bug, source.runtime.functions, []
    for needed, statement in bug.switches:
        source.writer.require(needed)
        lines.append(statement)
    is_tensorflow = source.adapter.framework_name == "tensorflow"
    if bug.call.mode == EAGER and not bug.needs_tracing and "run_op_by_op" in functions:
        lines.append(source.use("run_op_by_op"))
    compiler = bug.reference.framework.compiler_name
    if compiler is not None and bug.call.mode != EAGER:
        lines.append(source.use("compile_with", f'"{compiler}"'))

    def hooking(function: str, ops: list[str]) -> str:
        function += "_in_graphs" if is_tensorflow and bug.call.mode != EAGER else ""
        return source.use(function, json.dumps(ops), f'"{source.format.name}"')

    if source.attempt.widens_sums and bug.summing_ops:
        lines.append(hooking("widen_sums", bug.summing_ops))
    if bug.narrowed_ops:
        lines.append(source.use("narrow_sums", json.dumps(bug.narrowed_ops)))
    if bug.symptom is Symptom.WRONG and bug.drawing_ops:
        is_stateless = all(op.startswith("Stateless") for op in bug.drawing_ops)
        if is_tensorflow and bug.call.mode == XLA and not is_stateless:
            raise Unwritable("XLA ignores seeds, so its two runs could not draw the same noise")
        lines.append(hooking("share_noise", bug.drawing_ops))
    if bug.symptom is Symptom.MISSING_KERNEL:
        lines.append(f"seen = {hooking('watch_ops', [str(bug.op)])}")
    return list(map(folded, lines))


def _arguments(source: TargetSource, mixed: bool) -> dict[str, str]:
    """Those of `run`, for the run that fails or for the one in float32."""
    bug = source.bug
    given = {
        "policy": bug.policy,
        "layer_policy": bug.dtype,
        "loading_policy": bug.reload and bug.reload[1],
        "dtype": compute_dtype(bug.mixed_policy) if source.takes_dtype else None,
    }
    return {key: f'"{value if mixed else FLOAT32}"' for key, value in given.items() if value}


def _run(source: TargetSource, mixed: bool, **more: str) -> str:
    arguments = _arguments(source, mixed)
    return call_source("run", [arguments.pop("policy")], {**arguments, **more})


def _label(bug: Bug) -> str:
    if bug.dtype is not None:
        return f"dtype={bug.dtype} under {bug.policy}"
    return bug.policy + (f", loaded under {bug.reload[1]}" if bug.reload else "")


def _verdict(source: TargetSource) -> list[str]:
    """Lines that make both runs, print their results and exit."""
    bug, use = source.bug, source.use
    limit = f"{bug.limit:.3g}"
    if bug.symptom is Symptom.CRASH:
        lines, is_there = [f'print("{FLOAT32}:", {_run(source, False)})'], _raises(source)
        lines = [] if source.attempt.mixed_first else lines
    elif bug.symptom is Symptom.OTHER_SHAPES:
        lines, is_there = _results(source, "shapes_of"), "actual != expected"
    elif bug.symptom is Symptom.NON_FINITE:
        rule = "is_lost" if (bug.tensor or "").startswith(GRADIENT) else "is_not_finite"
        lines, is_there = _results(source, "as_floats"), use(rule, "expected", "actual")
    elif bug.symptom is Symptom.WRONG:
        lines, error = _error(source)
        is_there = use("exceeds", error, limit=limit)
    elif bug.symptom is Symptom.MISSING_KERNEL:
        lines = [*_results(source), 'print("ops with no accelerator kernel:", seen)']
        is_there = "bool(seen)"
    elif bug.symptom is Symptom.NARROW_WEIGHTS:
        lines, is_there = _results(source), f'"{source.format.name}" in actual'
    elif bug.symptom is Symptom.ROUNDED_WRITE:
        lines = _results(source, "as_floats")
        is_there = use("was_rounded", "actual", bits=str(source.format.significand_bits))
    elif bug.symptom is Symptom.UNSCALED_LOSS:
        lines, at_huge_scale = _results(source), _run(source, True, loss_scale="2.0**120")
        is_there = use("is_misscaled", "expected", "actual", at_huge_scale)
    elif bug.symptom is Symptom.NOT_LEARNING:
        lines, is_there = _results(source), use("falls_short", "expected", "actual", limit=limit)
    else:
        raise NotImplementedError(bug.symptom)
    return list(map(folded, [*lines, f"bug = {is_there}", "sys.exit(int(bug))"]))


def _results(source: TargetSource, conversion: str | None = None) -> list[str]:
    """Lines that get `expected` and `actual` through a function of the run-time, and print them."""
    bug = source.bug

    def result(mixed: bool, **more: str) -> str:
        run = _run(source, mixed, **more)
        return source.use(conversion, run) if conversion else run

    actual = result(True)
    if takes_loss_scale(bug) and conversion == "as_floats":
        at_scale = f"lambda scale: {result(True, loss_scale='scale')}"
        actual = source.use("unscaled", at_scale, f"{bug.call.loss_scale:.1f}")
    meaning = {
        Symptom.UNSCALED_LOSS: " gradient norms",
        Symptom.NOT_LEARNING: " the metric before and after training",
    }.get(bug.symptom, "")
    in_float32 = [f"expected = {result(False)}", f'print("{FLOAT32}:{meaning}", expected)']
    mixed = [f"actual = {actual}", f'print("{_label(bug)}:{meaning}", actual)']
    return [*mixed, *in_float32] if source.attempt.mixed_first else [*in_float32, *mixed]


def _raises(source: TargetSource) -> str:
    bug, no_kernel = source.bug, source.bug.reference.framework.no_kernel_error
    scale = {"loss_scale": str(bug.call.loss_scale)} if takes_loss_scale(bug) else {}
    excused = {}
    if no_kernel is not None and not isinstance(bug.error, no_kernel):
        excused["no_kernel"] = source.writer.expression(no_kernel)
    run = f"lambda: {_run(source, True, **scale)}"
    return source.use("raises", f'"{_label(bug)}"', run, **excused)


def _error(source: TargetSource) -> tuple[list[str], str]:
    """Lines that get the results, and the measure of their difference."""
    bug, both = source.bug, ("expected", "actual")
    if bug.kind == "discrete":
        return _results(source, "as_array"), source.use("share_that_differs", *both)
    lines, low = _results(source, "as_floats"), "0"
    if bug.magnitudes is not None:
        low, high = (f"{bound:.3g}".replace("inf", "np.inf") for bound in bug.magnitudes)
        lines.append(f"expected, actual = {source.use('between', *both, low, high)}")
    if bug.kind == "masked":
        return lines, source.use("share_unmasked", *both, low)
    return lines, source.use("relative_error", *both)
