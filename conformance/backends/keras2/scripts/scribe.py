"""Write a reproducer, run it to see that it shows the bug, and keep the plainest one that does."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import hooks
from conformance.backends.keras2.scripts import stand_ins
from conformance.backends.keras2.scripts.calling import Caller, Style, dtype_argument
from conformance.backends.keras2.scripts.rehearsal import Rehearsal, rehearse
from conformance.backends.keras2.scripts.training import training_body
from conformance.backends.keras2.scripts.verdicts import call_body
from conformance.backends.scripting import Bug, Symptom, Unwritable, Writer

_SEEDS = 3  # the script draws its own weights, and a fault can need unlucky ones
_SEEDS_WITH_NOISE = 64  # or a rare draw, which is cheap to wait for without weights
_NAMES = """actual args bug call context custom_objects directory draw_in_float32 dtype
    error execute expected gradient inputs kept layer layer_policy loading_policy loss loss_of
    loss_scale model native note_op op output path policy pywrap_tfe random
    result rounded run seen tape tempfile traceback train train_data held_out variable
    weights accumulate_in_float32 before after norms watch scale optimizer apply_gradients
    shortfall ratio untrained variables values config shift"""


class Keras2Scribe:
    reserved_names = frozenset(_NAMES.split())
    aliases = {"tf": "tensorflow"}  # noqa: RUF012

    def expression(self, value: Any, writer: Writer) -> str | None:
        if isinstance(value, tf.DType):
            return f"{writer.expression(tf)}.{value.name}"
        if isinstance(value, tf.Tensor):
            values = value.numpy() if value.dtype != tf.bfloat16 else value.numpy().astype("f")
            values = np.array(values.tolist()) if getattr(values, "dtype", 0) == "O" else values
            return writer.application(tf.constant, *map(writer.expression, (values, value.dtype)))
        name = hooks.exported_name(value)
        if name is not None:
            return f"{writer.expression(tf)}.{name}"
        # A layer or a variable has state, which neither a config nor a literal would carry.
        if isinstance(value, (type, tf.Module, tf.Variable)):
            return None
        if hasattr(value, "get_config") and hasattr(value, "from_config"):
            kind, config = writer.expression(type(value)), writer.expression(value.get_config())
            return f"{kind}.from_config({config})"
        return None

    def policy_snippet(self, policy: str) -> str:
        return f'import tensorflow as tf\n\ntf.keras.mixed_precision.set_global_policy("{policy}")'

    def dtype_argument(self, policy: str, writer: Writer) -> str:
        return dtype_argument(policy, writer.expression(policy), writer)

    def reproducer(self, bug: Bug, writer: Writer) -> str:
        caller = Caller(bug, writer)

        def draft(style: Style) -> str:
            body = (training_body if bug.task_seeds else call_body)(caller, style)
            return writer.script(body)

        style = Style(widen=stand_ins.sums_can_mislead(bug))
        if bug.is_costly:
            return draft(replace(style, widen=stand_ins.can_widen(bug)))
        needs_luck = bug.symptom is Symptom.NON_FINITE and stand_ins.draws(bug)
        for seed in range(_SEEDS_WITH_NOISE if needs_luck and not caller.has_weights else _SEEDS):
            script = draft(style)
            plain = rehearse(script)
            may_widen = stand_ins.can_widen(bug) and not style.widen and seed < _SEEDS
            if may_widen and _is_in_doubt(bug, plain):
                widened_script = draft(replace(style, widen=True))
                widened = rehearse(widened_script)
                if plain.status != 1 or _differ(plain, widened, bug.limit / 4):
                    script, plain = widened_script, widened
            if plain.status == 1:
                return script
            if plain.error and seed:
                break
            style = replace(style, seed=seed + 1)
        raise Unwritable(
            f"the script that was written raises {plain.error}"
            if plain.error
            else "the script that was written does not show the fault outside the harness"
        )


def _is_in_doubt(bug: Bug, plain: Rehearsal) -> bool:
    return bug.symptom is Symptom.WRONG or plain.status != 1


def _differ(plain: Rehearsal, widened: Rehearsal, tolerance: float) -> bool:
    """Whether the CPU's 16-bit sums move the result enough to keep a mended layer failing."""
    first, second, reference = plain.actual, widened.actual, widened.expected
    if first is None or second is None or first.shape != second.shape:
        return True
    if first.dtype.kind != "f":
        return bool(np.mean(first != second) > tolerance)
    same = first == second
    typical = np.median(np.abs(reference[np.isfinite(reference) & (reference != 0)]))
    return not np.sqrt(np.mean(np.where(same, 0, first - second) ** 2)) <= tolerance * typical
