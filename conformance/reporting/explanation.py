"""What every format says: each finding in words, the table of targets, and how the run was made."""

from __future__ import annotations

import functools
import shlex
from typing import NamedTuple, Sequence

from conformance.core.policies import POLICIES
from conformance.core.settings import EAGER
from conformance.core.wording import first_of, operand
from conformance.reporting.escaping import (
    has_several_lines,
    printable,
    printable_command,
    printable_lines,
    wrap,
)
from conformance.results.cells import ERROR, FAIL, SKIP, WARN, Cell, Workaround, verdict
from conformance.results.findings import Finding
from conformance.results.run import Environment, Results
from conformance.results.summary import not_checked

_VERBS = {FAIL: "fails", ERROR: "has no verdict", WARN: "has a warning"}
_LABEL_WIDTH = 12
_NAMES_SHOWN = 6


def title(cell: Cell) -> str:
    return f"{cell.target} {_VERBS[cell.status]} under {cell.policy}: {cell.cause}"


def place(cell: Cell) -> str | None:
    location = cell.location
    if location is None:
        return None
    function = f" in {location.function}" if location.function else ""
    return f"{location}{function}" + (
        f" (sublayer {location.sublayer})" if location.sublayer else ""
    )


def how_verified(workaround: Workaround) -> str:
    gaps = {"still fails": workaround.still_fails, "not checked on": workaround.not_checked}
    limits = [f"{what} {', '.join(checks)}" for what, checks in gaps.items() if checks]
    return f"mends this failure, but {'; '.join(limits)}" if limits else "verified"


def describe_workaround(workaround: Workaround) -> str:
    share, facts = workaround.matmul_share_16bit, [how_verified(workaround)]
    facts += [] if share is None else [f"{share:.0%} of matrix products stay 16-bit"]
    note = f" {workaround.note}" if workaround.note else ""
    return f"{workaround.summary.rstrip('.')} ({'; '.join(facts)}).{note}"


def seen_in(finding: Finding) -> str:
    """The checks and policies that show the fault, and the other targets and lines that have it."""
    checks = dict.fromkeys(cell.check for cell in finding.cells)
    policies = dict.fromkeys(cell.policy for cell in finding.cells)
    # In a run of only a few checks, their names say more than "every check" does.
    is_everywhere = finding.is_in_every_check and len(checks) > _NAMES_SHOWN
    where = "every check" if is_everywhere else ", ".join(checks)
    under = "every policy" if len(policies) == len(POLICIES) else " and ".join(policies)
    others = {"in": finding.targets[1:], "at": finding.lines[1:]}
    more = (f"; also {word} {first_few(names)}" for word, names in others.items() if names)
    return f"{where} under {under}{''.join(more)}"


def first_few(names: Sequence[str]) -> str:
    return first_of(names, _NAMES_SHOWN)


def explain_cell(cell: Cell) -> str:
    return explain_finding(Finding((cell,)))


def explain_finding(finding: Finding, directory: str | None = None, width: int = 100) -> str:
    """Title, evidence, then the ways out. `directory` holds the report, if one was written."""
    cell = finding.main_cell
    wrapped = functools.partial(_labelled, width)
    lines = [printable(title(cell)), "", *wrapped(cell.message, "  "), *wrapped(place(cell), "  ")]
    if cell.location is not None and cell.location.source:
        lines.append(f"    > {printable(cell.location.source)}")
    if cell.evidence and has_several_lines(cell.evidence):
        lines += [f"    {line}".rstrip() for line in printable_lines(cell.evidence)]
    else:
        lines += wrapped(cell.evidence, "    ")
    lines.append("")
    lines += wrapped(seen_in(finding), "  ", "Seen in") + wrapped(cell.known, "  ", "Known")
    lines += wrapped(finding.fix, "  ", "Fix")
    margin = " " * (2 + _LABEL_WIDTH)
    for workaround in cell.workarounds:
        lines += wrapped(describe_workaround(workaround), "  ", "Workaround")
        lines += [f"{margin}  {line}".rstrip() for line in printable_lines(workaround.snippet)]
    reproducer = cell.reproducer
    if reproducer is not None:
        if reproducer.script is not None and directory is not None:
            command = shlex.join(["python", operand(f"{directory}/repro/{finding.name}.py")])
        else:
            command = reproducer.command or ""
        lines.append(f"  {'Reproduce':{_LABEL_WIDTH}}{printable_command(command)}")
        lines += wrapped(reproducer.reason, margin)
    return "\n".join(lines)


def explain_briefly(finding: Finding, width: int) -> str:
    cell = finding.main_cell
    fix = cell.fix and f"Fix: {cell.fix}"
    details = (cell.message, place(cell), f"Seen in {seen_in(finding)}", fix)
    lines = [line for detail in details for line in _labelled(width, detail, "  ")]
    return "\n".join([printable(title(cell)), *lines])


def _labelled(width: int, text: str | None, indent: str, label: str = "") -> list[str]:
    first = indent + (label.ljust(_LABEL_WIDTH) if label else "")
    return wrap(text or "", width, first, " " * len(first))


class Entry(NamedTuple):
    """What the table shows for one target under one policy."""

    status: str
    checks: tuple[str, ...]  # those that have this status, if it needs explaining

    def __str__(self) -> str:
        return self.status + (f" ({', '.join(self.checks)})" if self.checks else "")


def policies_of(results: Results) -> list[str]:
    return [policy for policy in POLICIES if any(cell.policy == policy for cell in results.cells)]


def table_rows(results: Results) -> dict[str, dict[str, dict[str, Entry]]]:
    """By library, row name and policy."""
    groups: dict[str, dict[str, dict[str, list[Cell]]]] = {}
    for cell in results.cells:
        rows = groups.setdefault(cell.library, {})
        rows.setdefault(_row_name(cell), {}).setdefault(cell.policy, []).append(cell)
    return {
        library: {row: {p: _entry(c) for p, c in cells.items()} for row, cells in rows.items()}
        for library, rows in groups.items()
    }


def _row_name(cell: Cell) -> str:
    return cell.target if cell.mode == EAGER else f"{cell.target} [{cell.mode}]"


def _entry(cells: list[Cell]) -> Entry:
    status = verdict(cells)
    if status == SKIP and any(cell.status != SKIP for cell in cells):
        return Entry(status, tuple(cell.check for cell in cells if cell.not_compared))
    checks = tuple(cell.check for cell in cells if cell.status == status)
    is_telling = status in (FAIL, WARN) or (status == ERROR and len(checks) < len(cells))
    return Entry(status, checks if is_telling else ())


def describe_environment(environment: Environment) -> str:
    widened = environment.kernels == "accelerator"
    device = environment.device + f" ({environment.device_model})" * bool(environment.device_model)
    return (
        f"Keras {environment.keras} on {environment.backend}, Python {environment.python}, "
        f"{device} with {'accelerator arithmetic' if widened else 'native kernels'}."
    )


def describe_run(results: Results) -> list[str]:
    """What a reader must know about how the run was made."""
    lines = [describe_environment(results.environment), *results.environment.notes]
    if results.partial:
        why = "was interrupted" if results.interrupted else "left out some of the declared cases"
        if results.uncollected:
            why = f"did not collect {first_few(results.uncollected)}"
        lines.append(f"Partial: the run {why}, so a verdict covers only the checks that ran.")
    if any(cell.not_searched for cell in results.cells):
        lines.append("Not searched: inputs beyond the declared ones, for some targets or for all.")
    return [*lines, *describe_not_checked(results)]


def describe_notes(results: Results) -> list[str]:
    """A line for each note, however many targets have it."""
    by_message: dict[str, dict[str, None]] = {}
    for cell in results.cells:
        if cell.is_note:
            by_message.setdefault(cell.message, {})[cell.target] = None
    return [f"{first_few(list(targets))}: {message}" for message, targets in by_message.items()]


def describe_not_checked(results: Results) -> list[str]:
    """A line for each reason why targets were never compared with float32."""
    by_reason: dict[str, dict[str, list[str]]] = {}
    for cell in not_checked(results.cells):
        by_reason.setdefault(cell.message, {}).setdefault(_row_name(cell), []).append(cell.policy)
    lines = []
    for reason, rows in by_reason.items():
        names = [
            row if len(under) > 1 else f"{row} under {under[0]}" for row, under in rows.items()
        ]
        lines.append(f"Not checked: {first_few(names)}. {reason}")
    return lines
