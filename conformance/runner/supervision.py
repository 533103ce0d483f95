"""Run cases in a child process, and start it again whenever one of them kills it.

The child says what it is about to do before each step. A new child gets the cells that are finished
and the crashes so far, so it goes through the same work without running those cases again.
"""

from __future__ import annotations

import os
import queue
import traceback
from dataclasses import dataclass, field
from typing import Any, Callable, Generator, NamedTuple, Tuple

from conformance.core.errors import ConformanceError
from conformance.core.processes import Channel, Child, next_message
from conformance.core.settings import limit_memory
from conformance.results.cells import Cell
from conformance.results.storage import cell_from_json, cell_to_json
from conformance.runner.process_crashes import cell_after, dependent_cell, describe_death
from conformance.runner.steps import BeforeStep, Verdict

Row = Tuple[str, ...]  # names a target, in the same way in every process


class Limits(NamedTuple):
    seconds: float | None = None  # for each step
    memory: float | None = None  # in GiB


class DiedOutsideACase(Exception):
    """No cell can stand for this death, so a new child would only die again."""


class _Key(NamedTuple):
    row: Row
    case: tuple[str, str, str]
    is_explained: bool


@dataclass
class _History:
    finished: dict[_Key, dict[str, Any]] = field(default_factory=dict)
    crashes: dict[Row, list[Cell]] = field(default_factory=dict)


class _Stage(NamedTuple):
    name: str
    seconds: float | None


class _Pending(NamedTuple):
    key: _Key
    cell: dict[str, Any]
    has_verdict: bool  # only the diagnosis is still running


class _Finished(NamedTuple):
    key: _Key
    cell: dict[str, Any]


class _News(NamedTuple):
    value: Any


class _Ended(NamedTuple):
    error: Exception | None = None


class Journal:
    """What the work tells its supervisor. This base class is for work that has none."""

    def __init__(self, listen: Callable[[Any], None] = lambda news: None) -> None:
        self.tell = listen  # hands a value to whoever started the work

    def stage(self, name: str, at_least: float = 0) -> None:
        """Name the work between cases, such as "loading it". It may take `at_least` seconds."""

    def limit_memory(self) -> None:
        """Call this once the framework is loaded."""

    def end(self) -> None:
        """Say that the work is done, without returning through the code that called it."""

    def cell(
        self,
        row: Row,
        case: tuple[str, str, str],
        judge: Callable[[BeforeStep], Verdict],
        explain: Callable[[Verdict, BeforeStep], Cell] | None = None,
        *,
        repeats: bool = False,
    ) -> Cell:
        """`case` is a policy, check and mode. With `repeats`, each child runs it, if it can."""
        verdict = judge(lambda cell: None)
        return explain(verdict, lambda cell: None) if explain else verdict.cell


class _ChildsJournal(Journal):
    def __init__(self, channel: Channel, history: _History, limits: Limits) -> None:
        super().__init__(lambda news: channel.send(_News(news)))
        self._send, self._history, self._limits = channel.send, history, limits
        self._stage = _STARTING

    def stage(self, name: str, at_least: float = 0) -> None:
        seconds = self._limits.seconds
        self._stage = _Stage(name, max(seconds, at_least) if seconds else None)
        self._send(self._stage)

    def limit_memory(self) -> None:
        limit_memory(self._limits.memory)

    def end(self) -> None:
        self._send(_Ended())
        os._exit(0)

    def cell(
        self,
        row: Row,
        case: tuple[str, str, str],
        judge: Callable[[BeforeStep], Verdict],
        explain: Callable[[Verdict, BeforeStep], Cell] | None = None,
        *,
        repeats: bool = False,
    ) -> Cell:
        key = _Key(row, case, explain is not None)
        if key in self._history.finished and not repeats:
            return cell_from_json(self._history.finished[key])
        for crash in self._history.crashes.get(row, ()):
            if decided := dependent_cell(crash, *case):
                return decided

        def announce(has_verdict: bool) -> BeforeStep:
            return lambda cell: self._send(_Pending(key, cell_to_json(cell), has_verdict))

        verdict = judge(announce(False))
        cell = explain(verdict, announce(True)) if explain else verdict.cell
        self._send(_Finished(key, cell_to_json(cell)))
        self._send(self._stage)
        return cell


_STARTING = _Stage("starting up", None)


def supervised(
    work: Callable[[Journal], None], limits: Limits, *, shows_output: bool = False
) -> Generator[Any, None, None]:
    """All that `work` tells in a child, and in each one after it. Closing this ends the child."""
    history, ended = _History(), None
    while ended is None:
        child = Child(queue.Queue(), _serve, work, history, limits, shows_output=shows_output)
        try:
            ended = yield from _follow(child, history, limits)
        finally:
            child.stop()
    if ended.error is not None:
        raise ended.error


def _follow(child: Child, history: _History, limits: Limits) -> Generator[Any, None, _Ended | None]:
    """Returns None if the child died in a case."""
    doing: _Stage | _Pending = _STARTING
    while True:
        _, message = next_message([child])
        if isinstance(message, (_Stage, _Pending)):
            doing = message
            child.limit_time(doing.seconds if isinstance(doing, _Stage) else limits.seconds)
        elif isinstance(message, _Finished):
            history.finished[message.key] = message.cell
        elif isinstance(message, _News):
            yield message.value
        elif isinstance(message, _Ended):
            return message
        elif isinstance(doing, _Stage):
            raise DiedOutsideACase(describe_death(message, doing.name))
        elif doing.has_verdict:
            history.finished[doing.key] = doing.cell
            return None
        else:
            cell = cell_after(message, cell_from_json(doing.cell))
            history.crashes.setdefault(doing.key.row, []).append(cell)
            return None


def _serve(
    channel: Channel, work: Callable[[Journal], None], history: _History, limits: Limits
) -> None:
    """An exception must not end the process, or the pending case would get the blame."""
    try:
        work(_ChildsJournal(channel, history, limits))
    except ConformanceError as error:
        channel.send(_Ended(error))
    except MemoryError:
        channel.send(_Ended(DiedOutsideACase("The process ran out of memory.")))
    except Exception:
        channel.send(_Ended(RuntimeError(f"The child raised:\n{traceback.format_exc()}")))
    else:
        channel.send(_Ended())
