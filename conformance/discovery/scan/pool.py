"""Share a module's classes among workers, and replace a worker that dies or hangs."""

from __future__ import annotations

import functools
import importlib
import os
import queue
import sys
from dataclasses import replace
from typing import Callable, Mapping, NamedTuple, Sequence, Union

from conformance.backends.devices import claim_only
from conformance.core.errors import ConformanceError
from conformance.core.processes import Channel, Child, Death, next_message
from conformance.discovery.importing import LayerClass, ModuleContents
from conformance.discovery.scan.results import ClassResult, Scan, TargetText

_MIN_CLASSES_PER_WORKER = 20  # each worker pays for importing the framework


class Limits(NamedTuple):
    workers: int = 1
    import_seconds: float = 600
    class_seconds: float = 120
    memory: float | None = None


class Imported(NamedTuple):
    """A worker's first message. From then on it waits for classes to search."""

    contents: ModuleContents
    keras_import: str
    fingerprint: str  # of the code that a search depends on


class Trying(NamedTuple):
    guess: str


class TargetFound(NamedTuple):
    text: TargetText
    replaces_last: bool = False


class Draft(NamedTuple):
    text: TargetText


class Gap(NamedTuple):
    reason: str
    is_abstract: bool = False


class ClassDone(NamedTuple):
    """The worker is ready for another class."""


Message = Union[Imported, ConformanceError, Trying, TargetFound, Draft, Gap, ClassDone, Death]


def scan_module(
    module: str,
    limits: Limits,
    progress: Callable[[ClassResult, int, int], None] | None = None,
    *,
    excluded: Sequence[str] = (),
    searched: Callable[[str], Mapping[LayerClass, ClassResult]] = lambda fingerprint: {},
) -> Scan:
    """`progress` gets each class's result as it is finished, and how many of how many are done.

    `searched` gives the results of an earlier scan, for code with a certain fingerprint.
    After Ctrl-C, the scan holds the classes that were done, and names the others as `unsearched`.
    """
    inbox: queue.Queue[tuple[_Worker, Message]] = queue.Queue()
    new_worker = functools.partial(_Worker, module, excluded, limits, inbox)
    workers = [new_worker()]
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
                    progress(worker.result, len(done), len(scan.results))
            elif isinstance(message, ConformanceError):
                raise message
            elif isinstance(message, Death):
                raise ConformanceError(
                    "cannot-import",
                    f"Importing {module} {_how(message)}.",
                    f'`python -X faulthandler -c "import {module}"` shows where.',
                )
            elif isinstance(message, Imported) and scan is None:
                classes, unreadable, left_out, paths = message.contents
                known = searched(message.fingerprint)
                results = [known.get(entry) or ClassResult(entry) for entry in classes]
                done = [result for result in results if result.layer in known]
                waiting = [result for result in results if result.layer not in known]
                scan = Scan(module, message.keras_import, results, unreadable, (), left_out, paths)
                count = min(limits.workers, len(waiting) // _MIN_CLASSES_PER_WORKER)
                workers += [new_worker() for _ in range(count - 1)]
            if isinstance(message, Death) or not waiting:
                workers.remove(worker)
                worker.stop()
                workers += [new_worker()] if waiting else []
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


def _work(channel: Channel, module: str, excluded: Sequence[str], memory: float | None) -> None:
    claim_only("cpu")
    sys.path.append(os.getcwd())  # the library need not be installed
    importlib.import_module(f"{__package__}.worker").main(channel, module, excluded, memory)


class _Worker(Child):
    def __init__(
        self,
        module: str,
        excluded: Sequence[str],
        limits: Limits,
        inbox: queue.Queue[tuple[_Worker, Message]],
    ) -> None:
        super().__init__(inbox, _work, module, excluded, limits.memory)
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
            if message.replaces_last:
                self.result.targets.pop()
            self.result.targets.append(message.text)
        elif isinstance(message, Draft):
            self.result.draft = message.text
        elif isinstance(message, Gap):
            self.result.gaps.append(message.reason)
            self.result.is_abstract = message.is_abstract and not self.result.targets
        elif isinstance(message, Death):
            self.result.gaps.append(f"{self._trying}: The search {_how(message)}.")
