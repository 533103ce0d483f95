"""Run a script in this process, much as a new one would, and leave nothing of it behind."""

from __future__ import annotations

import contextlib
import io
import linecache
import os
import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from conformance.backends.patching import patched
from conformance.reproducers.scripts.dialect import Dialect

_MODULE = "reproducer"
_FILE = f"<{_MODULE}>"


class DryRun(NamedTuple):
    status: int
    error: str | None  # what broke the script
    expected: Any  # the two results, where they are arrays
    actual: Any


def dry_run(script: str, dialect: Dialect) -> DryRun:
    module = ModuleType(_MODULE)
    status, error = 0, None
    with contextlib.ExitStack() as stack:
        _set_the_stage(stack, module, script, dialect)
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


def _set_the_stage(
    stack: contextlib.ExitStack, module: ModuleType, script: str, dialect: Dialect
) -> None:
    policies, registered = dialect.keras.mixed_precision, dialect.keras.utils.get_custom_objects()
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
    for name in dialect.environment:
        if name in os.environ:
            stack.callback(os.environ.__setitem__, name, os.environ[name])
        stack.callback(os.environ.pop, name, None)
    stack.enter_context(patched(sys, "path", list(sys.path)))
    stack.enter_context(patched(sys, "excepthook", sys.excepthook))
    sys.modules[_MODULE] = module
    stack.callback(sys.modules.pop, _MODULE)
    stack.enter_context(dialect.framework_restored())
    stack.enter_context(dialect.keras_restored())
    stack.enter_context(np.printoptions())
    stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
    stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
