"""Say what a patch does and what it leaves: as a pull request's description, and in a terminal."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, Iterator, Sequence

from conformance.checks.registry import CHECKS
from conformance.core.policies import MIXED_POLICIES
from conformance.core.wording import first_of
from conformance.fixing.changes import Edit, Hunk
from conformance.fixing.library_tests import TestRun
from conformance.fixing.patches import diff_text, relative_path, root_of
from conformance.fixing.search import Left
from conformance.fixing.trials import is_better, needs_mending, question_of
from conformance.fixing.workflow import Fixes
from conformance.reporting.escaping import (
    fenced,
    markdown_text,
    markdown_with_code,
    one_line,
    printable,
    wrap,
)
from conformance.reporting.explanation import describe_run, first_few, place, title
from conformance.results.cells import BROKEN, Cell, verdict
from conformance.results.findings import fault_of
from conformance.results.run import Results

_MOST_CELLS = 12
_MOST_TARGETS = 12
_WIDTH = 100


def pull_request(fixes: Fixes, results: Results, directory: Path, tests: Sequence[str]) -> str:
    """`tests` has a sentence about the library's own tests, if they were run."""
    blocks = ["# Fix mixed precision", markdown_text(summary(fixes))]
    if fixes.changes:
        blocks.append(_targets_table(fixes))
        for number, hunk in enumerate(fixes.changes.hunks, 1):
            blocks += _hunk_blocks(number, hunk, fixes, directory)
        facts = [
            f"A fresh process imported the changed files, and {_scope(fixes)}.",
            "The mended cells also pass on seeds that the search for the edits never saw.",
            "No other cell is worse, and float32's outputs and gradients are the same as before.",
            "Each change is needed: without it, a cell gets worse.",
            *tests,
            "No option or branch was tried that these targets leave out.",
        ]
        listed = "\n".join(f"- {markdown_with_code(fact)}" for fact in facts)
        blocks += ["## How this was tested", listed]
    blocks += ["## Not mended"] if fixes.left else []
    for group in _left_by_fault(fixes):
        details = "\n".join(f"  {markdown_with_code(line)}" for line in _left_details(group))
        blocks.append(f"- **{markdown_text(title(group[0].cell))}**\n{details}")
    versions = ", ".join(f"{name} {v}" for name, v in results.environment.packages.items())
    ending = " ".join([*describe_run(results), f"Versions: {versions}."])
    blocks.append(f"Written by `conformance fix`, of keras-conformance. {markdown_text(ending)}")
    return "\n\n".join(blocks) + "\n"


def _scope(fixes: Fixes) -> str:
    """A run may have selected some checks or targets, so they are named."""
    cells = fixes.before.values()
    checks = [name for name in CHECKS if any(cell.check == name for cell in cells)]
    targets = list(dict.fromkeys(cell.target for cell in cells))
    return (
        f"ran {_count(len(cells), 'case')} on {_count(len(targets), 'target')} "
        f"({first_of(targets, _MOST_TARGETS)}). The checks were: {', '.join(checks)}"
    )


def summary(fixes: Fixes) -> str:
    """A failure that only shows with the patch, behind one that it mends, is counted too."""
    found = {id: cell for id, cell in fixes.before.items() if needs_mending(cell)}
    hidden = [c for id, c in fixes.after.items() if needs_mending(c) and id not in found]
    broken = list(dict.fromkeys(c.target for c in fixes.after.values() if c.status in BROKEN))
    if not found:
        errors = f" {_count(len(broken), 'target')} gave an error: {first_of(broken, 3)}."
        return "No cell fails, so there is nothing to mend." + errors * bool(broken)
    # The proof traces no cell, so only the search knows the line of a hidden one.
    located = {left.cell.id: left.cell for left in fixes.left}
    wanted = [*found.values(), *(located.get(cell.id, cell) for cell in hidden)]
    findings = {fault_of(cell) for cell in wanted}
    left = {fault_of(cell) for cell in wanted if needs_mending(fixes.after[cell.id])}
    mended = sum(not needs_mending(fixes.after[cell.id]) for cell in wanted)
    hunks, files = len(fixes.changes.hunks), len(fixes.changes.files)
    verb = "fails" if len(broken) == 1 else "fail"
    failing = f" {_count(len(broken), 'target')} still {verb} with it: {first_of(broken, 3)}."
    return (
        f"The patch mends {len(findings - left)} of {_count(len(findings), 'finding')} "
        f"({mended} of {_count(len(wanted), 'cell')}), with "
        f"{_count(hunks, 'change')} in {_count(files, 'file')}.{failing * bool(broken)}"
    )


def describe_tests(command: str, before: TestRun, after: TestRun) -> str:
    if not after.status:
        without = "and without it" if not before.status else "but not without it"
        return f"The command `{command}` passes on a copy with the patch, {without}."
    if after.failures:
        names = first_of(sorted(after.failures), 3)
        return (
            f"`{command}` fails no test with the patch that it passes without. Both fail {names}."
        )
    return f"`{command}` exits {after.status} without the patch too, so it shows nothing about it."


def terminal_lines(fixes: Fixes, directory: Path) -> Iterator[str]:
    for hunk in fixes.changes.hunks:
        yield printable(f"{_where(hunk, directory)} in {_functions(hunk)}")
        for text in dict.fromkeys(edit.summary for edit in hunk.edits_in_order):
            yield from wrap(text, _WIDTH, "  ", "  ")
    for group in _left_by_fault(fixes):
        yield from ("", printable(f"Not mended: {title(group[0].cell)}"))
        for line in _left_details(group):
            yield from wrap(line, _WIDTH, "  ", "  ")
    yield from ("", *wrap(summary(fixes), _WIDTH, "", ""))


def _hunk_blocks(number: int, hunk: Hunk, fixes: Fixes, directory: Path) -> Iterator[str]:
    yield f"## {number}. {markdown_text(f'{_functions(hunk)}, at {_where(hunk, directory)}')}"
    roots = {root_of(source, directory) for source in fixes.changes.files}
    if len(roots) > 1 and root_of(hunk.source, directory).is_installed:
        yield (
            "This change is to an installed library, and has a patch of its own. The results here "
            "hold only with all the patches."
        )
    for edit in {edit.summary: edit for edit in hunk.edits_in_order}.values():
        fault = f"{edit.target} under {edit.question.policy} ({edit.cause}): {edit.symptom}"
        yield markdown_with_code(one_line(fault, 700))
        yield f"**{markdown_with_code(edit.summary)}**"
    yield fenced(diff_text(fixes.changes.only([hunk]), directory), "diff")
    cells = [cell for cell in fixes.before.values() if _is_mended_by(hunk.edits, cell, fixes)]
    rows = [(cell.id, cell.outcome, fixes.after[cell.id].status) for cell in cells[:_MOST_CELLS]]
    rows += [(f"and {len(cells) - len(rows)} more", "", "")] if len(cells) > len(rows) else []
    yield _table(("Cell", "Before", "After"), rows)


def _is_mended_by(edits: Iterable[Edit], cell: Cell, fixes: Fixes) -> bool:
    return any(
        (edit.target, edit.question) == (cell.target, question_of(cell))
        or (edit.is_about(cell) and is_better(cell, fixes.after[cell.id]))
        for edit in edits
    )


def _targets_table(fixes: Fixes) -> str:
    cells: dict[str, dict[str, list[Cell]]] = {}
    for cell in fixes.before.values():
        cells.setdefault(cell.target, {}).setdefault(cell.policy, []).append(cell)
    policies = [p for p in MIXED_POLICIES if any(p in own for own in cells.values())]

    def change(before: Sequence[Cell]) -> str:
        verdicts = (verdict(before), verdict(fixes.after[cell.id] for cell in before))
        return " → ".join(dict.fromkeys(verdicts))

    rows = [
        (target, *(change(own.get(policy, ())) for policy in policies))
        for target, own in cells.items()
        if any(is_better(cell, fixes.after[cell.id]) for some in own.values() for cell in some)
    ]
    return _table(("Target", *policies), rows)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *([*map(markdown_text, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _left_by_fault(fixes: Fixes) -> list[list[Left]]:
    groups: dict[object, list[Left]] = {}
    for left in fixes.left:
        groups.setdefault(fault_of(left.cell), []).append(left)
    return list(groups.values())


def _left_details(group: Sequence[Left]) -> Iterator[str]:
    cell = group[0].cell
    yield cell.message
    yield from [f"At {place(cell)}."] if cell.location else []
    yield " ".join(dict.fromkeys(left.reason for left in group))
    yield f"Cells: {first_few([left.cell.id for left in group])}."


def _where(hunk: Hunk, directory: Path) -> str:
    return f"{relative_path(hunk.source, directory)}:{min(hunk.lines) + 1}"


def _functions(hunk: Hunk) -> str:
    return " and ".join(dict.fromkeys(edit.function for edit in hunk.edits_in_order))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
