"""The results of one environment, and what they leave uncovered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterator, Mapping

from conformance.results.cells import Cell
from conformance.vocabulary import CHECKS, EAGER, POLICIES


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

    def missing(self) -> Iterator[tuple[Declared, str, str, str]]:
        """Each target, policy, check and mode that a whole run holds and this one lacks."""
        present = {(cell.target, cell.policy, cell.check, cell.mode) for cell in self.cells}
        modes = sorted({cell.mode for cell in self.cells}) or [EAGER]
        libraries = {entry.target: entry.library for entry in self.declared}
        libraries.update((cell.target, cell.library) for cell in self.cells)
        for target, library in libraries.items():
            for mode in modes:
                for policy in POLICIES:
                    for check in self.checks:
                        if (target, policy, check, mode) not in present:
                            yield Declared(target, library), policy, check, mode

    @property
    def partial(self) -> bool:
        return self.interrupted or next(self.missing(), None) is not None
