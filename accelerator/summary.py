"""Set the device's cells beside the CPU's, and write the agreement and the measured steps."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from accelerator.measuring import TIMED_STEPS, Device, Encoder, Step
from conformance.core.files import write_atomically
from conformance.core.policies import FLOAT32
from conformance.reporting.escaping import markdown_text
from conformance.results.cells import BROKEN, COMPATIBLE, ERROR, SKIP, Cell
from conformance.results.run import Results
from conformance.results.storage import to_plain

_LONGEST_MESSAGE = 300


def _files(out: Path, is_rehearsal: bool) -> tuple[Path, Path]:
    stem = "rehearsal" if is_rehearsal else "accelerator"
    return out / f"{stem}.md", out / f"{stem}.json"


def remove_summary(out: Path, is_rehearsal: bool) -> None:
    """An earlier one must not stand in for that of a run which breaks."""
    for path in _files(out, is_rehearsal):
        path.unlink(missing_ok=True)


def _finding(cell: Cell) -> str:
    return f"{cell.outcome} at {cell.location}" if cell.location else cell.outcome


@dataclass(frozen=True)
class Summary:
    device: Device
    on_cpu: Results
    on_device: Results
    size: Encoder
    steps: Mapping[str, Step | str]  # by policy, with the reason for one that was not measured
    keyword: str
    suites_left_out: Sequence[str]
    seconds: float

    @property
    def is_rehearsal(self) -> bool:
        """It goes by where the cells were made, and not by what was asked for."""
        return self.on_device.environment.device == "cpu"

    @cached_property
    def _pairs(self) -> list[tuple[Cell, Cell]]:
        cpu = {cell.id: cell for cell in self.on_cpu.cells}
        return [(cpu[cell.id], cell) for cell in self.on_device.cells if cell.id in cpu]

    @cached_property
    def compared(self) -> list[tuple[Cell, Cell]]:
        """Two skips, or two errors, are no evidence that the sides agree."""
        return [(a, b) for a, b in self._pairs if not (a.status == b.status in (SKIP, ERROR))]

    @cached_property
    def disagreements(self) -> list[tuple[Cell, Cell]]:
        """The CPU's false passes come first, and a mere difference of cause or line last."""
        return sorted(
            ((a, b) for a, b in self.compared if _finding(a) != _finding(b)),
            key=lambda pair: (
                not (pair[0].status in COMPATIBLE and pair[1].status in BROKEN),
                pair[0].status == pair[1].status,
            ),
        )

    @cached_property
    def gaps(self) -> list[str]:
        """What keeps the run from being whole."""
        cells = (*self.on_cpu.cells, *self.on_device.cells)
        lone = len({cell.id for cell in cells}) - len(self._pairs)
        is_cut = self.on_cpu.may_lack_any_target or self.on_device.may_lack_any_target
        errors = [b.id for a, b in self._pairs if a.status == b.status == ERROR]
        kind = self.on_device.environment.device
        elsewhere = [
            cell.id
            for cell in self.on_device.cells
            if kind not in (cell.measurements.get("devices") or [kind])
        ]
        found = {
            "A run stopped early, or could not collect a file. Its log says which.": is_cut,
            f"{lone} cases ran on one side only.": lone,
            f"These are errors on both sides: {', '.join(errors)}.": errors,
            f"These left no result on the device: {', '.join(elsewhere)}.": elsewhere,
            "No case has a verdict on either side.": not self.compared,
        }
        unmeasured = {p: why for p, why in self.steps.items() if isinstance(why, str)}
        return [
            *(text for text, applies in found.items() if applies),
            *(f"No step was measured under {policy}. {why}" for policy, why in unmeasured.items()),
        ]

    @property
    def is_clean(self) -> bool:
        return not self.disagreements and not self.gaps

    def write(self, out: Path) -> str:
        """Returns the page."""
        page_path, data_path = _files(out, self.is_rehearsal)
        page = "\n".join([*self._heading(), *self._agreement(), *self._step_table(), ""])
        write_atomically(page_path, page)
        write_atomically(data_path, json.dumps(to_plain(self._data()), indent=1) + "\n")
        return page

    def _data(self) -> dict[str, Any]:
        def side(cell: Cell) -> dict[str, Any]:
            return {
                name: getattr(cell, name) for name in ("status", "cause", "location", "message")
            }

        return {
            "rehearsal": self.is_rehearsal,
            "device": self.device.name,
            "environment": self.on_device.environment,
            "selection": self.keyword,
            "seconds": self.seconds,
            "compared": len(self.compared),
            "agreeing": len(self.compared) - len(self.disagreements),
            "disagreements": [
                {"case": cpu.id, "cpu": side(cpu), "device": side(other)}
                for cpu, other in self.disagreements
            ],
            "gaps": self.gaps,
            "encoder": self.size._asdict(),
            "steps": {p: s._asdict() for p, s in self.steps.items() if isinstance(s, Step)},
        }

    def _heading(self) -> Iterator[str]:
        if self.is_rehearsal:
            yield "# Rehearsal on a CPU: no GPU or TPU ran\n"
            yield "The CPU's own kernels played the device. No figure here is an accelerator's.\n"
        else:
            yield f"# {markdown_text(self.device.name)} against the CPU\n"
        environment = self.on_device.environment
        packages = ", ".join(map(environment.with_version, environment.packages))
        yield f"Python {environment.python}, {packages}. It took {self.seconds:.0f} s.\n"
        if self.keyword:
            yield f"Only the cases that match this ran: {markdown_text(self.keyword)}\n"
        if self.suites_left_out:
            yield f"These suites are not installed: {', '.join(self.suites_left_out)}.\n"
        if self.gaps:
            yield "**The run is incomplete.**\n"
            yield from (f"- {markdown_text(gap, 10 * _LONGEST_MESSAGE)}" for gap in self.gaps)
            yield ""

    def _agreement(self) -> Iterator[str]:
        total, targets = len(self.compared), {cell.target for cell, _ in self.compared}
        same_status = sum(a.status == b.status for a, b in self.compared)
        yield "## Agreement\n"
        yield (
            f"Of {total} cases on {len(targets)} targets, {same_status} have the same status, and "
            f"{total - len(self.disagreements)} the same cause and line too. Another "
            f"{len(self._pairs) - total} have a verdict on neither side.\n"
        )
        if self.disagreements:
            other = "With the CPU's own kernels" if self.is_rehearsal else "On the device"
            yield f"| Case | On the CPU | {other} |\n|---|---|---|"
            for pair in self.disagreements:
                texts = (pair[0].id, *(f"{_finding(cell)}. {cell.message}" for cell in pair))
                yield f"| {' | '.join(markdown_text(t, _LONGEST_MESSAGE) for t in texts)} |"
            yield ""

    def _step_table(self) -> Iterator[str]:
        size, reference = self.size, self.steps.get(FLOAT32)
        yield f"## A training step{' on the CPU' * self.is_rehearsal}\n"
        yield (
            f"A transformer of depth {size.blocks} and width {size.width}, on {size.batch_size} "
            f"sequences of {size.length} tokens. The time is the median of {TIMED_STEPS} steps.\n"
        )
        yield "| Policy | Time | Against float32 | Peak memory | Against float32 |"
        yield "|---|---|---|---|---|"
        for policy, step in self.steps.items():
            columns = []
            for field, unit in zip(Step._fields, ("ms", "MiB")):
                value, base = (getattr(one, field, None) for one in (step, reference))
                columns.append(f"{value:,.1f} {unit}" if value else "not measured")
                columns.append(f"{value / base:.2f}" if value and base else "")
            yield f"| {policy} | {' | '.join(columns)} |"
