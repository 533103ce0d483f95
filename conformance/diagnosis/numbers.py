"""Trace a wrong result back to the op at which its error leaves the budget."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from conformance.backends import accumulation
from conformance.backends.protocol import VARIABLE
from conformance.backends.trace import Op, Snapshot
from conformance.diagnosis import non_finite
from conformance.diagnosis.fixes import with_fix
from conformance.diagnosis.graph import Diagnosis, Graph, Replayable
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.non_finite import Counterparts
from conformance.execution.invocations import Invocation, in_float32, perturbed
from conformance.execution.session import TargetSession
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import finite_entries, output_parts, rms
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.results import causes

_SAME_STEPS = 3
_LOOP_LENGTH = 8
_ABSORPTION = 8.0
_FAR = 4.0  # times the budget


def explain_numbers(
    invocation: Invocation, name: str | None, session: Replayable, locator: SourceLocator
) -> Diagnosis | None:
    """Without the `name` of a result, it takes the first one that is far off."""
    graph = Graph(session, invocation, locator)
    if name is not None and name not in graph.trace.results:
        return _explain_lost_gradient(graph, Graph(session, in_float32(invocation.call), locator))
    # The counterpart takes the same loss scale, so that the backward passes can be compared.
    scale = invocation.call.loss_scale or 1.0
    reference = Graph(session, in_float32(invocation.call, scale), locator)
    counterparts = graph.counterparts(reference)
    results = [found for key, found in graph.trace.results.items() if name in (None, key)]
    origin = non_finite.origin_of(graph, counterparts, results)
    if origin is not None:
        return with_fix(graph, non_finite.explain_origin(graph, counterparts, origin))
    policy = invocation.setup.policy
    nudged = in_float32(perturbed(invocation.call, policy, session.seed("diagnosis")).call, scale)
    errors = _Errors(graph, counterparts, Graph(session, nudged, locator), policy)
    trails = map(errors.trail, errors.worst_first(results) if name is None else results)
    trail = next(filter(None, trails), None)
    return with_fix(graph, _explain_error(graph, errors, trail)) if trail else None


def explain_reduction(diagnosis: Diagnosis) -> Diagnosis:
    """The blamed line is Keras's, so the usual advice to edit it would be of no use."""
    evidence = (
        "The cause is Keras's own reduction, and not the loss's formula: Keras sums and counts the "
        f"loss's values in the dtype that they have. {diagnosis.evidence}"
    )
    fix = "Return float32 from the loss, as by casting its arguments to float32 at its start."
    return diagnosis._replace(evidence=evidence, fix=fix)


class _Errors:
    def __init__(
        self, graph: Graph, counterparts: Counterparts, nudged: Graph, policy: str
    ) -> None:
        self.graph, self.counterparts = graph, counterparts
        self._nudged = graph.counterparts(nudged)
        self.precision = format_of(policy)
        self._measured: dict[int, tuple[float, float] | None] = {}

    def measure(self, tensor: Snapshot) -> tuple[float, float] | None:
        """The error of the tensor's finite entries, and a budget for this one op from one run."""
        if tensor.id not in self._measured:
            self._measured[tensor.id] = self._measure(tensor)
        return self._measured[tensor.id]

    def _measure(self, tensor: Snapshot) -> tuple[float, float] | None:
        counterpart = self.counterparts.get(tensor.id)
        if counterpart is None or not tensor.sample.size:
            return None
        values, wanted = tensor.sample, counterpart.sample
        nudged = self._nudged.get(tensor.id, counterpart).sample
        if values.dtype.kind == "f":
            finite = np.isfinite(values)
            values, nudged = values[finite], nudged[finite]
            wanted = wanted[finite].astype("float32")
        found = [(0.0, 1.0)]
        for part in output_parts({"": wanted}, format_of("float32")):
            floor = self.precision.unit_roundoff if part.kind == "continuous" else 1e-9
            budget = MULTIPLE * max(part.distance({"": nudged}), floor)
            found.append((part.distance({"": values}), budget))
        return max(found, key=lambda pair: pair[0] / pair[1])

    def excess(self, tensor: Snapshot) -> float | None:
        measured = self.measure(tensor)
        return None if measured is None else measured[0] / measured[1]

    def worst_first(self, results: list[int]) -> list[int]:
        """Those that are beyond their budget. Of those that are far beyond it, the earliest."""
        tensors = (self.graph.tensors[result] for result in results if result in self.graph.tensors)
        excess = {tensor.id: min(self.excess(tensor) or 0, _FAR) for tensor in tensors}
        return sorted((r for r in excess if excess[r] > 1), key=lambda result: -excess[result])

    def trail(self, result: int) -> list[Op]:
        """The unbroken chain of ops beyond their budget that ends in the result, earliest first."""

        def is_wrong(tensor: Snapshot) -> bool:
            excess = self.excess(tensor)
            return tensor.id == result or excess is None or excess > 1

        trail = list(self.graph.upstream([result], is_wrong))
        wrong = [op for op in trail if any((self.excess(t) or 0) > 1 for t in op.outputs)]
        placed = [op for op in wrong or trail[:1] if self.graph.line(op) is not None]
        return sorted(placed, key=self.graph.order.__getitem__)


def _explain_error(graph: Graph, errors: _Errors, trail: list[Op]) -> Diagnosis:
    op = trail[0]
    origin = non_finite.origin_of(graph, errors.counterparts, op.inputs)
    if origin is not None:
        diagnosis = non_finite.explain_origin(graph, errors.counterparts, origin)
        return diagnosis._replace(evidence=f"{diagnosis.evidence} {op.name} then hides it.")
    result = max(op.outputs, key=lambda tensor: errors.excess(tensor) or 0)
    error, budget = errors.measure(result) or (0.0, 0.0)
    # Where float32 gives almost 0, a relative error has dozens of digits and says no more.
    size = f"{error:.2%}" if error < 100 else "over 10,000%"
    leaves = f"the error leaves its budget at {op.name} ({size} against {budget:.2%})"
    counterpart = errors.counterparts.get(result.id)
    if op.name == "Const" and not result.sample.any():
        if non_finite.given_value(op) == 0:
            evidence = "this line reads zeros where float32 has other values, as from a stale copy."
            return graph.blame(op, None, evidence)
        evidence = f"{non_finite.describe_epsilon(graph, op)}."
        return graph.blame(op, causes.EPSILON_UNDERFLOW, evidence, op)
    if counterpart is not None and result.dtype == "float16" and _is_tiny(counterpart, errors):
        evidence = (
            f"{op.name} gives values near {rms(counterpart.sample):.1g}, too small for float16."
        )
        return graph.blame(op, causes.VALUE_UNDERFLOW, evidence)
    # In a loop the op goes wrong again and again, and the last time has the whole story behind it.
    last = [later for later in trail if graph.line(later) == graph.line(op)][-1]
    history = [last, *graph.upstream(last.inputs)]
    blamed = _inexact_integers(graph, history) or _running_total(graph, history)
    if blamed is not None:
        where = graph.locator.short(graph.site(op).frames)
        evidence = f"{blamed[1]}. It first shows in {op.name}, at {where}."
        return graph.blame(blamed[0], causes.LOST_PRECISION, evidence)
    lost = non_finite.lost_epsilon(graph, op)
    if lost is not None and error > 0.5:
        evidence = f"{leaves}, and {non_finite.describe_epsilon(graph, lost)}."
        return graph.blame(op, causes.EPSILON_UNDERFLOW, evidence, lost)
    # If float32 takes the same steps to get here, only rounding can be at work.
    steps = [step for step in history[:_SAME_STEPS] if step.name not in ("Cast", "Const")]
    is_rounding = counterpart is not None and all(
        step.outputs[0].id in errors.counterparts for step in steps
    )
    fork = None if is_rounding else _first_other_step(graph, errors.counterparts, op)
    if fork is not None:
        where = graph.locator.short(graph.site(op).frames)
        evidence = f"this line runs ops that the float32 run does not. Then, at {where}, {leaves}."
        return graph.blame(fork, None, evidence)
    evidence = f"{leaves}. {_on_gpus(graph, op)}".strip()
    return graph.blame(op, causes.LOST_PRECISION if is_rounding else None, evidence)


def _first_other_step(graph: Graph, counterparts: Counterparts, op: Op) -> Op | None:
    """An error cannot be measured in a branch that float32 does not take, but only behind it."""
    branch = graph.upstream(op.inputs, lambda tensor: tensor.id not in counterparts)
    steps = [step for step in branch if step.name not in ("Cast", "Const") and graph.line(step)]
    return min(steps, key=graph.order.__getitem__, default=None)


def _on_gpus(graph: Graph, op: Op) -> str:
    """Which GPUs the verdict is for, if it rests on how the op accumulates."""
    framework = graph.session.backend.framework
    narrow = [t.dtype for t in (*op.outputs, *graph.operands(op)) if t.dtype in SIXTEEN_BIT]
    is_imitated = framework.widens and narrow
    return accumulation.describe(framework.name, op.name, narrow[0]) if is_imitated else ""


def _is_tiny(counterpart: Snapshot, errors: _Errors) -> bool:
    return 0 < rms(finite_entries(counterpart.sample)) < errors.precision.smallest_normal


def _inexact_integers(graph: Graph, ops: list[Op]) -> tuple[Op, str] | None:
    """Positions and counts that a cast merged with their neighbours."""
    for op in ops:
        operands = graph.operands(op)
        if op.name == "Cast" and operands and op.outputs[0].dtype in SIXTEEN_BIT:
            given, held = operands[0].sample, op.outputs[0].sample
            is_whole = np.array_equal(given, np.round(given))
            if is_whole and graph.line(op) and np.any(given != held) and given.size > 1:
                exact = 2 ** format_of(op.outputs[0].dtype).significand_bits
                dtype = op.outputs[0].dtype
                return op, f"{dtype} holds whole numbers only up to {exact}, not {given.max():g}"
    return None


def _running_total(graph: Graph, ops: list[Op]) -> tuple[Op, str] | None:
    """In a loop, the line that adds the most to a 16-bit total that dwarfs each term."""
    steps: dict[Any, list[tuple[float, float, Op]]] = defaultdict(list)
    for op in ops:
        operands = graph.operands(op)
        if op.name in ("AddV2", "Add", "Sub") and op.outputs[0].dtype in SIXTEEN_BIT:
            sizes = sorted(rms(tensor.sample) for tensor in operands)
            if len(sizes) == 2 and 0 < sizes[0] * _ABSORPTION < sizes[1] < np.inf:
                steps[graph.line(op)].append((sizes[0], sizes[1], op))
    loops = [found for line, found in steps.items() if line and len(found) >= _LOOP_LENGTH]
    if not loops:
        return None
    term, total, op = max(max(loops, key=lambda loop: sum(s[0] for s in loop)), key=lambda s: s[1])
    dtype = op.outputs[0].dtype
    return (
        op,
        f"a running total in {dtype} grows to {total:.3g}, and rounds off each term of {term:.2g}",
    )


def _explain_lost_gradient(graph: Graph, reference: Graph) -> Diagnosis | None:
    """A gradient stops at an op, or at a value that left the framework, only in 16 bits."""
    theirs = reference.keyed
    for key, op in graph.keyed.items():
        cuts = op.name in ("StopGradient", "PreventGradient") or (
            op.name == "Const" and op.outputs[0].sample.size > 1
        )
        if cuts and key not in theirs and graph.line(op):
            return graph.blame(op, None, "only the 16-bit run cuts the gradient here.")
    return None


def explain_rounded_write(
    invocation: Invocation, name: str, session: TargetSession, locator: SourceLocator
) -> Diagnosis | None:
    variables = session.instance(invocation.setup).state().variables
    named = [v for v in variables if VARIABLE + v.name == name]
    if any(v.dtype in SIXTEEN_BIT for v in named):
        return None  # it is wrong where it is made, not where it is written
    graph = Graph(session, invocation, locator)
    precision = format_of(invocation.setup.policy)
    for op in graph.trace.ops:
        if op.name.startswith("Assign") and graph.line(op):
            written = [
                t for t in graph.operands(op)[-1:] if all(t.shape == v.values.shape for v in named)
            ]
            if any(np.array_equal(precision.round(t.sample), t.sample) for t in written):
                return graph.blame(
                    op, None, f"the value assigned here went through {precision.name}."
                )
    return None
