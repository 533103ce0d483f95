"""The pytest face of a target: one case for each policy, check and mode."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, TypeVar

from conformance.core.errors import declaration_error
from conformance.core.targets import Target
from conformance.core.vocabulary import case_id

TARGETS_MARKER = "conformance_targets"

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Case:
    target: Target
    policy: str
    check: str
    mode: str
    _execute: Callable[[Case], None] = field(repr=False, compare=False)

    @property
    def id(self) -> str:
        return case_id(self.target.name, self.policy, self.check, self.mode)

    def run(self) -> None:
        """Run the check, record its cell, and pass, fail, xfail or skip the test."""
        __tracebackhide__ = True
        self._execute(self)


def parametrize(*targets: Target | Iterable[Target]) -> Callable[[Function], Function]:
    """Decorate a test that takes `case` and calls `case.run()`."""
    import pytest

    listed: list[Any] = []
    for entry in targets:
        listed += entry if isinstance(entry, Iterable) and not isinstance(entry, str) else [entry]
    strangers = [entry for entry in listed if not isinstance(entry, Target)]
    if strangers or not listed:
        got = f"a {type(strangers[0]).__name__}" if strangers else "no targets"
        raise declaration_error(
            f"conformance.parametrize() got {got}.",
            'Pass targets, as in parametrize(Target("Dense", build, inputs=[floats(8, 4)])).',
        )

    def decorate(test: Function) -> Function:
        marked = getattr(pytest.mark, TARGETS_MARKER).with_args(*listed)(test)
        decorated: Function = pytest.mark.mixed_precision(marked)
        return decorated

    return decorate
