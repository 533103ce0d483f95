"""Share a module's classes among workers, and replace a worker that dies or hangs."""

from __future__ import annotations

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Callable, NamedTuple

from conformance.core.errors import ConformanceError
from conformance.discovery.scan.classes import LayerClass
from conformance.discovery.scan.findings import Finding, Scan

_CLASSES_WORTH_A_WORKER = 20  # each worker pays for importing the framework


class Limits(NamedTuple):
    workers: int = 1
    import_seconds: float = 600
    class_seconds: float = 120
    memory: float | None = None


def scan_module(
    module: str, limits: Limits, progress: Callable[[Finding, int], None] | None = None
) -> Scan:
    """`progress` gets each finding as it is finished, and the number of classes."""
    inbox: queue.Queue[tuple[_Worker, dict[str, Any]]] = queue.Queue()
    workers = [_Worker(module, limits, inbox)]
    scan: Scan | None = None
    waiting: list[Finding] = []
    try:
        while workers:
            worker, message = _next_message(workers, inbox)
            finding = worker.finding
            worker.trying = message.get("trying", worker.trying)
            if "error" in message:
                raise ConformanceError(*message["error"])
            if "census" in message and scan is None:
                classes, unreadable = message["census"]
                waiting = [Finding(LayerClass(*entry)) for entry in classes]
                scan = Scan(module, message["keras_import"], list(waiting), unreadable)
                count = min(limits.workers, len(waiting) // _CLASSES_WORTH_A_WORKER)
                workers += [_Worker(module, limits, inbox) for _ in range(count - 1)]
            if finding is None and "lost" in message:
                raise ConformanceError(
                    "cannot-import",
                    f"Importing {module} {message['lost']}.",
                    f'`python -X faulthandler -c "import {module}"` shows where.',
                )
            if finding is not None:
                if not _record(finding, message, worker.trying):
                    continue
                if progress and scan:
                    progress(finding, len(scan.findings))
            if "lost" in message or not waiting:
                workers.remove(worker)
                worker.stop()
                workers += [_Worker(module, limits, inbox)] if waiting else []
            else:
                worker.assign(waiting.pop(0))
    finally:
        for worker in workers:
            worker.stop()
    assert scan is not None
    return scan


def _record(finding: Finding, message: dict[str, Any], trying: str) -> bool:
    """Whether that was the last word on this class."""
    if "target" in message:
        finding.targets.append(message["target"])
        finding.definitions.append(message["definition"])
    elif "gap" in message:
        finding.gaps.append(message["gap"])
    elif "lost" in message:
        finding.gaps.append(f"{trying or finding.layer.name}: The search {message['lost']}.")
    return "done" in message or "lost" in message


def _next_message(
    workers: list[_Worker], inbox: queue.Queue[tuple[_Worker, dict[str, Any]]]
) -> tuple[_Worker, dict[str, Any]]:
    while True:
        due = min(workers, key=lambda worker: worker.deadline)
        try:
            worker, message = inbox.get(timeout=max(0, due.deadline - time.monotonic()))
        except queue.Empty:
            return due, {"lost": f"took more than {due.allowance:g} seconds"}
        if worker in workers:  # one that was stopped still reports its end
            return worker, message


class _Worker:
    def __init__(
        self, module: str, limits: Limits, inbox: queue.Queue[tuple[_Worker, dict[str, Any]]]
    ) -> None:
        self.finding: Finding | None = None
        self.trying = ""
        self._limits = limits
        self._allow(limits.import_seconds)
        # The worker imports what this process would, and then from the current directory.
        start = (
            f"import sys; sys.path[:] = {[*sys.path, os.getcwd()]!a}\n"
            f"from {__package__}.worker import main; main({module!a}, {limits.memory})"
        )
        self._process = subprocess.Popen(
            [sys.executable, "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="ascii",
            errors="replace",
        )
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def assign(self, finding: Finding) -> None:
        self.finding, self.trying = finding, ""
        self._allow(self._limits.class_seconds)
        with suppress(OSError):  # its death is on the way to the inbox
            print(json.dumps(finding.layer), file=self._process.stdin, flush=True)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _allow(self, seconds: float) -> None:
        self.allowance, self.deadline = seconds, time.monotonic() + seconds

    def _listen(self, inbox: queue.Queue[tuple[_Worker, dict[str, Any]]]) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # Python's start-up hooks may print
                    message = json.loads(line)
                    if isinstance(message, dict):
                        inbox.put((self, message))
        code = self._process.wait()
        how = f"status {code}" if code >= 0 else signal.Signals(-code).name
        inbox.put((self, {"lost": f"ended the process with {how}"}))
