"""Every check that a module of this package declares, and the order in which they must run."""

from __future__ import annotations

import pkgutil
from importlib import import_module
from typing import Collection

from conformance import checks
from conformance.checks.declaration import Check, Rule
from conformance.core.errors import ConformanceError
from conformance.core.kinds import LAYER
from conformance.core.policies import FLOAT32
from conformance.core.settings import Settings

_RUNS_THE_CHECKS = ("registry", "verdicts")


def _declared_checks() -> tuple[dict[str, Check], dict[tuple[str, str], Rule]]:
    """The checks by name, and the rule of each by its name and a kind of target."""
    names = (module.name for module in pkgutil.iter_modules(checks.__path__))
    modules = [import_module(f"{checks.__name__}.{n}") for n in names if n not in _RUNS_THE_CHECKS]
    found = [value for m in modules for value in vars(m).values() if isinstance(value, Check)]
    found.sort(key=lambda check: (check.order, LAYER in check.kinds))
    named = {check.name: check for check in found}
    rules = {(check.name, kind): check.rule for check in found for kind in check.kinds}
    for check in found:
        is_well_named = check.name.isidentifier() and all(
            rules[check.name, kind] is check.rule for kind in check.kinds
        )
        if not is_well_named or check.rests_on not in (None, *named):
            raise ValueError(
                f"The check {check.name!r} needs a one-word name of its own, and may rest "
                "only on a check that exists."
            )
    return named, rules


CHECKS, _RULES = _declared_checks()


def checks_of(settings: Settings, chosen: Collection[str] = ()) -> tuple[str, ...]:
    """Those that a run holds: the chosen ones or else all, and `cost` just if a GPU is named."""
    if settings.compile_for is None and any(CHECKS[name].needs_compiler for name in chosen):
        raise ConformanceError(
            "no-gpu-named",
            "The cost check compiles a step for a GPU, and none is named.",
            "Add --compile-for h100. In pytest it is --conformance-compile-for, and in Python "
            "compile_for=.",
        )
    return tuple(
        name
        for name, check in CHECKS.items()
        if (settings.compile_for if check.needs_compiler else name in (chosen or CHECKS))
    )


USUAL_CHECKS = checks_of(Settings())


def rule_for(check: str, kind: str) -> Rule | None:
    return CHECKS[check].rule if kind in CHECKS[check].kinds else _RULES.get((check, kind))


def foundations(check: str) -> tuple[str, ...]:
    """The checks that must hold, under the same policy, before this one means anything."""
    below = CHECKS[check].rests_on
    return () if below is None else (*foundations(below), below)


def prerequisites(check: str, policy: str) -> list[tuple[str, str]]:
    """The checks and policies that a case works out first, in order, ending with its own."""
    chain = [*foundations(check), check]
    steps = [("forward", FLOAT32), *((name, p) for p in (FLOAT32, policy) for name in chain)]
    return list(dict.fromkeys(steps))


def skip_reason(foundation: str, policy: str) -> str:
    return f"Rests on {foundation}, which fails under {policy}."
