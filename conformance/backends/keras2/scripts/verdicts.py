"""The body of a script for a bug in one call: what `run` returns, and how that is judged."""

from __future__ import annotations

import re

import tensorflow as tf

from conformance.backends.keras2.scripts.calling import (
    GRADIENT,
    VARIABLE,
    Caller,
    Style,
    folded,
    indented,
)
from conformance.backends.keras2.scripts.reloading import round_trip
from conformance.backends.keras2.scripts.stand_ins import stand_ins
from conformance.backends.scripting import Symptom
from conformance.numerics.formats import format_of
from conformance.vocabulary import FLOAT32, MIXED_FLOAT16

_BRIEF = "np.set_printoptions(precision=4, threshold=8, edgeitems=2)"
_EAGER = "tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies"
_WRONG_SHARE = "error = np.mean({differs})  # the share of entries that differ"


def call_body(caller: Caller, style: Style) -> str:
    bug = caller.bug
    blocks = [*stand_ins(bug, caller.writer, style.widen), *caller.inputs()]
    more = []
    if bug.call.loss_scale:
        blocks.append(caller.loss_function())
    if _searches_for_a_scale(caller):
        more.append("loss_scale=1.0")
    if caller.rounds and caller.has_weights:
        blocks.append("weights = []  # those of the first run")
    blocks.append(caller.function("run", _run(caller, style), *more))
    return assemble(caller, style, blocks, _VERDICTS[bug.symptom](caller))


def assemble(caller: Caller, style: Style, blocks: list[str], verdict: list[str]) -> str:
    # Only a traced function checks its input signature.
    is_eager = "signature" not in str(caller.bug.error).lower()
    settings = [_BRIEF, *([_EAGER] if is_eager else []), *caller.phase(style), ""]
    return "\n\n\n".join([*filter(None, blocks), "\n".join([*settings, *verdict])]) + "\n"


def _searches_for_a_scale(caller: Caller) -> bool:
    bug = caller.bug
    return bool(bug.call.loss_scale and bug.call.loss_scale > 1 and bug.policy == MIXED_FLOAT16)


def _finds_weights_on_a_tape(caller: Caller) -> bool:
    return caller.bug.symptom is Symptom.NARROW_WEIGHTS and not isinstance(caller.obj, tf.Module)


def _run(caller: Caller, style: Style) -> list[str]:
    bug, call = caller.bug, caller.call(style)
    lines = caller.building(style)
    tensor = bug.tensor or ""
    copies_weights = caller.rounds and caller.has_weights
    if copies_weights or bug.reload or bug.symptom is Symptom.ROUNDED_WRITE:
        lines += ["# The first call makes the variables.", folded(call)]
    if copies_weights:
        lines += [
            "variables = [v for v in layer.variables if v.dtype.is_floating]",
            "weights[:] = weights or [rounded(v.numpy()) for v in variables]",
            "for variable, values in zip(variables, weights):",
            "    variable.assign(tf.cast(values, variable.dtype))",
            *caller.seeding(style),
        ]
    if bug.reload:
        lines += round_trip(caller, style)
    if bug.symptom is Symptom.ROUNDED_WRITE:
        return [*lines, *_after_a_write(caller, call)]
    if _finds_weights_on_a_tape(caller):
        lines += ["with tf.GradientTape() as tape:", indented([folded(call)])]
        return [*lines, "return [v.dtype.name for v in tape.watched_variables()]"]
    if bug.symptom is Symptom.NARROW_WEIGHTS:
        return [*lines, folded(call), "return [v.dtype.name for v in layer.trainable_variables]"]
    if bug.call.loss_scale:
        return [*lines, *_differentiating(caller, call)]
    if tensor.startswith(VARIABLE):
        return [*lines, folded(call), f"return {caller.variable(tensor[len(VARIABLE) :])}.numpy()"]
    if tensor in ("", "output"):
        return [*lines, folded(f"return {call}")]
    lines.append(folded(f"output = {call}"))
    return [*lines, f"return {'layer.' if tensor.startswith('losses') else ''}{_indexed(tensor)}"]


def _indexed(tensor: str) -> str:
    """A result's name is nearly Python already."""
    return re.sub(r"^(.*)\.(real|imag)$", r"tf.math.\2(\1)", tensor)


def _differentiating(caller: Caller, call: str) -> list[str]:
    bug = caller.bug
    name = (bug.tensor or "")[len(GRADIENT) :]
    continuous = [caller.names[x.name] for x in bug.call.batch.inputs if x.continuous]
    watched = continuous if not name else [caller.names[name]] if name in caller.names else []
    scaled = _searches_for_a_scale(caller)
    loss = f"loss_of(output{', layer.losses' if caller.is_layer else ''})"
    recorded = [f"tape.watch({x})" for x in watched] + [folded(f"output = {call}")]
    recorded.append(f"loss = {loss}{' * loss_scale' if scaled else ''}")
    lines = ["with tf.GradientTape() as tape:", indented(recorded)]
    if not name:
        sources = f"[{', '.join(['*tape.watched_variables()', *watched])}]"
        if bug.stage != "in the optimizer step":
            return [*lines, folded(f"return tape.gradient(loss, {sources})")]
        return [
            *lines,
            "variables = tape.watched_variables()",
            "gradient = tape.gradient(loss, variables)",
            "tf.keras.optimizers.SGD().apply_gradients(zip(gradient, variables))",
            "return gradient",
        ]
    source = watched[0] if watched else caller.variable(name)
    return [
        *lines,
        f'gradient = tape.gradient(loss, {source}, unconnected_gradients="zero")',
        f"return tf.convert_to_tensor(gradient){' / loss_scale' if scaled else ''}",
    ]


def _after_a_write(caller: Caller, call: str) -> list[str]:
    name = str(caller.bug.tensor)[len(VARIABLE) :]
    state = caller.bug.reference.state().variables
    shift = "1e-3, 2e-3" if any(v.name == name and v.trainable for v in state) else "2, 3"
    return [
        f"variable = {caller.variable(name)}",
        f"shift = np.random.RandomState(0).uniform({shift}, tuple(variable.shape))",
        "variable.assign_add(tf.cast(shift, variable.dtype))  # values that need float32",
        folded(call),
        "return variable.numpy()",
    ]


def label(caller: Caller) -> str:
    bug = caller.bug
    if bug.dtype is not None:
        return f"dtype={bug.dtype} under {bug.policy}"
    return bug.policy + (f", loaded under {bug.reload[1]}" if bug.reload else "")


def _both(caller: Caller, form: str = "{}", printed: str = "{}") -> list[str]:
    """Get `expected` and `actual`, and print them."""
    mixed = form.format(caller.invocation("run", True))
    getting = [f"actual = {mixed}"]
    if _searches_for_a_scale(caller):
        scale = f"{caller.bug.call.loss_scale:.0f}"
        getting = [
            f"for loss_scale in np.geomspace({scale}, 1, {_halvings(int(scale)) + 1}).round():",
            f"    gradient = {caller.invocation('run', True, 'loss_scale=loss_scale')}",
            f"    actual = {form.format('gradient')}",
            "    if np.isfinite(actual).all():  # where dynamic loss scaling would settle",
            "        break",
        ]
    return [
        f"expected = {form.format(caller.invocation('run', False))}",
        f'print("{FLOAT32}:", {printed.format("expected")})',
        *getting,
        f'print("{label(caller)}:", {printed.format("actual")})',
    ]


def _halvings(scale: int) -> int:
    return scale.bit_length() - 1


_AS_FLOATS = "tf.cast({}, tf.float32).numpy()"


def crash_verdict(caller: Caller, function: str = "run") -> list[str]:
    error = caller.bug.error
    caught = "SystemExit" if isinstance(error, SystemExit) else "Exception"
    lacks_kernel = ["except tf.errors.NotFoundError:", "    raise  # this device lacks a kernel"]
    scale = [f"loss_scale={caller.bug.call.loss_scale}"] if _searches_for_a_scale(caller) else []
    return [
        f'print("{FLOAT32}:", {caller.invocation(function, False)})',
        "try:",
        f"    result = {caller.invocation(function, True, *scale)}",
        *([] if isinstance(error, tf.errors.NotFoundError) else lacks_kernel),
        f"except {caught}:",
        f'    print("{label(caller)}:", traceback.format_exc())',
        "    sys.exit(1)",
        f'print("{label(caller)}:", result)',
    ]


def _other_shapes(caller: Caller) -> list[str]:
    form = "[getattr(y, 'shape', y) for y in tf.nest.flatten({})]".replace("'", '"')
    return [*_both(caller, form), "sys.exit(int(actual != expected))"]


def _non_finite(caller: Caller) -> list[str]:
    lines = _both(caller, _AS_FLOATS)
    lines.insert(2, 'assert np.isfinite(expected).any(), "float32 is broken too"')
    broken = "np.any(np.isfinite(expected) & ~np.isfinite(actual))"
    if (caller.bug.tensor or "").startswith(GRADIENT):
        broken += " or (expected.any() and not actual.any())"
    return [*lines, folded(f"sys.exit(int({broken}))")]


def _wrong(caller: Caller) -> list[str]:
    bug = caller.bug
    lines = _both(caller, "np.asarray({})" if bug.kind == "discrete" else _AS_FLOATS)
    if bug.kind != "discrete":
        lines.insert(2, 'assert np.isfinite(expected).any(), "float32 is broken too"')
    if bug.magnitudes is not None:
        low, high = bug.magnitudes
        bounds = [f"(abs(expected) >= {low:.3g})"] if low else []
        bounds += [f"(abs(expected) < {high:.3g})"] if high < float("inf") else []
        lines += [
            f"kept = {' & '.join(bounds or ['np.isfinite(expected)'])}  # mask values count apart",
            "expected, actual = expected[kept], actual[kept]",
        ]
    if bug.kind == "continuous":
        lines.append(
            "error = np.linalg.norm(np.float64(actual - expected)) / "
            "np.linalg.norm(np.float64(expected))"
        )
    else:
        masked = f"~(actual * np.sign(expected) >= {(bug.magnitudes or (0,))[0]:.3g})"
        lines.append(
            _WRONG_SHARE.format(differs=masked if bug.kind == "masked" else "actual != expected")
        )
    return [
        *lines,
        f'print(f"error: {{error:.2%}}; a sound layer stays below {100 * bug.limit:.3g}%")',
        f"sys.exit(int(not error <= {bug.limit:.3g}))",
    ]


def _missing_kernel(caller: Caller) -> list[str]:
    return [
        *_both(caller),
        'print("ops with no accelerator kernel:", seen)',
        "sys.exit(int(bool(seen)))",
    ]


def _narrow_weights(caller: Caller) -> list[str]:
    return [*_both(caller), f'sys.exit(int("{format_of(caller.mixed).name}" in actual))']


def _rounded_write(caller: Caller) -> list[str]:
    dtype = format_of(caller.mixed).name
    return [
        *_both(caller),
        f"kept = tf.cast(tf.cast(actual, tf.{dtype}), tf.float32).numpy()",
        f'print("rounded to {dtype}:", np.array_equal(kept, actual))',
        "sys.exit(int(np.array_equal(kept, actual)))",
    ]


_VERDICTS = {
    Symptom.CRASH: crash_verdict,
    Symptom.OTHER_SHAPES: _other_shapes,
    Symptom.NON_FINITE: _non_finite,
    Symptom.WRONG: _wrong,
    Symptom.MISSING_KERNEL: _missing_kernel,
    Symptom.NARROW_WEIGHTS: _narrow_weights,
    Symptom.ROUNDED_WRITE: _rounded_write,
}
