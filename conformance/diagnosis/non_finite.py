"""Find the op that first made an inf or NaN which float32 does not have, and say why it did."""

from __future__ import annotations

from typing import Iterable, Mapping

import numpy as np

from conformance.backends.trace import Op, Snapshot
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.results import causes

Counterparts = Mapping[int, Snapshot]

_NEAR_OPS = 12
_EPSILON = 1e-3


def is_unexpected(tensor: Snapshot, counterparts: Counterparts) -> bool:
    """A -inf mask that float32 has too is deliberate."""
    counterpart = counterparts.get(tensor.id)
    return tensor.non_finite > (counterpart.non_finite if counterpart else 0)


def origin_of(graph: Graph, counterparts: Counterparts, tensors: Iterable[int]) -> Op | None:
    """Follow only the inf and NaN that reach these tensors: others may have been harmless."""
    ops = graph.upstream(tensors, lambda tensor: is_unexpected(tensor, counterparts))
    return min(ops, key=graph.order.__getitem__, default=None)


def explain_origin(graph: Graph, counterparts: Counterparts, op: Op) -> Diagnosis:
    result = next(tensor for tensor in op.outputs if is_unexpected(tensor, counterparts))
    counterpart = counterparts.get(result.id)
    operands = graph.operands(op)
    made = "NaN" if np.isnan(result.sample).any() else "inf"
    lost = lost_epsilon(graph, op)
    # At a pole, float32's value is huge too, but the fault is the guard that became 0.
    is_pole = lost is not None and any(_lost_to_zero(operand, counterparts) for operand in operands)
    if result.dtype in SIXTEEN_BIT and not is_pole:
        largest = format_of(result.dtype).largest
        limit = f"in {result.dtype} (largest value {largest:g})"
        value = (
            given_value(op) if op.given is not None else counterpart.largest if counterpart else 0.0
        )
        value = operands[0].largest if op.name == "Cast" and operands else value
        # The backward pass carries the loss scale, which the float32 counterpart does not.
        if abs(value) > largest * 0.99:
            became = f"{value:.3g} became {np.sign(value) * np.inf} {limit}."
            mask = _huge_constant(graph, op, largest) if op.name == "Cast" else None
            if op.name == "Const" or mask:
                return graph.blame(
                    op, causes.CONSTANT_OVERFLOW, f"the constant {became}", mask or op
                )
            # As when two masks of the dtype's own minimum are added.
            if _huge_constant(graph, op, largest / 2):
                return graph.blame(op, causes.CONSTANT_OVERFLOW, f"with a huge constant, {became}")
            return graph.blame(op, causes.VALUE_OVERFLOW, f"{op.name} overflows: {became}")
    if lost is not None:
        evidence = f"{op.name} makes {made}, because {describe_epsilon(graph, lost)}."
        return graph.blame(op, causes.EPSILON_UNDERFLOW, evidence, lost)
    if any(_lost_to_zero(operand, counterparts) for operand in operands):
        evidence = f"{op.name} makes {made} from a value that was rounded to 0, unlike float32's."
        return graph.blame(op, causes.VALUE_UNDERFLOW, evidence)
    if made == "inf" and result.dtype in SIXTEEN_BIT and not any(map(_has_zero, operands)):
        return graph.blame(op, causes.VALUE_OVERFLOW, f"{op.name} overflows {limit}.")
    if any(_changed_sign(operand, counterparts) for operand in operands):
        evidence = f"{op.name} makes {made} from a value whose sign was lost to rounding."
        return graph.blame(op, causes.LOST_PRECISION, evidence)
    return graph.blame(op, None, f"{op.name} is the first op to make {made}.")


def lost_epsilon(graph: Graph, op: Op) -> Op | None:
    """A small constant, just upstream, that the dtype turned into nothing."""
    start = [*op.inputs, *(op.forward.inputs if op.forward else ())]
    for distance, source in enumerate(graph.upstream(start)):
        if distance == _NEAR_OPS:
            break
        given = _before_conversion(graph, source)
        if given is not None and source.outputs[0].dtype in SIXTEEN_BIT:
            held = float(source.outputs[0].sample[0])
            if held in (0.0, 1.0) and 0 < abs(given - held) <= _EPSILON:
                source.given = np.array([given])
                return source
    return None


def describe_epsilon(graph: Graph, constant: Op) -> str:
    held = constant.outputs[0]
    return (
        f"the constant {given_value(constant):.9g} at {graph.locator.short(constant.frames)} is "
        f"{held.sample[0]:g} in {held.dtype}"
    )


def _before_conversion(graph: Graph, op: Op) -> float | None:
    if not op.outputs or op.outputs[0].sample.size != 1:
        return None
    if op.given is not None:
        return given_value(op)
    operands = graph.operands(op)
    return operands[0].largest if op.name == "Cast" and operands else None


def given_value(op: Op) -> float:
    values = np.asarray(op.outputs[0].sample if op.given is None else op.given)
    values = values[np.isfinite(values)]
    return float(values[np.argmax(np.abs(values))]) if values.size else 0.0


def _huge_constant(graph: Graph, op: Op, threshold: float) -> Op | None:
    """A scalar constant that leads to this op through nothing but values above the threshold."""
    huge = graph.upstream(op.inputs, lambda tensor: abs(tensor.largest) > threshold)
    return next((x for x in huge if x.name == "Const" and x.outputs[0].sample.size == 1), None)


def _has_zero(tensor: Snapshot) -> bool:
    return bool(np.any(tensor.sample == 0))


def _lost_to_zero(tensor: Snapshot, counterparts: Counterparts) -> bool:
    counterpart = counterparts.get(tensor.id)
    return counterpart is not None and bool(
        np.any((tensor.sample == 0) & (counterpart.sample != 0))
    )


def _changed_sign(tensor: Snapshot, counterparts: Counterparts) -> bool:
    counterpart = counterparts.get(tensor.id)
    return counterpart is not None and bool(np.any((tensor.sample < 0) & (counterpart.sample > 0)))
