"""What a watched training has shown, as the cells of three checks."""

from __future__ import annotations

import traceback
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Callable

from conformance.backends import load_backend
from conformance.backends.backend import Backend
from conformance.core.policies import FLOAT32, MIXED_POLICIES, POLICY
from conformance.core.settings import Settings
from conformance.core.wording import describe_error
from conformance.diagnosis.locations import SourceLocator
from conformance.models.layers import sublayers
from conformance.results import causes
from conformance.results.cells import BROKEN, ERROR, FAIL, PASS, SKIP, WARN, Cell, Reproducer
from conformance.results.run import Declared, Results
from conformance.results.stamping import stamped
from conformance.watching import saving
from conformance.watching.explaining import Inquiry
from conformance.watching.headroom import Forecast
from conformance.watching.rewinding import Incident
from conformance.watching.snapshots import LiveState

CHECKS = FINITE, SCALE, HEADROOM = "finite", "scale", "headroom"
_REPLAY = Reproducer(
    command="conformance.Watch.replay(model, directory)",
    reason="That reads the batch and the weights which watch.write(directory) saves.",
)


class Findings:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.cells: dict[str, Cell] = {}  # by check, for those that do not simply pass
        self.incident: Incident | None = None
        self.overflow: Forecast | None = None  # the latest
        self.validation = ""  # about the first one whose loss was not finite
        self.actions = ""
        self.steps, self.sees_loss = 0, True
        self.scalars: dict[str, float] = {}
        self.headroom: dict[str, Any] = {}
        self.find_policy()

    def find_policy(self) -> None:
        dtypes = {layer.compute_dtype for layer in sublayers(self.model).values()}
        self.policy = next(
            (p for p in MIXED_POLICIES if POLICY[p].compute_dtype in dtypes), FLOAT32
        )

    @cached_property
    def _backend(self) -> Backend:
        # A replay is about what did happen, so it takes the kernels that the training had.
        return load_backend(Settings(kernels="native"))

    def _cell(self, check: str, status: str, message: str, cause: str | None = None) -> Cell:
        name = str(self.model.name)
        return Cell(name, name, self.policy, check, status=status, cause=cause, message=message)

    def note(self, check: str, status: str, message: str, cause: str | None = None) -> None:
        self.cells[check] = self._cell(check, status, message, cause)

    def note_unexplained(self, message: str) -> None:
        self.note(FINITE, FAIL, message, causes.UNKNOWN)

    def note_own_fault(self, error: Exception, step: int) -> None:
        message = f"Watch stopped watching at step {step:,}: {describe_error(error)}"
        for check in CHECKS:
            cell = self._cell(check, ERROR, _scrubbed(message), causes.HARNESS_ERROR)
            self.cells.setdefault(check, replace(cell, evidence=_scrubbed(traceback.format_exc())))

    def explain(self, check: str, incident: Incident) -> Cell:
        cell = self._cell_of(check, incident)
        if incident.batch is None:
            more = (
                "Its batches are distributed, or on an accelerator already, so there is no replay."
            )
            cell = replace(cell, message=f"{cell.message} {more}")
        else:
            try:
                cell = self._inquire(incident, cell, Inquiry.non_finite) or cell
            except Exception as error:
                more = _scrubbed(f"The step cannot be replayed: {describe_error(error)}")
                cell = replace(cell, message=f"{cell.message} {more}")
        incident.recurs |= cell.cause != causes.UNKNOWN or cell.location is not None
        if saving.can_be_saved(incident):
            self.incident = incident
            cell = cell if cell.status == PASS else replace(cell, reproducer=_REPLAY)
        self.cells[check] = cell
        return cell

    def explain_stall(self, incident: Incident) -> Cell | None:
        cell = self._inquire(incident, self._cell_of(SCALE, incident), Inquiry.stall)
        if cell is not None:
            self.cells[SCALE] = cell
        return cell

    def _cell_of(self, check: str, incident: Incident) -> Cell:
        when = "By" if incident.batch is None else "At"
        cell = self._cell(check, FAIL, f"{when} step {incident.step:,}, {incident.symptom}.")
        return replace(cell, cause=causes.UNKNOWN, measurements={"step": incident.step})

    def _inquire(
        self, incident: Incident, cell: Cell, ask: Callable[[Inquiry], Cell | None]
    ) -> Cell | None:
        live = LiveState(self.model)
        now = live.read()
        try:
            live.write(incident.state)
            with self._backend.isolated():
                return ask(Inquiry(self._backend, self.model, incident, cell))
        finally:
            live.write(now)

    def _sound(self) -> dict[str, tuple[str, str]]:
        """The status and the message of each check, for when it has no finding."""
        steps, scalars = self.steps, self.scalars
        sound = dict.fromkeys(CHECKS, (SKIP, "No step was watched."))
        if steps:
            seen = "The loss and the" if self.sees_loss else "The step logs no loss. The"
            sound[FINITE] = PASS, f"{seen} weights stayed finite up to step {steps:,}."
            sound[SCALE] = SKIP, "No optimizer has a loss scale."
            sound[HEADROOM] = SKIP, "Headroom was not measured."
        if "loss_scale" in scalars:
            scale, skipped = scalars["loss_scale"], scalars["skipped_steps"]
            sound[SCALE] = PASS, f"The loss scale is {scale:g}. Skipped steps: {skipped:,.0f}."
        series = self.headroom.get("headroom", {}).items()
        rooms = [(room, name) for name, values in series for room in values if room is not None]
        if rooms:
            least, name = min(rooms)
            text = f"The least headroom was {least:.1f} doublings, in {name}."
            if self.overflow is not None:
                text += f" The overflow forecast for step {self.overflow.step:,} did not come."
            sound[HEADROOM] = PASS, text
        if FINITE in self.cells and self.cells[FINITE].status in BROKEN:
            # A training can break between two readings, which then show nothing of it.
            for check in (check for check in (SCALE, HEADROOM) if sound[check][0] == PASS):
                sound[check] = SKIP, f"No verdict, as the training broke. {sound[check][1]}"
        return sound

    def results(self) -> Results:
        scalars, forecast = self.scalars, self.overflow
        cells = {check: self._cell(check, *sound) for check, sound in self._sound().items()}
        if self.validation:
            text = f"{cells[FINITE].message} {self.validation}"
            cells[FINITE] = self._cell(FINITE, WARN, text, causes.UNKNOWN)
        cells.update(self.cells)
        broken = (cell for cell in self.cells.values() if cell.status in BROKEN)
        # An overflow may come somewhat later than was forecast.
        sound_until = min((c.measurements.get("step", 0) / 2 for c in broken), default=self.steps)
        if forecast is not None and sound_until <= forecast.step:
            cells[HEADROOM] = self._cell(HEADROOM, WARN, forecast.message, forecast.cause)
        scaling: dict[str, Any] = {
            key: scalars[key] for key in ("loss_scale", "skipped_steps") if key in scalars
        }
        for check, more in ((SCALE, scaling), (HEADROOM, self.headroom)):
            cells[check] = replace(cells[check], measurements={**cells[check].measurements, **more})
        declared = Declared(cells[FINITE].target, cells[FINITE].library)
        results = Results(self._backend.environment(), tuple(cells.values()), (declared,), CHECKS)
        return stamped(results, profile=None)


def _scrubbed(text: str) -> str:
    return SourceLocator(Path.cwd(), "", None, ()).scrub(text)
