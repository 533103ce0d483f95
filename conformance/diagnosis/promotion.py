"""Find the float32 value that pulls a matrix product up to float32."""

from __future__ import annotations

from conformance.backends.trace import Frame, Op
from conformance.core.policies import FLOAT32
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.statements import Statement

_TO_16_BITS = "to `self.compute_dtype`"


def explain_float32_product(graph: Graph, frames: tuple[Frame, ...]) -> Diagnosis:
    """`frames` is the stack of the product."""
    line = graph.locator.frame(frames)
    there = [op for op in graph.trace.ops if line is not None and graph.line(op) == line]
    operands = [tensor for op in there if _joins_tensors(graph, op) for tensor in op.inputs]
    behind = list(graph.upstream(operands, lambda tensor: tensor.dtype == FLOAT32))
    arguments = graph.trace.arguments
    for op in behind:
        if op.outputs[0].id in arguments:
            argument = arguments[op.outputs[0].id]
            return Diagnosis(None, frames, fix=f"Cast the argument {argument} {_TO_16_BITS}.")
    for op in behind:
        statement = Statement(graph.line(op))
        name = statement.expression_of(op) if graph.line(op) == line else statement.result
        if name and _starts_in_float32(graph, op):
            where = graph.locator.short(op.frames)
            fix = f"Cast `{name}`, which is made in float32 at {where}, {_TO_16_BITS}."
            return Diagnosis(None, frames, fix=fix, origin=op.frames)
    return Diagnosis(None, frames, fix=f"Cast the operands of this line's product {_TO_16_BITS}.")


def _joins_tensors(graph: Graph, op: Op) -> bool:
    return sum("float" in tensor.dtype and bool(tensor.shape) for tensor in graph.operands(op)) > 1


def _starts_in_float32(graph: Graph, op: Op) -> bool:
    """A scalar takes the dtype of the tensor that it meets, so it is never the source."""
    has_floats = any("float" in tensor.dtype and tensor.shape for tensor in graph.operands(op))
    return bool(op.outputs[0].shape) and not has_floats
