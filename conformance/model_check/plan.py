"""What to check a model with, from the user's choices."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from conformance.core.errors import require_choices
from conformance.core.policies import FLOAT32, MIXED_POLICIES, POLICIES
from conformance.core.settings import Settings
from conformance.core.targets import listed
from conformance.core.vocabulary import CHECKS, MODES
from conformance.results.cells import Cell
from conformance.runner import Runner

# Whether a model trains rests on these. The other checks are about uses that it may never see.
DECISIVE = ("forward", "dtypes", "gradient", "parity")


@dataclass(frozen=True)
class Plan:
    policies: Sequence[str]  # the mixed ones
    checks: Sequence[str]
    modes: Sequence[str]
    settings: Settings
    command: Callable[[Cell], str]  # that gives this cell again
    progress: Callable[[str], None] = lambda line: None


def plan_of(
    policies: Sequence[str],
    checks: Sequence[str],
    modes: Sequence[str],
    settings: Settings,
    command: Callable[[Cell], str],
) -> Plan:
    mixed = [policy for policy in chosen("policy", policies, POLICIES) if policy != FLOAT32]
    return Plan(
        mixed or MIXED_POLICIES,
        chosen("check", [*DECISIVE, *listed(checks)], CHECKS),
        chosen("mode", modes, MODES) or (Runner(settings, Path.cwd()).default_mode(),),
        settings,
        command,
    )


def chosen(kind: str, given: Sequence[str], valid: Sequence[str]) -> tuple[str, ...]:
    return require_choices(kind, listed(given), valid)
