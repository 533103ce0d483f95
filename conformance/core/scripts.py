"""Run scripts, each in a process in which no layer has been built."""

from __future__ import annotations

import multiprocessing
import os
import queue
import runpy
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Mapping

from conformance.core.processes import Channel, Child, Death, next_message

_RAISED = 2


class ScriptRunner:
    """`imports` is code that every script starts with, and that must not run the framework.

    On Linux it runs only once, in a process that each script then gets a fork of.
    """

    def __init__(self, root: Path, variables: Mapping[str, str], imports: str | None) -> None:
        self._arguments = (root, dict(variables), imports if sys.platform == "linux" else None)
        self._child: Child | None = None

    def exit_status(self, script: str, timeout: float) -> int | None:
        """None if it takes too long."""
        if self._child is None:
            self._child = Child(queue.Queue(), _serve, *self._arguments)
            self._stop = weakref.finalize(self, self._child.stop)
        status: int | Death = Death()
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "reproducer.py")
            path.write_text(script, encoding="utf-8")
            try:
                self._child.limit_time(timeout)
                self._child.send(str(path))
                status = next_message([self._child])[1]
            finally:
                if isinstance(status, Death):
                    self._stop()
                    self._child = None
        return None if isinstance(status, Death) else status


def _serve(channel: Channel, root: Path, variables: dict[str, str], imports: str | None) -> None:
    os.chdir(root)
    os.environ.update(variables)
    exec(imports or "", {})
    context = (
        multiprocessing.get_context("fork") if imports else multiprocessing.get_context("spawn")
    )
    for path in channel:
        process = context.Process(target=_run, args=(path,))
        process.start()
        process.join()
        channel.send(process.exitcode)


def _run(path: str) -> None:
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception:
        sys.exit(_RAISED)
