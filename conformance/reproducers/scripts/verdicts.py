"""The end of a script: it gets the two results, prints them and judges."""

from __future__ import annotations

from conformance.backends.protocol import GRADIENT
from conformance.core.policies import FLOAT32
from conformance.reproducers.scripting import Symptom
from conformance.reproducers.scripts.calling import Caller, Style
from conformance.reproducers.scripts.layout import folded

_BRIEF = "np.set_printoptions(precision=4, threshold=8, edgeitems=2)"
_FLOAT32_WORKS = 'assert np.isfinite(expected).any(), "float32 is broken too"'
_WRONG_SHARE = "error = np.mean({differs})  # the share of entries that differ"


def assemble(caller: Caller, style: Style, blocks: list[str], verdict: list[str]) -> str:
    dialect = caller.dialect
    settings = [_BRIEF, *dialect.settings(caller.bug, caller.writer)]
    settings += [dialect.phase_setting] if caller.needs_phase(style) else []
    ending = "\n".join([*filter(None, settings), "", *verdict])
    return "\n\n\n".join([*filter(None, blocks), ending]) + "\n"


def _label(caller: Caller) -> str:
    bug = caller.bug
    if bug.dtype is not None:
        return f"dtype={bug.dtype} under {bug.policy}"
    return bug.policy + (f", loaded under {bug.reload[1]}" if bug.reload else "")


def _both(caller: Caller, form: str = "{}", printed: str = "{}") -> list[str]:
    """Get `expected` and `actual`, and print them."""
    mixed = form.format(caller.invocation("run", True))
    getting = [f"actual = {mixed}"]
    if caller.searches_for_a_scale:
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
        f'print("{_label(caller)}:", {printed.format("actual")})',
    ]


def _halvings(scale: int) -> int:
    return scale.bit_length() - 1


def crash_verdict(caller: Caller, function: str = "run") -> list[str]:
    error = caller.bug.error
    caught = "SystemExit" if isinstance(error, SystemExit) else "Exception"
    no_kernel, lacks_kernel = caller.dialect.no_kernel, []
    if no_kernel is not None and not isinstance(error, no_kernel[1]):
        lacks_kernel = [f"except {no_kernel[0]}:", "    raise  # this device lacks a kernel"]
    scale = [f"loss_scale={caller.bug.call.loss_scale}"] if caller.searches_for_a_scale else []
    return [
        f'print("{FLOAT32}:", {caller.invocation(function, False)})',
        "try:",
        f"    result = {caller.invocation(function, True, *scale)}",
        *lacks_kernel,
        f"except {caught}:",
        f'    print("{_label(caller)}:", traceback.format_exc())',
        "    sys.exit(1)",
        f'print("{_label(caller)}:", result)',
    ]


def _other_shapes(caller: Caller) -> list[str]:
    form = f'[getattr(y, "shape", y) for y in {caller.dialect.tree_name}.flatten({{}})]'
    return [*_both(caller, form), "sys.exit(int(actual != expected))"]


def _non_finite(caller: Caller) -> list[str]:
    lines = _both(caller, caller.dialect.as_floats)
    lines.insert(2, _FLOAT32_WORKS)
    broken = "np.any(np.isfinite(expected) & ~np.isfinite(actual))"
    if (caller.bug.tensor or "").startswith(GRADIENT):
        broken += " or (expected.any() and not actual.any())"
    return [*lines, folded(f"sys.exit(int({broken}))")]


def _wrong(caller: Caller) -> list[str]:
    bug, dialect = caller.bug, caller.dialect
    lines = _both(caller, dialect.as_array if bug.kind == "discrete" else dialect.as_floats)
    if bug.kind != "discrete":
        lines.insert(2, _FLOAT32_WORKS)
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
    return [*_both(caller), f'sys.exit(int("{caller.narrow_dtype}" in actual))']


def _rounded_write(caller: Caller) -> list[str]:
    dtype, dialect = caller.narrow_dtype, caller.dialect
    narrowed = caller.cast("actual", dialect.dtype_literal.format(dtype))
    return [
        *_both(caller, dialect.as_floats),
        f"kept = {dialect.as_floats.format(narrowed)}",
        f'print("rounded to {dtype}:", np.array_equal(kept, actual))',
        "sys.exit(int(np.array_equal(kept, actual)))",
    ]


VERDICTS = {
    Symptom.CRASH: crash_verdict,
    Symptom.OTHER_SHAPES: _other_shapes,
    Symptom.NON_FINITE: _non_finite,
    Symptom.WRONG: _wrong,
    Symptom.MISSING_KERNEL: _missing_kernel,
    Symptom.NARROW_WEIGHTS: _narrow_weights,
    Symptom.ROUNDED_WRITE: _rounded_write,
}
