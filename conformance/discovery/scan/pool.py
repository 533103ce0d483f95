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
from typing import Callable, NamedTuple, Union, get_args

from conformance.core.errors import ConformanceError
from conformance.discovery.importing import LayerClass
from conformance.discovery.scan.suite import ClassResult, Scan

_MIN_CLASSES_PER_WORKER = 20  # each worker pays for importing the framework


class Limits(NamedTuple):
    workers: int = 1
    import_seconds: float = 600
    class_seconds: float = 120
    memory: float | None = None


class Imported(NamedTuple):
    """A worker's first message. From then on it waits for classes to search."""

    classes: list[LayerClass]
    unreadable: dict[str, str]
    keras_import: str


class ImportFailed(NamedTuple):
    code: str
    message: str
    hint: str


class Trying(NamedTuple):
    guess: str


class TargetFound(NamedTuple):
    source: str
    definition: str


class Gap(NamedTuple):
    reason: str


class ClassDone(NamedTuple):
    """The worker is ready for another class."""


class WorkerLost(NamedTuple):
    how: str  # such as "took more than 120 seconds"


Message = Union[Imported, ImportFailed, Trying, TargetFound, Gap, ClassDone, WorkerLost]
_MESSAGE_TYPES = {kind.__name__: kind for kind in get_args(Message)}


def scan_module(
    module: str, limits: Limits, progress: Callable[[ClassResult, int], None] | None = None
) -> Scan:
    """`progress` gets each class's result as it is finished, and the number of classes."""
    inbox: queue.Queue[tuple[_Worker, Message]] = queue.Queue()
    workers = [_Worker(module, limits, inbox)]
    scan: Scan | None = None
    waiting: list[ClassResult] = []
    try:
        while workers:
            worker, message = _next_message(workers, inbox)
            if worker.result is not None:
                worker.record(message)
                if not isinstance(message, (ClassDone, WorkerLost)):
                    continue
                if progress and scan:
                    progress(worker.result, len(scan.results))
            elif isinstance(message, ImportFailed):
                raise ConformanceError(*message)
            elif isinstance(message, WorkerLost):
                raise ConformanceError(
                    "cannot-import",
                    f"Importing {module} {message.how}.",
                    f'`python -X faulthandler -c "import {module}"` shows where.',
                )
            elif isinstance(message, Imported) and scan is None:
                waiting = [ClassResult(LayerClass(*entry)) for entry in message.classes]
                scan = Scan(module, message.keras_import, list(waiting), message.unreadable)
                count = min(limits.workers, len(waiting) // _MIN_CLASSES_PER_WORKER)
                workers += [_Worker(module, limits, inbox) for _ in range(count - 1)]
            if isinstance(message, WorkerLost) or not waiting:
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


def _next_message(
    workers: list[_Worker], inbox: queue.Queue[tuple[_Worker, Message]]
) -> tuple[_Worker, Message]:
    while True:
        due = min(workers, key=lambda worker: worker.deadline)
        try:
            worker, message = inbox.get(timeout=max(0, due.deadline - time.monotonic()))
        except queue.Empty:
            return due, WorkerLost(f"took more than {due.time_limit:g} seconds")
        if worker in workers:  # a worker that we stopped still reports that it was lost
            return worker, message


class _Worker:
    def __init__(
        self, module: str, limits: Limits, inbox: queue.Queue[tuple[_Worker, Message]]
    ) -> None:
        self.result: ClassResult | None = None
        self._trying = ""
        self._limits = limits
        self._set_time_limit(limits.import_seconds)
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

    def assign(self, result: ClassResult) -> None:
        self.result, self._trying = result, result.layer.name
        self._set_time_limit(self._limits.class_seconds)
        with suppress(OSError):  # if the process has died, `_listen` reports it
            print(json.dumps(result.layer), file=self._process.stdin, flush=True)

    def record(self, message: Message) -> None:
        assert self.result is not None
        if isinstance(message, Trying):
            self._trying = message.guess
        elif isinstance(message, TargetFound):
            self.result.targets.append(message.source)
            self.result.definitions.append(message.definition)
        elif isinstance(message, Gap):
            self.result.gaps.append(message.reason)
        elif isinstance(message, WorkerLost):
            self.result.gaps.append(f"{self._trying}: The search {message.how}.")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()

    def _set_time_limit(self, seconds: float) -> None:
        self.time_limit, self.deadline = seconds, time.monotonic() + seconds

    def _listen(self, inbox: queue.Queue[tuple[_Worker, Message]]) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                # Python's start-up hooks may print lines that are not messages.
                with suppress(ValueError, TypeError, KeyError):
                    kind, fields = json.loads(line)
                    inbox.put((self, _MESSAGE_TYPES[kind](*fields)))
        code = self._process.wait()
        how = f"status {code}" if code >= 0 else signal.Signals(-code).name
        inbox.put((self, WorkerLost(f"ended the process with {how}")))
