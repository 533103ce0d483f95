"""Word a fix for one fault, with the names that the faulty line gives its operands."""

from __future__ import annotations

import math
import numbers
import re
from types import FrameType
from typing import Any, Iterable, Mapping

import numpy as np

from conformance.backends.trace import Op
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.non_finite import given_value
from conformance.diagnosis.statements import Statement
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.results import causes

_CONVERTS = re.compile(r"[\w.]*(cast|convert_to_tensor|astype)\(")
_IN_FLOAT32 = {
    causes.VALUE_OVERFLOW: "Compute {} in float32, and cast back only once the values are small.",
    causes.VALUE_UNDERFLOW: "Compute {} in float32, or work with logarithms.",
    causes.LOST_PRECISION: "Compute {} in float32, from operands that have stayed in float32.",
    causes.CONSTANT_OVERFLOW: "Compute {} in float32, or take its constant from the dtype.",
}
_FOR_CONSTANT = {
    causes.CONSTANT_OVERFLOW: "Replace {} with a value that the tensor's dtype can hold",
    causes.EPSILON_UNDERFLOW: "Raise {} to a value that the tensor's dtype does not round away",
}


def with_fix(graph: Graph, diagnosis: Diagnosis | None) -> Diagnosis | None:
    """For wrong numbers. A diagnosis that names no op keeps its cause's usual fix."""
    if diagnosis is None or diagnosis.op is None:
        return diagnosis
    cause, step = diagnosis.cause or "", _step(graph, diagnosis.op)
    if diagnosis.constant is not None and cause in _FOR_CONSTANT:
        change = _FOR_CONSTANT[cause].format(_constant(graph, diagnosis.constant, diagnosis.op))
        return diagnosis._replace(fix=f"{change}, or compute {step} in float32.")
    return diagnosis._replace(fix=_IN_FLOAT32[cause].format(step) if cause in _IN_FLOAT32 else None)


def _step(graph: Graph, op: Op) -> str:
    statement = Statement(graph.line(op))
    is_conversion = op.name in ("Const", "Cast")
    text = None if op.name == "Const" else statement.expression_of(op)
    # A cast that the author wrote is not the step, but one inside another function is part of it.
    text = statement.result if not text or _CONVERTS.match(text) else text
    return f"`{text}`" if text else "this line" if is_conversion else f"this line's {op.name}"


def _constant(graph: Graph, constant: Op, blamed: Op) -> str:
    value, statement = given_value(constant), Statement(graph.line(constant))
    scope = {**statement.module_scope(), "self": constant.layer}
    names = [
        text
        for text, held in statement.values(scope).items()
        if isinstance(held, numbers.Real) and math.isclose(abs(held), abs(value), rel_tol=1e-6)
    ]
    is_here = graph.line(constant) == graph.line(blamed)
    where = "" if is_here else f" at {graph.locator.short(constant.frames)}"
    return (f"`{names[0]}`" if names else f"the constant {value:.9g}") + where


class Operands:
    """What the names on a line that raised stood for at that moment."""

    def __init__(self, graph: Graph, statement: Statement, frame: FrameType) -> None:
        self._graph, self._statement = graph, statement
        self._values: Mapping[str, Any] = statement.values({**frame.f_globals, **frame.f_locals})
        tensors_in = graph.session.backend.tensors_in
        self._tensors = {
            tensor: (text, dtype)
            for text, value in self._values.items()
            for tensor, dtype in tensors_in({text: value})
        }

    def nearest(self, tensors: Iterable[int], dtypes: Iterable[str]) -> str | None:
        """The name of one of these tensors, or of one that it has its dtype from."""
        tensors, dtypes = list(tensors), tuple(dtypes)
        behind = self._graph.upstream(tensors, lambda tensor: tensor.dtype in dtypes)
        for tensor in (*tensors, *(tensor for op in behind for tensor in op.inputs)):
            text, dtype = self._tensors.get(tensor, (None, None))
            if dtype in dtypes:
                return text
        return None

    def made_by(self, source: Op) -> str | None:
        """The variable, the array or the call on this line that the op turned into a tensor."""
        shape = source.outputs[0].shape
        held = [
            text
            for text, value in self._values.items()
            if (isinstance(value, np.ndarray) or hasattr(value, "assign"))
            and tuple(getattr(value, "shape", ())) == shape
        ]
        is_held = len(held) == 1 and source.name != "Cast"
        return held[0] if is_held else self._statement.expression_of(source)

    def in_16_bits(self) -> list[str]:
        names = (text for text, dtype in self._tensors.values() if dtype in SIXTEEN_BIT)
        return list(dict.fromkeys(names))
