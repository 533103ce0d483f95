"""Share a module's classes among workers, and replace a worker that dies or hangs."""

from __future__ import annotations

import importlib
import os
import queue
import sys
from dataclasses import replace
from typing import Callable, NamedTuple, Union

from conformance.core.errors import ConformanceError
from conformance.core.processes import Channel, Child, Death, next_message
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


class Trying(NamedTuple):
    guess: str


class TargetFound(NamedTuple):
    source: str
    definition: str


class Gap(NamedTuple):
    reason: str


class ClassDone(NamedTuple):
    """The worker is ready for another class."""


Message = Union[Imported, ConformanceError, Trying, TargetFound, Gap, ClassDone, Death]


def scan_module(
    module: str, limits: Limits, progress: Callable[[ClassResult, int], None] | None = None
) -> Scan:
    """`progress` gets each class's result as it is finished, and the number of classes.

    After Ctrl-C, the scan holds the classes that were done, and names the others as `unsearched`.
    """
    inbox: queue.Queue[tuple[_Worker, Message]] = queue.Queue()
    workers = [_Worker(module, limits, inbox)]
    scan: Scan | None = None
    waiting: list[ClassResult] = []
    done: list[ClassResult] = []
    try:
        while workers:
            worker, message = next_message(workers)
            if worker.result is not None:
                worker.record(message)
                if not isinstance(message, (ClassDone, Death)):
                    continue
                done.append(worker.result)
                if progress and scan:
                    progress(worker.result, len(scan.results))
            elif isinstance(message, ConformanceError):
                raise message
            elif isinstance(message, Death):
                raise ConformanceError(
                    "cannot-import",
                    f"Importing {module} {_how(message)}.",
                    f'`python -X faulthandler -c "import {module}"` shows where.',
                )
            elif isinstance(message, Imported) and scan is None:
                waiting = [ClassResult(entry) for entry in message.classes]
                scan = Scan(module, message.keras_import, list(waiting), message.unreadable)
                count = min(limits.workers, len(waiting) // _MIN_CLASSES_PER_WORKER)
                workers += [_Worker(module, limits, inbox) for _ in range(count - 1)]
            if isinstance(message, Death) or not waiting:
                workers.remove(worker)
                worker.stop()
                workers += [_Worker(module, limits, inbox)] if waiting else []
            else:
                worker.assign(waiting.pop(0))
    except KeyboardInterrupt:
        if scan is None or len(done) == len(scan.results) or not any(r.targets for r in done):
            raise
        unsearched = [result.layer.name for result in scan.results if result not in done]
        return replace(scan, results=[r for r in scan.results if r in done], unsearched=unsearched)
    finally:
        for worker in workers:
            worker.stop()
    assert scan is not None
    return scan


def _how(death: Death) -> str:
    if death.timeout is not None:
        return f"took more than {death.timeout:g} seconds"
    return f"ended the process with {death.ending}"


def _work(channel: Channel, module: str, memory_limit: float | None) -> None:
    sys.path.append(os.getcwd())  # the library need not be installed
    importlib.import_module(f"{__package__}.worker").main(channel, module, memory_limit)


class _Worker(Child):
    def __init__(
        self, module: str, limits: Limits, inbox: queue.Queue[tuple[_Worker, Message]]
    ) -> None:
        super().__init__(inbox, _work, module, limits.memory)
        self.result: ClassResult | None = None
        self._trying = ""
        self._limits = limits
        self.limit_time(limits.import_seconds)

    def assign(self, result: ClassResult) -> None:
        self.result, self._trying = result, result.layer.name
        self.limit_time(self._limits.class_seconds)
        self.send(result.layer)

    def record(self, message: Message) -> None:
        assert self.result is not None
        if isinstance(message, Trying):
            self._trying = message.guess
        elif isinstance(message, TargetFound):
            self.result.targets.append(message.source)
            self.result.definitions.append(message.definition)
        elif isinstance(message, Gap):
            self.result.gaps.append(message.reason)
        elif isinstance(message, Death):
            self.result.gaps.append(f"{self._trying}: The search {_how(message)}.")
