"""Undo what an exception leaves behind in a library's thread-local variables.

A context manager with no `finally` stays switched on once a crash has passed through it. Every
later check would then fail for that reason, while a user's process would have ended at the crash.
"""

from __future__ import annotations

import functools
import sys
import threading
from contextlib import contextmanager
from typing import Callable, Iterator


def saved_state(package: str) -> Callable[[], None]:
    """A function that puts the package's variables back as they are now."""
    before = [(vars(local), dict(vars(local))) for local in _thread_locals(package)]

    def restore() -> None:
        for state, values in before:
            state.clear()
            state.update(values)

    return restore


@contextmanager
def restored_after_a_crash(package: str) -> Iterator[None]:
    restore = saved_state(package)
    try:
        yield
    except Exception:
        restore()
        raise


@functools.lru_cache(maxsize=None)
def _thread_locals(package: str) -> list[threading.local]:
    modules = (m for name, m in list(sys.modules.items()) if name.partition(".")[0] == package)
    values = (value for m in modules for value in list(getattr(m, "__dict__", {}).values()))
    return [value for value in values if type(value) is threading.local]
