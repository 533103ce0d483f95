"""Run a failure's script in a fresh process, to see whether earlier builds are its real cause."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from conformance.backends.devices import variables_for
from conformance.reproducers.calls import Attempt
from conformance.reproducers.script import write_script
from conformance.reproducers.source import CodeOrigins, Unwritable
from conformance.reproducers.symptoms import Bug, Symptom
from conformance.reproducers.verifying import verified_attempt

_SECONDS = 120.0
_ABSENT, _PRESENT, _CANNOT_TELL = 0, 1, 2  # a script's exit statuses


def needs_earlier_builds(bug: Bug, origins: CodeOrigins, root: Path) -> bool:
    """Whether the fault is gone when the mixed policy has the process's first build.

    It is False too if the process cannot tell. Raises `Unwritable` if there is no script to ask.
    """
    device = bug.reference.framework.device
    if device == "tpu":
        return False  # this process holds it, and a script that ran on the CPU would prove nothing
    run = partial(_exit_status, root=root, device=device)
    write, attempt = partial(write_script, bug, origins, ""), Attempt()
    if bug.symptom is Symptom.CRASH:
        # A script's copy of a class has no state, so it may show nothing even in this process.
        with suppress(Unwritable):
            attempt = verified_attempt(bug, write)
    elif bug.is_costly:
        raise Unwritable("its script is never run, so it may draw weights that hide the fault")
    else:
        attempt = verified_attempt(bug, write)
    status = run(write(attempt._replace(mixed_first=True)))
    if status == _CANNOT_TELL and bug.symptom is not Symptom.CRASH:
        # If the script runs in its usual order, the first build broke the second.
        return run(write(attempt)) in (_ABSENT, _PRESENT)
    return status == _ABSENT


def _exit_status(script: str, root: Path, device: str) -> int | None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "reproducer.py")
        path.write_text(script, encoding="utf-8")
        try:
            return subprocess.run(
                [sys.executable, str(path)],
                cwd=root,
                env={**os.environ, **variables_for(device)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            return None
