"""Choose the cases of a model, and run them with no more diagnosis than the answer needs."""

from __future__ import annotations

import ctypes
import gc
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

from conformance.backends.backend import Backend
from conformance.backends.protocol import GRADIENT, State
from conformance.checks.registry import CHECKS, checks_of
from conformance.core.errors import require_choices
from conformance.core.policies import FLOAT32, MIXED_POLICIES, POLICIES, unquantized
from conformance.core.settings import MODES, Settings
from conformance.core.targets import Target, listed
from conformance.reproducers import Wording
from conformance.reproducers.commands import with_command
from conformance.results import causes
from conformance.results.cells import FAIL, WARN, Cell
from conformance.results.run import Declared, Results
from conformance.results.stamping import stamped
from conformance.runner import Runner
from conformance.runner.steps import BeforeStep, Verdict, add_location, add_script
from conformance.runner.supervision import Journal

_BATCH_NOISE = 0.1
EXCUSED = "So small an error in a vector rarely harms a training. To be sure, check with data."
_WORDING = Wording(live_objects="the model", gives_hints=False)

# Whether a model trains rests on these. The other checks are about uses that it may never see.
DECISIVE = tuple(name for name, check in CHECKS.items() if check.decides_for_models)


@dataclass(frozen=True)
class Plan:
    policies: Sequence[str]  # the mixed ones
    checks: Sequence[str]
    modes: Sequence[str]
    settings: Settings
    command: Callable[[Cell], str]  # the command that makes this cell again
    progress: Callable[[str], None] = lambda line: None
    journal: Journal = field(default_factory=Journal)  # is told each cell of the matrix


def plan_of(
    policies: Sequence[str],
    checks: Sequence[str],
    modes: Sequence[str],
    settings: Settings,
    command: Callable[[Cell], str],
) -> Plan:
    names = [unquantized(policy) for policy in listed(policies)]
    mixed = [policy for policy in chosen("policy", names, POLICIES) if policy != FLOAT32]
    held = checks_of(settings, chosen("check", [*DECISIVE, *listed(checks)], CHECKS))
    return Plan(
        mixed or MIXED_POLICIES,
        [name for name in held if not CHECKS[name].needs_compiler],  # the rest is `with_cost`'s
        chosen("mode", modes, MODES) or (Runner(settings, Path.cwd()).default_mode(),),
        settings,
        command,
    )


def chosen(kind: str, given: Sequence[str], valid: Iterable[str]) -> tuple[str, ...]:
    return require_choices(kind, listed(given), list(valid))


def results_of(cells: Sequence[Cell], backend: Backend, plan: Plan) -> Results:
    results = Results(
        backend.environment(),
        tuple(cells),
        tuple(dict.fromkeys(Declared(cell.target, cell.library) for cell in cells)),
        tuple(plan.checks),
        plan.settings.seed,
    )
    return stamped(results, plan.settings.profile)


class ModelRunner:
    """A `Runner` for the cases of a plan, which can give back a large model's memory."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.saves_memory = False  # whether to give memory back before each step
        self._runner = Runner(plan.settings, Path.cwd(), _WORDING)

    @property
    def backend(self) -> Backend:
        return self._runner.backend

    def free_memory(self) -> None:
        """Let go of the builds and runs of a large model before making more."""
        self._runner = Runner(self.plan.settings, Path.cwd(), _WORDING)
        self._reclaim()

    def cells(self, target: Target, policy: str) -> Iterator[Cell]:
        for mode in self.plan.modes:
            for check in self.plan.checks:
                judge = partial(self._verdict, target, policy, check, mode)
                case = (policy, check, mode)
                cell = self.plan.journal.cell((target.name,), case, judge, self._explain)
                cell = with_command(cell, self.plan.command(cell), "--no-isolation")
                self.plan.journal.tell(cell)
                yield cell

    def forward(self, target: Target, policy: str, repeats: bool = False) -> Cell:
        """The first case, undiagnosed. With `repeats` it runs even if its cell is known."""
        case = (policy, "forward", self.plan.modes[0])
        judge = partial(self._verdict, target, *case)
        return self.plan.journal.cell((target.name,), case, judge, repeats=repeats)

    def decisive_cells(self, target: Target, policy: str, kept: Sequence[str]) -> list[Cell]:
        """Undiagnosed cells, up to the first that breaks. `target` has `kept` in float32."""
        cells = []
        for mode in self.plan.modes:
            for check in DECISIVE:
                case = (policy, check, mode)
                judge = partial(self._verdict, target, *case)
                cells.append(self.plan.journal.cell((target.name, *kept), case, judge))
                if breaks(cells[-1]):
                    return cells
        return cells

    def _verdict(
        self, target: Target, policy: str, check: str, mode: str, announce: BeforeStep
    ) -> Verdict:
        def before_step(cell: Cell) -> None:
            announce(cell)
            self._reclaim()

        verdict = self._runner.verdict(target, policy, check, mode, before_step=before_step)
        if not _is_only_in_a_small_gradient(verdict):
            return verdict
        note = f"{verdict.cell.message} {EXCUSED}"
        plain = Cell(verdict.cell.library, target.name, policy, check, mode, message=note)
        return Verdict(replace(plain, measurements=verdict.cell.measurements))

    def _explain(self, verdict: Verdict, announce: BeforeStep) -> Cell:
        # Workarounds are left out, because the recipe is the way out for a model.
        for step in (add_location, add_script) if verdict.fault else ():
            announce(verdict.cell)
            self._reclaim()
            verdict = step(verdict)
        return verdict.cell

    def _reclaim(self) -> None:
        if self.saves_memory:
            _release_freed_memory()


def _is_only_in_a_small_gradient(verdict: Verdict) -> bool:
    """A bias sums terms that cancel, and one batch can leave that sum a few percent off."""
    outcome = verdict.fault.outcome if verdict.fault else None
    if outcome is None or outcome.deviation is None or outcome.status != FAIL:
        return False
    state = outcome.deviation.invocation.call.state or State()
    vectors = {GRADIENT + v.name for v in state.variables if v.values.ndim == 1}
    beyond = [t for t in outcome.measurements.get("tensors", ()) if t["error"] > t["budget"]]
    is_slight = outcome.deviation.error <= _BATCH_NOISE and outcome.tensor in vectors
    return is_slight and all(tensor["name"] in vectors for tensor in beyond)


def fails(cell: Cell) -> bool:
    return cell.check in DECISIVE and cell.status == FAIL


def breaks(cell: Cell) -> bool:
    """An output beyond 65504 is no layer's fault, and a `warn`. It still ruins a model."""
    is_only_slow = cell.check == "dtypes" or cell.cause == causes.MISSING_KERNEL
    return fails(cell) or (cell.status == WARN and cell.check in DECISIVE and not is_only_slow)


def _release_freed_memory() -> None:
    gc.collect()  # a build is a cycle of references
    # glibc keeps freed blocks of a few megabytes, which is the size of most weights.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    if trim is not None:
        trim(0)
