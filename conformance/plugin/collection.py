"""Turn declared targets into pytest cases, and select those that this run holds."""

from __future__ import annotations

import functools
import itertools
import os
from collections import Counter, defaultdict
from typing import Any, Callable, Iterator, NamedTuple, Sequence, Union

import pytest

from conformance.core.errors import ConformanceError, declaration_error
from conformance.core.packages import declared_library, distribution_of, import_path
from conformance.core.settings import case_id
from conformance.core.targets import TARGETS_MARKER, Case, Target
from conformance.plugin import unittest_cases, variants
from conformance.plugin.options import Options, names_marker
from conformance.results.classes import class_in_name

PRETRAINED = "pretrained"
_WORKER_TIMEOUT = 600.0

Node = Union[pytest.Item, pytest.Collector]


class Plan(NamedTuple):
    """The case of one test item, and the variant of the test that runs it."""

    case: Case
    variant: str  # such as "[causal]", or "" if the test has no variants
    builds_afresh: bool
    has_set_up: bool

    @property
    def name(self) -> str:
        """The target's name in results and baselines."""
        return self.case.target.name + self.variant


class _Test(NamedTuple):
    """One variant of one test, which alone may use its targets' names."""

    function: str
    parameters: tuple[str, ...]


_PLAN = pytest.StashKey[Plan]()


def plan_of(item: Node) -> Plan | None:
    return item.stash.get(_PLAN, None)


class Collector:
    def __init__(
        self, options: Options, execute: Callable[[Case], None], modes: Sequence[str]
    ) -> None:
        self._options, self._execute, self._modes = options, execute, modes
        self._targets: dict[str, tuple[Target, _Test]] = {}
        self._expected: dict[Target, str] = {}  # the file of each target that a decorator was given
        self._collected: set[Target] = set()
        self._paths: dict[Target, str | None] = {}  # as a decorator's `public` gives them
        self.public: set[str] = set()

    def expect(self, file: str, targets: Sequence[Target]) -> None:
        self._expected.update(dict.fromkeys(targets, file))

    def overlooked(self) -> list[str]:
        """The targets whose test pytest did not collect, as when a later one has the same name."""
        return [
            f"the test of {target.name} in {file}"
            for target, file in self._expected.items()
            if target not in self._collected
        ]

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        cases = self._cases(metafunc.definition, "case" in metafunc.fixturenames)
        parameters = [
            pytest.param(
                case, id=case.id, marks=[getattr(pytest.mark, m) for m in case.target.marks]
            )
            for case in cases
        ]
        metafunc.parametrize("case", parameters)

    def _cases(self, test: pytest.Item, takes_case: bool) -> list[Case]:
        if not takes_case:
            raise declaration_error(
                f"{test.name} takes no `case`.", "Give it that parameter, and call case.run()."
            )
        targets: list[Target] = []
        for marker in test.iter_markers(TARGETS_MARKER):
            public = marker.kwargs.get("public", {})
            self.public.update(public.values())
            self._paths.update({one: public.get(class_in_name(one.name)) for one in marker.args})
            targets += marker.args
        for name, count in Counter(target.name for target in targets).items():
            if count > 1:
                raise _duplicate(name, test.nodeid)
        self._collected.update(targets)
        choices = (targets, self._modes, self._options.policies, self._options.checks)
        return [
            Case(target, policy, check, mode, self._execute)
            for target, mode, policy, check in itertools.product(*choices)
        ]

    def plan(self, nodes: Sequence[Node]) -> list[Node]:
        """Give each case of a module or class its plan, before any option can drop some."""
        planned: list[Node] = []
        for test, group in itertools.groupby(nodes, _test_with_targets):
            items: list[Any] = list(group)
            planned += items if test is None else self._plan_test(items)
        return planned

    def _plan_test(self, items: Sequence[pytest.Function]) -> list[pytest.Function]:
        """The items come back target by target, since the cases of one share their builds."""
        first = items[0]
        function = f"{first.parent.nodeid if first.parent else ''}::{first.originalname}"
        class_ids, afresh = variants.class_ids(first), variants.has_short_lived_fixture(first)
        has_set_up = first.cls is not None or bool(variants.fixtures_asked_for(first))
        found = [
            (item, case, variants.parameter_ids(item, case)) for item, case in self._expand(items)
        ]
        has_several = len({parameters for _, _, parameters in found}) > 1
        by_name: dict[str, list[pytest.Function]] = defaultdict(list)
        for item, case, parameters in found:
            ids = (*class_ids, *parameters) if has_several else class_ids
            variant = f"[{'-'.join(ids)}]" if ids else ""
            plan = item.stash[_PLAN] = Plan(case, variant, afresh, has_set_up or bool(variant))
            test = _Test(function, parameters)
            _, owner = self._targets.setdefault(plan.name, (case.target, test))
            if owner != test:
                raise _duplicate(plan.name, owner.function)
            if plan.variant:  # so that -k finds it by the name that reports give
                item.extra_keyword_matches.add(
                    case_id(plan.name, case.policy, case.check, case.mode)
                )
            by_name[plan.name].append(item)
        return [item for own in by_name.values() for item in own]

    def _expand(self, items: Sequence[pytest.Function]) -> Iterator[tuple[pytest.Function, Case]]:
        for item in items:
            if not unittest_cases.is_unittest(item):
                yield item, item.callspec.params["case"]  # type: ignore[misc]
            elif not unittest_cases.is_for_one_case(item):
                for case in self._cases(item, unittest_cases.takes_case(item)):
                    yield unittest_cases.item_for(item, case), case

    def select(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Drop other shards' targets, and pretrained ones unless they were asked for."""
        with_pretrained = names_marker(config, PRETRAINED)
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
            plan = plan_of(item)
            (kept if plan is None or plan.name in in_shard else dropped).append(item)
        if dropped:
            config.hook.pytest_deselected(items=dropped)
            items[:] = kept

    def declared(self) -> list[tuple[str, str | None, str | None]]:
        declared = []
        for name, (target, _) in self._targets.items():
            path = self._paths[target] or import_path(target)
            library = declared_library(target) or (path and distribution_of(path))
            declared.append((name, library, path))
        return declared


def _test_with_targets(node: Node) -> str | None:
    if isinstance(node, pytest.Function) and node.get_closest_marker(TARGETS_MARKER):
        return node.originalname
    return None


def _duplicate(name: str, other: str) -> ConformanceError:
    return ConformanceError(
        "duplicate-target",
        f"Two targets are named {name!r}; the other is in {other}.",
        "Rename one: test ids, results and baselines go by name.",
    )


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
