"""The results of one environment, and what they leave uncovered."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Mapping

from conformance.core.policies import POLICIES
from conformance.core.settings import EAGER, MODES
from conformance.results.cells import Cell

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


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
    device_model: str = ""  # of a GPU or a TPU, where the framework tells it

    @property
    def label(self) -> str:
        return self.name or f"keras-{self.keras}-{self.backend}-{self.device}"

    @property
    def versions(self) -> dict[str, str]:
        """Everything about an environment that could change a verdict."""
        return {
            **self.packages,
            "python": self.python,
            "keras": self.keras,
            "backend": self.backend,
            "device": self.device,
            "kernels": self.kernels,
            **({"device_model": self.device_model} if self.device_model else {}),
        }

    def with_version(self, library: str) -> str:
        return f"{library} {self.packages.get(library, '')}".rstrip()


@dataclass(frozen=True)
class Declared:
    """A target that the run collected. Its library may be unknown until it is built."""

    target: str
    library: str | None = None
    import_path: str | None = None  # if it is declared with a class of that library
    modes: tuple[str, ...] = ()  # if it comes from a run with fewer than the results have


@dataclass(frozen=True)
class Results:
    """`declared` and `checks` say what a whole run holds, so that shards can add up to one.

    The cells are kept in the order in which they are shown, which follows that of `checks`.
    """

    environment: Environment
    cells: tuple[Cell, ...]
    declared: tuple[Declared, ...]
    checks: tuple[str, ...]
    seed: int = 0
    interrupted: bool = False
    uncollected: tuple[str, ...] = ()  # test files whose targets, if any, are not `declared`
    # Each is None, or lacks a library, where the results do not say.
    measured_at: str | None = None
    profile: str | None = None
    version: str | None = None  # of keras-conformance
    public: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # import paths, by library

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", tuple(sorted(self.cells, key=self._display_order)))

    def _display_order(self, cell: Cell) -> tuple[Any, ...]:
        row = (cell.library, cell.target.casefold(), cell.target, MODES.index(cell.mode))
        return (*row, POLICIES.index(cell.policy), self.check_rank(cell.check), cell.check)

    def check_rank(self, check: str) -> int:
        """A check that the run does not list comes last."""
        return self.checks.index(check) if check in self.checks else len(self.checks)

    @cached_property
    def modes(self) -> tuple[str, ...]:
        return tuple(sorted({cell.mode for cell in self.cells})) or (EAGER,)

    @cached_property
    def gaps(self) -> list[tuple[Declared, str, str]]:
        """Each target, policy and mode that lacks a check which a whole run holds."""
        present = {(cell.target, cell.policy, cell.check, cell.mode) for cell in self.cells}
        modes = {entry.target: entry.modes for entry in self.declared}
        libraries = {entry.target: entry.library for entry in self.declared}
        libraries.update((cell.target, cell.library) for cell in self.cells)
        return [
            (Declared(target, library), policy, mode)
            for target, library in libraries.items()
            for mode in modes.get(target) or self.modes
            for policy in POLICIES
            if any((target, policy, check, mode) not in present for check in self.checks)
        ]

    @cached_property
    def import_paths(self) -> dict[str, str]:
        """By target, for those that have one."""
        return {one.target: one.import_path for one in self.declared if one.import_path}

    @property
    def may_lack_any_target(self) -> bool:
        """Unlike a gap, this cannot be laid to one library."""
        return self.interrupted or bool(self.uncollected)

    @property
    def partial(self) -> bool:
        return self.may_lack_any_target or bool(self.gaps)
