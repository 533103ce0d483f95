"""Run a failure's script in a fresh process, to see whether earlier builds are its real cause."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path

from conformance.backends.backend import Backend
from conformance.backends.devices import variables_for
from conformance.core.scripts import ScriptRunner
from conformance.reproducers.calls import Attempt
from conformance.reproducers.script import write_script
from conformance.reproducers.source import CodeOrigins, Unwritable
from conformance.reproducers.symptoms import Bug, Symptom
from conformance.reproducers.verifying import verified_attempt

_SECONDS = 120.0
_ABSENT, _PRESENT, _CANNOT_TELL = 0, 1, 2  # a script's exit statuses


def fresh_processes(backend: Backend, root: Path) -> ScriptRunner:
    """Importing Keras takes most of a script's time. With a GPU, it can also start the driver."""
    imports = f"{backend.adapter.keras_import}; {backend.adapter.keras_name}.layers"
    return ScriptRunner(
        root, variables_for(backend.device), imports if backend.device == "cpu" else None
    )


def needs_earlier_builds(bug: Bug, origins: CodeOrigins, fresh: ScriptRunner) -> bool:
    """Whether the fault is gone when the mixed policy has the process's first build.

    It is False too if the process cannot tell. Raises `Unwritable` if there is no script to ask.
    """
    if bug.reference.framework.device == "tpu":
        return False  # this process holds it, and a script that ran on the CPU would prove nothing
    write, attempt = partial(write_script, bug, origins, ""), Attempt()
    if bug.symptom is Symptom.CRASH:
        # A script's copy of a class has no state, so it may show nothing even in this process.
        with suppress(Unwritable):
            attempt = verified_attempt(bug, write)
    elif bug.is_costly:
        raise Unwritable("its script is never run, so it may draw weights that hide the fault")
    else:
        attempt = verified_attempt(bug, write)
    status = fresh.exit_status(write(attempt._replace(mixed_first=True)), _SECONDS)
    if status == _CANNOT_TELL and bug.symptom is not Symptom.CRASH:
        # If the script runs in its usual order, the first build broke the second.
        return fresh.exit_status(write(attempt), _SECONDS) in (_ABSENT, _PRESENT)
    return status == _ABSENT
