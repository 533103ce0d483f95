"""Replace an xdist worker that has grown, since a framework never frees what it has compiled."""

from __future__ import annotations

import sys
from typing import Any

import pytest

from conformance.plugin.messages import message_of

_MOST_GROWTH = 768 * 2**20
# Libraries such as cuDNN load when a target first needs them, and a new worker would load them too.
_ACCELERATOR_LIBRARIES = 4 * 2**30
_SECONDS_TO_EXIT = 20


def peak_memory() -> int:
    """The most bytes that this process has held, or 0 on Windows, which does not tell."""
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


class WorkerRenewal:
    """For a scheduler that sends a worker whole targets, which it then finishes before it ends."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._allowed_growth = _MOST_GROWTH
        self._first_peaks: dict[Any, int] = {}  # after a case, so with the framework started
        self._grown: set[Any] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node, message = getattr(report, "node", None), message_of(report)
        if "run" in message and message["run"]["environment"]["device"] != "cpu":
            self._allowed_growth = _MOST_GROWTH + _ACCELERATOR_LIBRARIES
        peak = message.get("peak_memory")
        if node is None or peak is None or not node.gateway.spec.popen:
            return  # a remote worker may take only one connection
        if peak - self._first_peaks.setdefault(node, peak) > self._allowed_growth:
            self._grown.add(node)
            node.shutdown()

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """Only now, so that the new worker need not share the old one's accelerator."""
        session: Any = self._config.pluginmanager.getplugin("dsession")
        is_needed = session.sched.workqueue and not session.shuttingdown
        if node in self._grown and error is None and is_needed:
            node.gateway.exit()  # xdist would keep the process, and its memory, until the run ends
            node.gateway.join(_SECONDS_TO_EXIT)
            session._clone_node(node)
