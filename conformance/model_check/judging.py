"""Make a target's cells, with no more diagnosis than the answer needs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

from conformance.core.targets import Target
from conformance.model_check.memory import reclaim
from conformance.model_check.plan import DECISIVE, Plan
from conformance.reproducers.commands import with_command
from conformance.results.cells import FAIL, WARN, Cell
from conformance.runner import Runner
from conformance.runner.steps import Verdict, add_location, add_script

_FOR_LIBRARIES = re.compile(r" \(floats\(\) and ints\(\).*\)")
_OUR_BUILD = re.compile(
    r"it uses (conformance itself|(Subject\.|Survey\.|a \w+ object).* written out)"
)


class Judge:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.is_frugal = False  # whether to give memory back before each step
        self.runner = Runner(plan.settings, Path.cwd())

    def forget(self) -> None:
        """Let go of the builds and runs of a large model before making more."""
        self.runner = Runner(self.plan.settings, Path.cwd())
        self._reclaim()

    def cells(self, target: Target, policy: str) -> Iterator[Cell]:
        for mode in self.plan.modes:
            for check in self.plan.checks:
                verdict = self._verdict(target, policy, check, mode)
                # Workarounds are left out, because the recipe is the way out for a model.
                for step in (add_location, add_script) if verdict.fault else ():
                    self._reclaim()
                    verdict = step(verdict)
                yield with_command(verdict.cell, self.plan.command(verdict.cell), _reworded)

    def verdict(self, target: Target, policy: str, check: str, mode: str) -> Cell:
        return self._verdict(target, policy, check, mode).cell

    def trial(self, target: Target, policy: str) -> list[Cell]:
        """Undiagnosed cells, up to the first that breaks."""
        cells = []
        for mode in self.plan.modes:
            for check in DECISIVE:
                cells.append(self.verdict(target, policy, check, mode))
                if breaks(cells[-1]):
                    return cells
        return cells

    def _verdict(self, target: Target, policy: str, check: str, mode: str) -> Verdict:
        return self.runner.verdict(
            target, policy, check, mode, before_step=lambda cell: self._reclaim()
        )

    def _reclaim(self) -> None:
        if self.is_frugal:
            reclaim()


def _reworded(reason: str) -> str:
    return _OUR_BUILD.sub("it needs the model", _FOR_LIBRARIES.sub("", reason))


def fails(cell: Cell) -> bool:
    return cell.check in DECISIVE and cell.status == FAIL


def breaks(cell: Cell) -> bool:
    """An output beyond 65504 is no layer's fault, and a `warn`. It still ruins a model."""
    return fails(cell) or (
        cell.status == WARN and cell.check in DECISIVE and cell.check != "dtypes"
    )
