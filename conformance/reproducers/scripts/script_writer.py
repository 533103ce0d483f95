"""Write a reproducer, run it to see that it shows the bug, and keep the plainest one that does."""

from __future__ import annotations

from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from conformance.numerics.formats import format_of
from conformance.reproducers.scripting import Bug, Symptom, Unwritable, Writer
from conformance.reproducers.scripts.calling import Caller, Style
from conformance.reproducers.scripts.dialect import Dialect
from conformance.reproducers.scripts.dry_run import DryRun, dry_run
from conformance.reproducers.scripts.running import call_body
from conformance.reproducers.scripts.training import training_body

_SEEDS = 3  # the script draws its own weights, and a fault can need unlucky ones
_SEEDS_WITH_NOISE = 64  # or a rare draw, which is cheap to wait for without weights
_NAMES = """actual args bug call context custom_objects directory draw_in_float32 dtype
    error execute expected gradient inputs kept layer layer_policy loading_policy loss loss_of
    loss_scale model native note_op op output path policy pywrap_tfe random
    result rounded run seen tape tempfile traceback train train_data held_out variable
    weights accumulate_in_float32 before after norms watch scale optimizer apply_gradients
    shortfall ratio untrained variables values config shift step norm note op_def_library
    InTraining AccumulateInFloat32 DrawInFloat32 TorchDispatchMode tree_map"""
_NUMERIC = (Symptom.NON_FINITE, Symptom.WRONG, Symptom.NOT_LEARNING)


class KerasScriptWriter:
    reserved_names = frozenset(_NAMES.split())

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.aliases, self.environment = dialect.aliases, dialect.environment

    def expression(self, value: Any, writer: Writer) -> str | None:
        dialect = self._dialect
        text = dialect.framework_expression(value, writer)
        text = text or dialect.keras_expression(value, writer)
        # A layer or a variable has state, which neither a config nor a literal would carry.
        if text or isinstance(value, (type, ModuleType)) or dialect.has_variables(value):
            return text
        if hasattr(value, "get_config") and hasattr(value, "from_config"):
            kind, config = writer.expression(type(value)), writer.expression(value.get_config())
            return f"{kind}.from_config({config})"
        return None

    def policy_snippet(self, policy: str) -> str:
        setter = f"{self._dialect.keras_name}.mixed_precision.set_global_policy"
        return f'{self._dialect.keras_import}\n\n{setter}("{policy}")'

    def dtype_argument(self, policy: str, writer: Writer) -> str:
        return self._dialect.dtype_argument(policy, writer.expression(policy), writer)

    def dry_run(self, script: str) -> DryRun:
        return dry_run(script, self._dialect)

    def reproducer(self, bug: Bug, writer: Writer) -> str:
        caller = Caller(bug, writer, self._dialect)

        def draft(style: Style) -> str:
            body = (training_body if bug.task_draws else call_body)(caller, style)
            return writer.script(body)

        can_widen = bug.symptom in _NUMERIC and bool(self._dialect.sums(bug))
        has_sums = not bug.ops.isdisjoint(self._dialect.sums(bug))
        style = Style(widen=_sums_can_mislead(caller))
        if bug.is_costly:
            return draft(replace(style, widen=can_widen))
        needs_luck = bug.symptom is Symptom.NON_FINITE and self._dialect.draws(bug)
        for seed in range(_SEEDS_WITH_NOISE if needs_luck and not caller.has_weights else _SEEDS):
            script = draft(style)
            plain = self.dry_run(script)
            may_widen = can_widen and not style.widen and seed < _SEEDS
            if may_widen and _is_in_doubt(bug, plain):
                widened_script = draft(replace(style, widen=True))
                widened = self.dry_run(widened_script)
                is_blind = has_sums and not np.any(plain.actual)  # zeros add up exactly
                if plain.status != 1 or is_blind or _differ(plain, widened, bug.limit / 4):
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


def _sums_can_mislead(caller: Caller) -> bool:
    """Whether a sum in the mended layer could overflow or stall on a CPU, and look like the bug."""
    bug = caller.bug
    if bug.symptom is not Symptom.NON_FINITE:
        return False
    totals = (np.abs(x.values).sum(dtype="float64") for x in bug.call.batch.inputs if x.continuous)
    return any(total > format_of(caller.mixed).largest / 4 for total in totals)


def _is_in_doubt(bug: Bug, plain: DryRun) -> bool:
    return bug.symptom is Symptom.WRONG or plain.status != 1


def _differ(plain: DryRun, widened: DryRun, tolerance: float) -> bool:
    """Whether the CPU's 16-bit sums move the result enough to keep a mended layer failing."""
    first, second, reference = plain.actual, widened.actual, widened.expected
    if first is None or second is None or first.shape != second.shape:
        return True
    if first.dtype.kind != "f":
        return bool(np.mean(first != second) > tolerance)
    same = first == second
    typical = np.median(np.abs(reference[np.isfinite(reference) & (reference != 0)]))
    return not np.sqrt(np.mean(np.where(same, 0, first - second) ** 2)) <= tolerance * typical
