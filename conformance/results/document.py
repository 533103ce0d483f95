"""The results of one environment, and what they leave uncovered."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Mapping

from conformance.core.policies import POLICIES
from conformance.core.vocabulary import CHECKS, EAGER
from conformance.results.cells import Cell


@dataclass(frozen=True)
class Environment:
    python: str
    keras: str
    backend: str
    device: str
    packages: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    kernels: str = "native"
    notes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name or f"keras-{self.keras}-{self.backend}-{self.device}"

    def with_version(self, library: str) -> str:
        return f"{library} {self.packages.get(library, '')}".rstrip()


@dataclass(frozen=True)
class Declared:
    """A target that the run collected. Its library may be unknown until it is built."""

    target: str
    library: str | None = None


@dataclass(frozen=True)
class Results:
    """`declared` and `checks` say what a whole run holds, so that shards can add up to one."""

    environment: Environment
    cells: tuple[Cell, ...] = ()
    declared: tuple[Declared, ...] = ()
    checks: tuple[str, ...] = CHECKS
    seed: int = 0
    interrupted: bool = False

    @cached_property
    def gaps(self) -> list[tuple[Declared, str, str]]:
        """Each target, policy and mode that lacks a check which a whole run holds."""
        present = {(cell.target, cell.policy, cell.check, cell.mode) for cell in self.cells}
        modes = sorted({cell.mode for cell in self.cells}) or [EAGER]
        libraries = {entry.target: entry.library for entry in self.declared}
        libraries.update((cell.target, cell.library) for cell in self.cells)
        return [
            (Declared(target, library), policy, mode)
            for target, library in libraries.items()
            for mode in modes
            for policy in POLICIES
            if any((target, policy, check, mode) not in present for check in self.checks)
        ]

    @property
    def partial(self) -> bool:
        return self.interrupted or bool(self.gaps)
