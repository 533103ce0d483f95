"""A diff, as text for a terminal and as Markdown."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, NamedTuple, Sequence

from conformance.reporting.escaping import log_text, markdown_text, one_line
from conformance.results.cells import BROKEN, STATUSES, Cell
from conformance.results.diff import Change, Diff

_CELLS_LISTED = 50  # of those that are new or lost: a new library brings hundreds


class _Item(NamedTuple):
    text: str
    detail: str = ""


def diff_as_text(diffs: Sequence[Diff]) -> Iterator[str]:
    """No line starts with text from a results file, which a CI runner could take for a command."""
    for diff in diffs:
        yield f"Environment {log_text(_title(diff))}: {_state(diff)}"
        for heading, items in _sections(diff):
            yield f"\n  {heading}"
            for item in items:
                yield f"  - {log_text(item.text)}"
                if item.detail:
                    yield f"    Now: {log_text(item.detail)}"
        yield ""
    yield totals(diffs)


def diff_as_markdown(diffs: Sequence[Diff]) -> Iterator[str]:
    yield f"## Changes since the last run\n\n{totals(diffs)}"
    # A job summary is cut from its end, so regressions go first.
    for diff in sorted(diffs, key=lambda diff: not diff.regressions):
        yield f"\n### Environment {markdown_text(_title(diff))}: {_state(diff)}"
        if diff.new is not None and diff.new.measured_at:
            earlier = diff.old and diff.old.measured_at
            against = f", and compared with the run of {earlier}" if earlier else ""
            yield f"\nMeasured at {diff.new.measured_at}{against}."
        for heading, items in _sections(diff):
            yield f"\n#### {heading}\n"
            for item in items:
                detail = f"\n  - Now: {markdown_text(item.detail)}" if item.detail else ""
                yield f"- {markdown_text(item.text)}{detail}"


def totals(diffs: Sequence[Diff]) -> str:
    counts = (
        ("regression", "regressions", sum(len(diff.regressions) for diff in diffs)),
        ("fix", "fixes", sum(len(diff.fixes) for diff in diffs)),
        ("other change", "other changes", sum(len(diff.other_changes) for diff in diffs)),
        ("new cell", "new cells", sum(len(diff.new_cells) for diff in diffs)),
        ("lost cell", "lost cells", sum(len(diff.lost_cells) for diff in diffs)),
    )
    return ", ".join(f"{count} {one if count == 1 else many}" for one, many, count in counts) + "."


def _title(diff: Diff) -> str:
    labels = (side.environment.label for side in (diff.old, diff.new) if side is not None)
    return " to ".join(dict.fromkeys(labels))


def _state(diff: Diff) -> str:
    if diff.new is None:
        return f"no data (it had {_tally(diff.lost_cells)})"
    if diff.old is None:
        state = f"first results ({_tally(diff.new_cells)})"
    else:
        state = "changed" if any(_sections(diff)) else "no change"
    return state + (", from a partial run" if diff.new.partial else "")


def _tally(cells: Sequence[Cell]) -> str:
    counts = Counter(cell.status for cell in cells)
    return ", ".join(f"{counts[name]} {name}" for name in STATUSES if counts[name]) or "no cells"


def _sections(diff: Diff) -> Iterator[tuple[str, list[_Item]]]:
    if diff.old is None or diff.new is None:
        return
    versions = [
        _Item(f"{name}: {before or 'absent'} to {after or 'absent'}")
        for name, before, after in diff.versions
    ]
    for title, count, items in (
        ("Regressions", len(diff.regressions), [_changed(one) for one in diff.regressions]),
        ("Versions", len(versions), versions),
        ("Fixes", len(diff.fixes), [_changed(one) for one in diff.fixes]),
        ("Other changes", len(diff.other_changes), [_changed(one) for one in diff.other_changes]),
        ("New cells", len(diff.new_cells), _listed(diff.new_cells)),
        ("Lost cells", len(diff.lost_cells), _listed(diff.lost_cells)),
    ):
        if count:
            yield f"{title} ({count})", items


def _changed(change: Change) -> _Item:
    before, cell = change
    text = f"{cell.id} ({cell.library}): {before.outcome} to {cell.outcome}"
    if cell.status not in BROKEN:
        return _Item(text)
    where = f" ({cell.location})" if cell.location else ""
    return _Item(text, one_line(cell.message, 300) + where)


def _listed(cells: Sequence[Cell]) -> list[_Item]:
    worst_first = sorted(cells, key=lambda cell: STATUSES.index(cell.status))
    shown, rest = worst_first[:_CELLS_LISTED], worst_first[_CELLS_LISTED:]
    items = [_Item(f"{cell.id} ({cell.library}): {cell.outcome}") for cell in shown]
    return [*items, _Item(f"and {len(rest)} more: {_tally(rest)}")] if rest else items
