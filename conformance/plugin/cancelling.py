"""End a run that has targets on SIGTERM, as pytest does on Ctrl-C."""

from __future__ import annotations

import signal
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from conformance.core.cancelling import interrupting_on_sigterm


class Canceller:
    """It belongs to the process that reports. A worker keeps SIGTERM's default, and dies."""

    def __init__(self, config: pytest.Config) -> None:
        self._session: pytest.Session | None = None
        self._workers: list[Any] = []
        self._stack = ExitStack()
        self._handler: Any = None
        config.add_cleanup(self._stack.close)

    def arm(self) -> None:
        """Call this once the run is known to be ours."""
        if self._handler is None:
            self._handler = self._stack.enter_context(interrupting_on_sigterm(self._stop))

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._workers.append(node)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Any:
        if self._handler is not None:
            self._handler.is_armed = False  # all that is left is to write the results
        yield

    def _stop(self) -> None:
        if self._session is not None:  # Python drops an exception that is raised in a finalizer
            self._session.shouldstop = "SIGTERM"
        # Ctrl-C reaches the workers too. Without it, xdist would wait for their current cases.
        for process in filter(None, map(process_of, self._workers)):
            with suppress(OSError, ValueError):
                process.send_signal(signal.SIGINT)


def process_of(worker: Any) -> Any:
    """The `Popen` behind an xdist worker, or None if it has none."""
    return getattr(worker.gateway._io, "popen", None)
