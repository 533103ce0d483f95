"""Make SIGTERM, which is how CI cancels a job, do what Ctrl-C does."""

from __future__ import annotations

import os
import signal
import threading
from contextlib import contextmanager
from typing import Callable, Iterator

# The exit codes of a process that was asked to stop, which is no fault of what it was running.
CANCELLED = (-signal.SIGTERM, -signal.SIGINT)


class Cancellation:
    """A signal handler that interrupts once. A second SIGTERM must not cut the report short."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self.is_armed = True
        self._notify, self._pid = notify, os.getpid()

    def __call__(self, *signal_and_frame: object) -> None:
        if os.getpid() != self._pid:  # a fork inherits the handler, and is meant to die
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.kill(os.getpid(), signal.SIGTERM)
        elif self.is_armed:
            self.is_armed = False
            self._notify()
            raise KeyboardInterrupt


@contextmanager
def interrupting_on_sigterm(notify: Callable[[], None] = lambda: None) -> Iterator[Cancellation]:
    """A handler that somebody else has set stays in place."""
    handler, previous = Cancellation(notify), signal.getsignal(signal.SIGTERM)
    is_free = previous == signal.SIG_DFL or isinstance(previous, Cancellation)
    if is_free and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)
    try:
        yield handler
    finally:
        if signal.getsignal(signal.SIGTERM) is handler:
            signal.signal(signal.SIGTERM, previous)
