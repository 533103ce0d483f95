"""Keep each target on one xdist worker, where its cases share their builds."""

from __future__ import annotations

import re
from typing import Any, Callable

from xdist.scheduler import LoadScopeScheduling

from conformance.checks.registry import CHECKS
from conformance.core.policies import POLICIES
from conformance.core.settings import MODES

# What is left of a test id without this part names the target and the test's variant.
_CASE_PART = re.compile(
    rf"-({'|'.join(POLICIES)})-({'|'.join(CHECKS)})(-({'|'.join(MODES)}))?(?=-|\]$)"
)


class _CrashTolerant(LoadScopeScheduling):  # type: ignore[misc]
    def _decided_by(self, crashed: str, others: list[str]) -> list[str]:
        return []

    def remove_node(self, node: Any) -> str | None:
        """Unlike the base class, never run the test that killed the worker again."""
        workload = self.assigned_work.pop(node)
        waiting = [test for unit in workload.values() for test, done in unit.items() if not done]
        if not waiting:
            return None
        crashed: str = waiting[0]
        scope = self._split_scope(crashed)
        self.decided = self._decided_by(crashed, [t for t in waiting[1:] if t in workload[scope]])
        workload[scope].update(dict.fromkeys([crashed, *self.decided], True))
        self.workqueue.update((s, unit) for s, unit in workload.items() if not all(unit.values()))
        for other in self.assigned_work:
            self._reschedule(other)
        return crashed

    def _reschedule(self, node: Any) -> None:
        if node not in self.registered_collections:
            return
        # A worker starts a test only once it knows the next, so one short unit would stall it.
        while (
            self.workqueue
            and not node.shutting_down
            and self._pending_of(self.assigned_work[node]) < 2
        ):
            self._assign_work_unit(node)
        super()._reschedule(node)


def tolerate_crashes(scheduler: Any) -> None:
    """A project's `--dist loadfile`, or the like, would run a case that crashes for ever."""
    kind = type(scheduler)
    if issubclass(kind, LoadScopeScheduling) and not issubclass(kind, _CrashTolerant):
        scheduler.__class__ = type(kind.__name__, (_CrashTolerant, kind), {})


class TargetScheduling(_CrashTolerant):
    def __init__(self, config: Any, log: Any) -> None:
        super().__init__(config, log)
        # Says whether the crash of one test decides another, which then need not run.
        self.is_decided: Callable[[str, str], bool] = lambda crashed, other: False
        self.decided: list[str] = []
        self._positions: dict[str, int] = {}

    def _decided_by(self, crashed: str, others: list[str]) -> list[str]:
        return [test for test in others if self.is_decided(crashed, test)]

    def _split_scope(self, nodeid: str) -> str:
        return _CASE_PART.sub("", nodeid)

    # The base class's versions of these two methods go through every test on each call.
    def _assign_work_unit(self, node: Any) -> None:
        if not self._positions:
            self._positions = {test: index for index, test in enumerate(self.collection)}
        scope, unit = self.workqueue.popitem(last=False)
        self.assigned_work[node][scope] = unit
        node.send_runtest_some([self._positions[test] for test, done in unit.items() if not done])

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        test = self.collection[item_index]
        scope, workload = self._split_scope(test), self.assigned_work[node]
        workload[scope][test] = True
        if all(workload[scope].values()):
            del workload[scope]
        self._reschedule(node)
