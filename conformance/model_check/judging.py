"""Make a target's cells, with no more diagnosis than the answer needs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterator

from conformance.core.targets import Target
from conformance.model_check.memory import reclaim
from conformance.model_check.plan import DECISIVE, Plan
from conformance.reproducers.commands import with_command
from conformance.results import causes
from conformance.results.cells import FAIL, WARN, Cell
from conformance.runner import Runner

_FOR_LIBRARIES = re.compile(r" \(floats\(\) and ints\(\).*\)")
_OUR_BUILD = re.compile(
    r"it uses (conformance itself|(Subject\.|Survey\.|a \w+ object).* written out)"
)


class _Enough(BaseException):
    def __init__(self, cell: Cell) -> None:
        self.cell = cell


class Judge:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.is_frugal = False  # whether to give memory back before each step
        self.runner = Runner(plan.settings, Path.cwd())

    def forget(self) -> None:
        """Let go of the builds and runs of a large model before making more."""
        self.runner = Runner(self.plan.settings, Path.cwd())
        if self.is_frugal:
            reclaim()

    def cells(self, target: Target, policy: str) -> Iterator[Cell]:
        for mode in self.plan.modes:
            for check in self.plan.checks:
                cell = self._until(_has_script, target, policy, check, mode)
                yield with_command(cell, self.plan.command(cell), _reworded)

    def verdict(self, target: Target, policy: str, check: str, mode: str) -> Cell:
        return self._until(
            lambda cell: cell.cause != causes.PROCESS_CRASH, target, policy, check, mode
        )

    def trial(self, target: Target, policy: str) -> list[Cell]:
        """Undiagnosed cells, up to the first that breaks."""
        cells = []
        for mode in self.plan.modes:
            for check in DECISIVE:
                cells.append(self.verdict(target, policy, check, mode))
                if breaks(cells[-1]):
                    return cells
        return cells

    def _until(
        self, is_enough: Callable[[Cell], bool], target: Target, policy: str, check: str, mode: str
    ) -> Cell:
        """The runner reports before each step. Its last, workarounds, is the recipe's job here."""

        def stop_early(cell: Cell) -> None:
            if is_enough(cell):
                raise _Enough(cell)
            if self.is_frugal:
                reclaim()

        try:
            return self.runner.cell(target, policy, check, mode, if_process_dies=stop_early)
        except _Enough as enough:
            return enough.cell


def _reworded(reason: str) -> str:
    return _OUR_BUILD.sub("it needs the model", _FOR_LIBRARIES.sub("", reason))


def _has_script(cell: Cell) -> bool:
    """Or the reason that there is none."""
    return cell.reproducer is not None and bool(cell.reproducer.script or cell.reproducer.reason)


def fails(cell: Cell) -> bool:
    return cell.check in DECISIVE and cell.status == FAIL


def breaks(cell: Cell) -> bool:
    """An output beyond 65504 is no layer's fault, and a `warn`. It still ruins a model."""
    return fails(cell) or (
        cell.status == WARN and cell.check in DECISIVE and cell.check != "dtypes"
    )
