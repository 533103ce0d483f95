"""Turn declared targets into pytest cases, and select those that this run holds."""

from __future__ import annotations

import functools
import itertools
import os
from typing import Any, Callable, Sequence

import pytest

from conformance.core.errors import ConformanceError, declaration_error
from conformance.core.packages import declared_library
from conformance.core.targets import Case, Target
from conformance.plugin.options import Options

PRETRAINED = "pretrained"
_WORKER_TIMEOUT = 600.0


def case_of(item: pytest.Item) -> Case | None:
    case = getattr(getattr(item, "callspec", None), "params", {}).get("case")
    return case if isinstance(case, Case) else None


class Collector:
    def __init__(
        self, options: Options, execute: Callable[[Case], None], modes: Sequence[str]
    ) -> None:
        self._options, self._execute, self._modes = options, execute, modes
        self._targets: dict[str, tuple[Target, str]] = {}

    def parametrize(self, metafunc: pytest.Metafunc, targets: Sequence[Target]) -> None:
        test = metafunc.definition.nodeid
        if "case" not in metafunc.fixturenames:
            raise declaration_error(
                f"{metafunc.definition.name} takes no `case`.",
                "Give it that parameter, and call case.run().",
            )
        for target in targets:
            if target.name in self._targets:
                raise ConformanceError(
                    "duplicate-target",
                    f"Two targets are named {target.name!r}; the other is in "
                    f"{self._targets[target.name][1]}.",
                    "Rename one: test ids, results and baselines go by name.",
                )
            self._targets[target.name] = (target, test)
        options = self._options
        cases = itertools.product(targets, self._modes, options.policies, options.checks)
        metafunc.parametrize("case", [self._parameter(*case) for case in cases])

    def _parameter(self, target: Target, mode: str, policy: str, check: str) -> Any:
        case = Case(target, policy, check, mode, self._execute)
        return pytest.param(case, id=case.id, marks=[getattr(pytest.mark, m) for m in target.marks])

    def select(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Drop other shards' targets, and pretrained ones unless they were asked for."""
        with_pretrained = _asks_for_pretrained(config)
        self._targets = {
            name: entry
            for name, entry in self._targets.items()
            if with_pretrained or PRETRAINED not in entry[0].marks
        }
        index, count = self._options.shard
        in_shard = set(sorted(self._targets)[index - 1 :: count])
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            case = case_of(item)
            (kept if case is None or case.target.name in in_shard else dropped).append(item)
        if dropped:
            config.hook.pytest_deselected(items=dropped)
            items[:] = kept

    def declared(self) -> list[tuple[str, str | None]]:
        return [(name, declared_library(target)) for name, (target, _) in self._targets.items()]


def _asks_for_pretrained(config: pytest.Config) -> bool:
    expression = config.getoption("markexpr")
    return PRETRAINED in expression.replace(f"not {PRETRAINED}", "")


def limit_time(config: pytest.Config, item: pytest.Item) -> None:
    """Give a case on a worker a timeout that kills the worker: a signal cannot stop a kernel."""
    is_on_worker = hasattr(config, "workerinput") and "timeout_method" in config.option
    if is_on_worker and item.get_closest_marker("timeout") is None:
        item.add_marker(_timeout_marker(case_timeout(config)))


def case_timeout(config: pytest.Config) -> float:
    """In seconds, as pytest-timeout's options give it. 0 is no limit."""
    if "timeout_method" not in config.option:
        return _WORKER_TIMEOUT
    given = config.getoption("timeout")
    if given is None:
        given = os.environ.get("PYTEST_TIMEOUT") or config.getini("timeout") or _WORKER_TIMEOUT
    return max(float(given), 0)


@functools.lru_cache(maxsize=None)
def _timeout_marker(seconds: float) -> pytest.MarkDecorator:
    marker: pytest.MarkDecorator = pytest.mark.timeout(seconds, method="thread")
    return marker
