"""The one plain-text form of a finding: title, evidence, then the ways out."""

from __future__ import annotations

import functools
import textwrap
from typing import Iterator, Sequence

from conformance.core.policies import POLICIES
from conformance.core.vocabulary import CHECKS
from conformance.core.wording import first_of
from conformance.reporting.escaping import printable
from conformance.results.cells import ERROR, FAIL, WARN, Cell, Workaround
from conformance.results.findings import Finding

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


def describe_workaround(workaround: Workaround) -> str:
    share = workaround.matmul_share_16bit
    cost = "" if share is None else f"; {share:.0%} of matrix products stay 16-bit"
    return f"{workaround.summary.rstrip('.')} (verified{cost})."


def reach(finding: Finding) -> str:
    """The checks and policies that show the fault, and the other targets that have it."""
    checks = _listed([cell.check for cell in finding.cells], CHECKS, ", ", "every check")
    policies = _listed([cell.policy for cell in finding.cells], POLICIES, " and ", "every policy")
    others = finding.targets[1:]
    return f"{checks} under {policies}" + (f"; also in {first_few(others)}" if others else "")


def first_few(names: Sequence[str]) -> str:
    return first_of(names, _NAMES_SHOWN)


def _listed(names: list[str], known: tuple[str, ...], separator: str, all_of_them: str) -> str:
    return all_of_them if set(names) >= set(known) else separator.join(dict.fromkeys(names))


def explain_cell(cell: Cell) -> str:
    return explain_finding(Finding((cell,)))


def explain_finding(finding: Finding, directory: str | None = None, width: int = 100) -> str:
    """`directory` is where the report was written, if it was."""
    cell = finding.lead
    wrapped = functools.partial(_labelled, width)
    lines = [printable(title(cell)), "", *wrapped(cell.message, "  "), *wrapped(place(cell), "  ")]
    if cell.location is not None and cell.location.source:
        lines.append(f"    > {printable(cell.location.source)}")
    lines += [*wrapped(cell.evidence, "    "), ""]
    lines += wrapped(reach(finding), "  ", "Seen in") + wrapped(cell.known, "  ", "Known")
    lines += wrapped(finding.fix, "  ", "Fix")
    margin = " " * (2 + _LABEL_WIDTH)
    for workaround in cell.workarounds:
        lines += wrapped(describe_workaround(workaround), "  ", "Workaround")
        lines += [f"{margin}  {line}".rstrip() for line in _code_lines(workaround.snippet)]
    reproducer = cell.reproducer
    if reproducer is not None:
        if reproducer.script is not None and directory is not None:
            command = f"python {directory}/repro/{finding.name}.py"
        else:
            command = reproducer.command or ""
        lines.append(f"  {'Reproduce':{_LABEL_WIDTH}}{printable(command)}")
        lines += wrapped(reproducer.reason, margin)
    return "\n".join(lines)


def explain_briefly(finding: Finding, width: int) -> str:
    cell = finding.lead
    details = (cell.message, place(cell), f"Seen in {reach(finding)}")
    lines = [line for detail in details for line in _labelled(width, detail, "  ")]
    return "\n".join([printable(title(cell)), *lines])


def _labelled(width: int, text: str | None, indent: str, label: str = "") -> list[str]:
    first = indent + (label.ljust(_LABEL_WIDTH) if label else "")
    return wrap(text or "", width, first, " " * len(first))


def wrap(text: str, width: int, first_indent: str, later_indent: str) -> list[str]:
    """Paths and ids stay whole, to be copied."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=first_indent,
        subsequent_indent=later_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _code_lines(code: str) -> Iterator[str]:
    for line in code.splitlines():
        indent = len(line) - len(line.lstrip(" "))
        yield " " * indent + printable(line)
