"""Run the scripts that could show a bug, and keep the plainest one that does."""

from __future__ import annotations

import contextlib
import io
import linecache
import os
import sys
from types import ModuleType
from typing import Any, Callable, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from conformance.backends import framework_class, keras_adapter
from conformance.backends.patching import patched
from conformance.backends.thread_state import saved_state
from conformance.numerics.formats import format_of
from conformance.reproducers.calls import Attempt
from conformance.reproducers.script import keras_environment
from conformance.reproducers.source import Unwritable
from conformance.reproducers.symptoms import Bug, Symptom

_SEEDS = 3  # the script draws its own weights, and a fault can need unlucky ones
_SEEDS_WITH_NOISE = 64  # or a rare draw, which is cheap to wait for without weights
_NUMERIC = (Symptom.NON_FINITE, Symptom.WRONG, Symptom.NOT_LEARNING)
_MODULE = "reproducer"
_FILE = f"<{_MODULE}>"

# A failure is first confirmed in a fresh process, and its script then needs no second search.
_verified: WeakKeyDictionary[Bug, Attempt] = WeakKeyDictionary()


class DryRun(NamedTuple):
    status: int
    error: str | None  # what broke the script
    expected: Any  # the two results, where they are arrays
    actual: Any


def verified_attempt(bug: Bug, write: Callable[[Attempt], str]) -> Attempt:
    """One whose script exits 1 here. It widens the CPU's sums only if they could mislead it."""
    if bug not in _verified:
        _verified[bug] = _first_that_shows(bug, write)
    return _verified[bug]


def _first_that_shows(bug: Bug, write: Callable[[Attempt], str]) -> Attempt:
    can_widen = bug.symptom in _NUMERIC and bool(bug.summing_ops)
    if bug.is_costly:
        return Attempt(widens_sums=can_widen)
    must_widen = _sums_can_overflow(bug)
    needs_luck = bug.symptom is Symptom.NON_FINITE and bug.drawing_ops and not bug.has_weights
    for seed in range(_SEEDS_WITH_NOISE if needs_luck else _SEEDS):
        attempt = Attempt(seed, must_widen)
        result = dry_run(write(attempt), bug.reference.library)
        is_in_doubt = bug.symptom is Symptom.WRONG or result.status != 1
        if is_in_doubt and can_widen and not must_widen and seed < _SEEDS:
            widening = Attempt(seed, widens_sums=True)
            widened = dry_run(write(widening), bug.reference.library)
            if result.status != 1 or _sums_matter(bug, result, widened):
                attempt, result = widening, widened
        if result.status == 1:
            return attempt
        if result.error and seed:
            break
    raise Unwritable(
        f"the script that was written raises {result.error}"
        if result.error
        else "the script that was written does not show the fault outside the harness"
    )


def _sums_can_overflow(bug: Bug) -> bool:
    """Whether a sum in the mended layer could overflow or stall on a CPU, and look like the bug."""
    if bug.symptom is not Symptom.NON_FINITE:
        return False
    totals = (np.abs(x.values).sum(dtype="float64") for x in bug.call.batch.inputs if x.continuous)
    return any(total > format_of(bug.mixed_policy).largest / 4 for total in totals)


def _sums_matter(bug: Bug, plain: DryRun, widened: DryRun) -> bool:
    """Whether the CPU's 16-bit sums move the result enough to keep a mended layer failing."""
    first, second, reference = plain.actual, widened.actual, widened.expected
    if first is None or second is None or first.shape != second.shape:
        return True
    if not np.any(first) and not bug.ops.isdisjoint(bug.summing_ops):
        return True  # zeros add up exactly, so they do not tell
    tolerance = bug.limit / 4
    if first.dtype.kind != "f":
        return bool(np.mean(first != second) > tolerance)
    same = first == second
    typical = np.median(np.abs(reference[np.isfinite(reference) & (reference != 0)]))
    return not np.sqrt(np.mean(np.where(same, 0, first - second) ** 2)) <= tolerance * typical


def dry_run(script: str, library: str = "") -> DryRun:
    """Run a script in this process, much as a new one would, and leave nothing of it behind."""
    module = ModuleType(_MODULE)
    status, error = 0, None
    with contextlib.ExitStack() as stack:
        stack.callback(saved_state(library))  # the script catches the crash that it shows
        _isolate(stack, module, script)
        try:
            exec(compile(script, _FILE, "exec", dont_inherit=True), vars(module))
        except SystemExit as ending:
            status = ending.code if isinstance(ending.code, int) else 2
        except Exception as raised:
            status, error = 2, f"{type(raised).__name__}: {str(raised).strip()[:120]}".strip(": ")
    results = (getattr(module, name, None) for name in ("expected", "actual"))
    return DryRun(status, error, *map(_as_array, results))


def _as_array(result: Any) -> Any:
    return result if isinstance(result, np.ndarray) else None


def _isolate(stack: contextlib.ExitStack, module: ModuleType, script: str) -> None:
    """Arrange for the script to start as in a new process, and for its changes to be undone."""
    keras = keras_adapter().keras
    policies, registered = keras.mixed_precision, keras.utils.get_custom_objects()
    stack.callback(policies.set_global_policy, policies.global_policy())
    policies.set_global_policy("float32")
    stack.callback(registered.update, dict(registered))
    stack.callback(registered.clear)
    # Old versions refuse to register a name twice, as the copy of a class would.
    for name, value in list(registered.items()):
        if f"class {getattr(value, '__name__', None)}(" in script:
            del registered[name]
    # AutoGraph reads source, and Keras looks classes up by module.
    lines = script.splitlines(keepends=True)
    linecache.cache[_FILE] = (len(script), None, lines, _FILE)
    stack.callback(linecache.cache.pop, _FILE, None)
    for name in keras_environment():
        if name in os.environ:
            stack.callback(os.environ.__setitem__, name, os.environ[name])
        stack.callback(os.environ.pop, name, None)
    stack.enter_context(patched(sys, "path", list(sys.path)))
    stack.enter_context(patched(sys, "excepthook", sys.excepthook))
    sys.modules[_MODULE] = module
    stack.callback(sys.modules.pop, _MODULE)
    stack.enter_context(framework_class().script_state_restored())
    stack.enter_context(keras_adapter().seeds_and_phase_restored())
    stack.enter_context(np.printoptions())
    stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
    stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
