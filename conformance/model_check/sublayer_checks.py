"""Check the sublayers one by one, and work out which of them are at fault."""

from __future__ import annotations

from dataclasses import dataclass, field

from conformance import precision
from conformance.backends.paths import is_within
from conformance.core.policies import FLOAT32
from conformance.model_check.cells import DECISIVE, ModelRunner, breaks, fails
from conformance.model_check.raw_values import lossy_features
from conformance.model_check.sublayer_calls import SublayerCall, SublayerCalls
from conformance.models import calls
from conformance.models.calls import Unrecordable
from conformance.models.layers import size_of, sublayers
from conformance.results import causes
from conformance.results.cells import COMPATIBLE, ERROR, Cell, verdict
from conformance.results.summary import not_checked
from conformance.runner.process_crashes import did_not_finish

_FEWEST_ROWS = 8  # fewer do not show how much a feature varies


@dataclass
class LayerResults:
    cells: list[Cell] = field(default_factory=list)
    faulty: dict[str, list[str]] = field(default_factory=dict)  # paths, by policy
    out_of_range: dict[str, list[str]] = field(default_factory=dict)  # sound, but beyond 16 bits
    unfinished: dict[str, Cell] = field(default_factory=dict)  # by policy, if no layer is to blame
    rounded: list[str] = field(default_factory=list)  # a clause on each raw input that is lost
    checked: set[str] = field(default_factory=set)
    covered: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)


def check_layers(recorded: SublayerCalls, runner: ModelRunner) -> LayerResults:
    results = LayerResults(left_out=dict(recorded.left_out))
    found: list[tuple[SublayerCall, list[Cell]]] = []
    sound: list[SublayerCall] = []
    parts = [part for part in recorded.parts if _needs_its_own_check(part, recorded, results)]
    # The copy nearest to the limits of 16 bits goes first, because it covers the others.
    for count, part in enumerate(sorted(parts, key=lambda part: -part.similarity.total_risk), 1):
        if any(other.similarity.covers(part.similarity) for other in sound):
            results.covered.add(part.path)
            continue
        try:
            with runner.backend.isolated():
                target = recorded.target(part)
        except Unrecordable as why:
            results.left_out[part.path] = str(why)
            continue
        alone = runner.forward(target, FLOAT32)
        if alone.status == ERROR and not did_not_finish(alone):
            results.left_out[part.path] = alone.message
            continue
        cells = [
            c for policy in (FLOAT32, *runner.plan.policies) for c in runner.cells(target, policy)
        ]
        verdicts = [verdict(c for c in cells if c.policy == p) for p in runner.plan.policies]
        shown = " ".join(f"{status:5}" for status in verdicts)
        runner.plan.progress(f"[{count:{len(str(len(parts)))}}/{len(parts)}] {shown} {part.name}")
        found.append((part, cells))
        results.cells += cells
        unchecked = not_checked(cells)
        if unchecked:
            results.left_out[part.path] = unchecked[0].message
        else:
            results.checked.add(part.path)
        if verdict(cells) in COMPATIBLE and not any(map(breaks, cells)):
            sound.append(part)
    results.covered -= results.checked
    for policy in runner.plan.policies:
        own = [(part, [cell for cell in cells if cell.policy == policy]) for part, cells in found]
        hanging = [part for part, cells in found if _hangs_only_under(policy, cells)]
        rounding = _rounding_raw_inputs(parts, recorded, policy, results)
        failing = [part for part, cells in own if part in hanging or any(map(_is_wrong, cells))]
        for cell in (cell for part, cells in own if part not in failing for cell in cells):
            if cell.check in DECISIVE and did_not_finish(cell):
                results.unfinished.setdefault(policy, cell)
        results.faulty[policy] = _at_fault(failing, recorded, runner, policy) + rounding
        results.out_of_range[policy] = [part.path for part, cells in own if any(map(breaks, cells))]
    return results


def _is_wrong(cell: Cell) -> bool:
    """That no 16-bit version of a layer could be accurate excuses the layer, and not the model."""
    return fails(cell) or (breaks(cell) and cell.cause == causes.LOST_PRECISION)


def _rounding_raw_inputs(
    parts: list[SublayerCall], recorded: SublayerCalls, policy: str, results: LayerResults
) -> list[str]:
    """The checks round a layer's inputs for float32 too, which hides that these were lost."""
    subject, found = recorded.subject, []
    for feature in [] if subject.is_made_up else lossy_features([subject.batch], policy):
        if feature.is_coarse and len(feature.values) >= _FEWEST_ROWS:
            takers = [
                part.path
                for part in parts
                for name, values in part.arguments.leaves()
                if name in calls.float_dtypes(part.arguments) and calls.is_cast_by(part.layer, name)
                if feature.is_among(subject.batch, values)
            ]
            results.rounded += [feature.describe()] * bool(takers)
            found += takers
    return found


def _hangs_only_under(policy: str, cells: list[Cell]) -> bool:
    late = {c.policy for c in cells if c.check in DECISIVE and c.cause == causes.TIMEOUT}
    return policy in late and FLOAT32 not in late


def _needs_its_own_check(
    part: SublayerCall, recorded: SublayerCalls, results: LayerResults
) -> bool:
    if recorded.mixed_run.policies.get(part.path) == FLOAT32:
        return False
    is_most = recorded.subject.is_large and size_of(part.layer) > recorded.subject.size / 2
    if is_most and len(sublayers(part.layer)) > 1:
        results.left_out[part.path] = "That is most of the model."
        return False
    return True


def _at_fault(
    failing: list[SublayerCall], recorded: SublayerCalls, runner: ModelRunner, policy: str
) -> list[str]:
    """A layer that fails only through a sublayer is not: it passes once that one is float32."""
    kept: list[str] = []
    for part in sorted(failing, key=lambda part: -part.path.count(".")):
        inner = [path for path in kept if is_within(path, part.path)]
        if part.path in inner or (inner and _is_mended(part, inner, recorded, runner, policy)):
            continue
        kept = [path for path in kept if path not in inner] + [part.path]
    return kept


def _is_mended(
    part: SublayerCall, inner: list[str], recorded: SublayerCalls, runner: ModelRunner, policy: str
) -> bool:
    paths = [path[len(part.path) + 1 :] for path in inner]
    with runner.backend.isolated():
        target = recorded.target(part, lambda layer: precision.keep_float32(layer, *paths))
    return not any(
        fails(cell) or cell.status == ERROR for cell in runner.decisive_cells(target, policy, paths)
    )
