"""Check the sublayers one by one, and work out which of them are at fault."""

from __future__ import annotations

from dataclasses import dataclass, field

from conformance import precision
from conformance.backends.paths import is_within
from conformance.core.policies import FLOAT32
from conformance.model_check.judging import Judge, breaks, fails
from conformance.model_check.survey import Part, Survey
from conformance.models.calls import Unrecordable
from conformance.models.layers import size_of, sublayers
from conformance.results.cells import COMPATIBLE, ERROR, SKIP, Cell, verdict


@dataclass
class LayerResults:
    cells: list[Cell] = field(default_factory=list)
    faulty: dict[str, list[str]] = field(default_factory=dict)  # paths, by policy
    strained: dict[str, list[str]] = field(default_factory=dict)  # sound, but beyond 16 bits
    checked: set[str] = field(default_factory=set)
    twins: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)


def check_layers(survey: Survey, judge: Judge) -> LayerResults:
    results = LayerResults(left_out=dict(survey.left_out))
    found: list[tuple[Part, list[Cell]]] = []
    sound: list[Part] = []
    parts = [part for part in survey.parts if _is_due(part, survey, results)]
    # The most strained of each kind goes first, and so can stand for the others.
    for count, part in enumerate(sorted(parts, key=lambda part: -part.likeness.strain), 1):
        if any(other.likeness.stands_for(part.likeness) for other in sound):
            results.twins.add(part.path)
            continue
        try:
            with judge.runner.backend.isolated():
                target = survey.target(part)
        except Unrecordable as why:
            results.left_out[part.path] = str(why)
            continue
        cells = [
            c for policy in (FLOAT32, *judge.plan.policies) for c in judge.cells(target, policy)
        ]
        if cells[0].status == ERROR:
            results.left_out[part.path] = cells[0].message
            continue
        verdicts = [verdict(c for c in cells if c.policy == p) for p in judge.plan.policies]
        shown = " ".join(f"{status:5}" for status in verdicts)
        judge.plan.progress(f"[{count:{len(str(len(parts)))}}/{len(parts)}] {shown} {part.name}")
        found.append((part, cells))
        results.cells += cells
        results.checked.add(part.path)
        if all(cell.status in (*COMPATIBLE, SKIP) and not breaks(cell) for cell in cells):
            sound.append(part)
    results.twins -= results.checked
    for policy in judge.plan.policies:
        own = [(part, [cell for cell in cells if cell.policy == policy]) for part, cells in found]
        failing = [part for part, cells in own if any(map(fails, cells))]
        results.faulty[policy] = _at_fault(failing, survey, judge, policy)
        results.strained[policy] = [part.path for part, cells in own if any(map(breaks, cells))]
    return results


def _is_due(part: Part, survey: Survey, results: LayerResults) -> bool:
    if survey.arrivals.policies.get(part.path) == FLOAT32:
        return False
    is_most = survey.subject.is_large and size_of(part.layer) > survey.subject.size / 2
    if is_most and len(sublayers(part.layer)) > 1:
        results.left_out[part.path] = "That is most of the model."
        return False
    return True


def _at_fault(failing: list[Part], survey: Survey, judge: Judge, policy: str) -> list[str]:
    """A layer that fails only through a sublayer is not: it passes once that one is float32."""
    kept: list[str] = []
    for part in sorted(failing, key=lambda part: -part.path.count(".")):
        inner = [path for path in kept if is_within(path, part.path)]
        if part.path in inner or (inner and _is_mended(part, inner, survey, judge, policy)):
            continue
        kept = [path for path in kept if path not in inner] + [part.path]
    return kept


def _is_mended(part: Part, inner: list[str], survey: Survey, judge: Judge, policy: str) -> bool:
    paths = [path[len(part.path) + 1 :] for path in inner]
    with judge.runner.backend.isolated():
        target = survey.target(part, lambda layer: precision.keep_float32(layer, *paths))
    return not any(fails(cell) or cell.status == ERROR for cell in judge.trial(target, policy))
