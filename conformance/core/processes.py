"""Run a function in a new process that may die or hang, and exchange messages with it.

The process is never a fork of this one, since forking is not safe once a framework has run.
"""

from __future__ import annotations

import base64
import ctypes
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any, Callable, Iterator, NamedTuple, Sequence

from conformance.core.cancelling import CANCELLED

_MARK = b"conformance-message:"  # Python's start-up hooks may print lines too
_PR_SET_PDEATHSIG = 1


class Death(NamedTuple):
    """How a process ended before it was done."""

    code: int | None = None  # negative for a signal, and None if it is not known
    timeout: float | None = None  # the limit, if it was stopped for taking longer

    @property
    def ending(self) -> str:
        """Such as "status 3" or "SIGSEGV"."""
        if self.code is None or self.code >= 0:
            return f"status {self.code}"
        return next((s.name for s in signal.Signals if s == -self.code), f"signal {-self.code}")


class Channel:
    """One end of the pipes between two processes. A message is any value that can be pickled."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, message: object) -> None:
        self._outgoing.write(_MARK + base64.b64encode(pickle.dumps(message)) + b"\n")
        self._outgoing.flush()

    def __iter__(self) -> Iterator[Any]:
        for line in self._incoming:
            if _MARK in line and line.endswith(b"\n"):  # a death can cut the last one short
                yield pickle.loads(base64.b64decode(line.partition(_MARK)[2]))


class Child:
    """Runs `main(channel, *arguments)`. Children that are waited for together share an `inbox`."""

    def __init__(
        self,
        inbox: queue.Queue[tuple[Any, Any]],
        main: Callable[..., None],
        *arguments: object,
        shows_output: bool = False,
    ) -> None:
        self.inbox = inbox
        self.limit_time(None)
        start = f"import sys; sys.path[:] = {sys.path!a}\nfrom {__name__} import serve; serve()"
        quiet = ["-Wignore"] if sys.warnoptions else []  # PYTHONWARNINGS may make errors of them
        self._process = subprocess.Popen(
            [sys.executable, "-u", *quiet, "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if shows_output else subprocess.DEVNULL,
            start_new_session=True,  # so that `stop` also ends the processes that it starts
        )
        assert self._process.stdout is not None
        assert self._process.stdin is not None
        self._pipes = (self._process.stdout, self._process.stdin)
        self._channel = Channel(*self._pipes)
        threading.Thread(target=self._listen, daemon=True).start()
        self.send((main, arguments))

    def send(self, message: object) -> None:
        with suppress(OSError):  # if the process has died, `_listen` reports it
            self._channel.send(message)

    def limit_time(self, seconds: float | None) -> None:
        """The clock runs in this process, so it also catches a hang in native code."""
        self.time_limit, self.deadline = seconds, time.monotonic() + (seconds or math.inf)

    def stop(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with suppress(OSError):
            self._pipes[1].close()

    def _listen(self) -> None:
        try:
            with self._pipes[0]:
                for message in self._channel:
                    self.inbox.put((self, message))
        finally:
            self.inbox.put((self, Death(self._process.wait())))


def next_message(children: Sequence[Child]) -> tuple[Any, Any]:
    """A child and its message, which is a `Death` if it has ended or is overdue."""
    while True:
        due = min(children, key=lambda child: child.deadline)
        wait = min(max(0, due.deadline - time.monotonic()), threading.TIMEOUT_MAX)
        try:
            child, message = due.inbox.get(timeout=wait)
        except queue.Empty:
            return due, Death(timeout=due.time_limit)
        if child not in children:  # one that we stopped still reports its death
            continue
        if isinstance(message, Death) and message.code in CANCELLED:
            raise KeyboardInterrupt  # a signal to every process can reach a child first
        return child, message


def in_fresh_process(timeout: float, function: Callable[..., Any], *arguments: object) -> Any:
    """What the function returns there, or a `Death`."""
    child = Child(queue.Queue(), _answer, function, *arguments)
    try:
        child.limit_time(timeout)
        return next_message([child])[1]
    finally:
        child.stop()


def _answer(channel: Channel, function: Callable[..., Any], *arguments: object) -> None:
    channel.send(function(*arguments))


def serve() -> None:
    """What a child runs."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":  # even a parent that is killed outright leaves no orphan
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # The user's code may print, or read its input, so messages use other file descriptors.
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    main, arguments = next(iter(channel))
    main(channel, *arguments)
