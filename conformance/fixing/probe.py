"""See what each expression of a file evaluates to, in float32 and in the run that fails.

A trace knows ops and lines, but not which part of a line an operand is.
"""

from __future__ import annotations

import inspect
import numbers
import re
import sys
from collections import defaultdict
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple, Sequence

import libcst as cst
import numpy as np

from conformance.backends.tensors import to_numpy
from conformance.backends.trace import Frame
from conformance.core.policies import FLOAT32
from conformance.fixing.changes import spliced
from conformance.fixing.syntax import Code, Node, Rewrite, parameters
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT

NOTE = "_conformance_note"  # the name under which the probed module finds `Probe.note`
TENSOR, TENSORS, DTYPE, NUMBER, LAYER, FUNCTION, OTHER = range(7)
_DTYPE_NAME = re.compile(r"b?float\d+|complex\d+")


class Value(NamedTuple):
    kind: int
    dtype: str | None = None  # if it is a float or a complex one; of a layer, the compute dtype
    number: float = 0.0
    is_variable: bool = False  # whose `.dtype` may not be the one that it is read in
    takes_dtype: bool = False  # of a function
    constructor: Frame | None = None  # of a class

    @property
    def is_narrow(self) -> bool:
        return self.dtype in SIXTEEN_BIT


_UNSEEN = Value(OTHER)


class Probe:
    """Run `text` in the place of the file, first in float32, and last in the way that fails.

    `labels` are what a loss or a metric is given besides its predictions.
    """

    def __init__(self, code: Code, labels: Sequence[Array] = ()) -> None:
        self._code, self._labels, self.has_labels = code, labels, bool(labels)
        self._held_labels: set[Node] = set()
        self._nodes: list[Node] = []
        self._reference: dict[Node, Value] = {}
        self._latest: dict[Node, Value] = {}
        self._dtypes: dict[Node, set[str | None]] = defaultdict(set)
        self._is_reference = True
        self._is_describing = False
        self.evaluations = 0  # of any expression, in the latest run
        self._frames: dict[Any, FrameType] = {}
        rewrite = Rewrite(code)
        for node in code.values(code.module):
            if code.around(cst.FunctionDef, node) is None:
                continue
            parent = code.parents[node]
            start = f"{NOTE}({len(self._nodes)}, "
            self._nodes.append(node)
            if isinstance(parent, cst.AugAssign) and node is parent.target:
                rewrite.wrap(
                    parent.value, f"({start}{' '.join(code.text_of(node).split())}), (", "))[1]"
                )
            else:
                rewrite.wrap(node, start, ")")
        self.text = spliced(code.text, rewrite.splices())

    def start_mixed_run(self) -> None:
        self._is_reference, self.evaluations = False, 0
        self._latest.clear()
        self._frames.clear()

    def note(self, index: int, value: Any) -> Any:
        if self._is_describing:  # a value's `dtype` or `shape` may be code of the probed file
            return value
        node, frame = self._nodes[index], sys._getframe(1)
        if self._frames.get(frame.f_code) is not frame:
            self._frames[frame.f_code] = frame
            function = self._code.around(cst.FunctionDef, node)
            for parameter in parameters(function) if function else ():
                if parameter.name.value in frame.f_locals:
                    self._record(parameter, frame.f_locals[parameter.name.value])
        self._record(node, value)
        self.evaluations += 1
        return value

    note.autograph_info__ = None  # type: ignore[attr-defined]  # so that AutoGraph leaves it alone

    def _record(self, node: Node, value: Any) -> None:
        seen, self._is_describing = _UNSEEN, True
        with suppress(Exception):  # any object may come by, and the probe must not disturb it
            seen = _describe(value)
            is_named = isinstance(node, (cst.Param, cst.Name))
            if is_named and seen.kind == TENSOR and any(_holds(value, y) for y in self._labels):
                self._held_labels.add(node)
        self._is_describing = False
        if not self._is_reference:
            self._latest[node] = seen
            self._dtypes[node].add(seen.dtype)
        if self._reference.get(node, _UNSEEN).dtype is None:
            self._reference[node] = seen

    def latest(self, node: Node) -> Value:
        """The last value in the run that fails."""
        if isinstance(node, cst.SimpleString):
            return _describe(node.raw_value)
        return self._latest.get(node, _UNSEEN)

    def value(self, node: Node) -> Value:
        """What kind of value it has, even if the run that fails did not get that far."""
        latest = self.latest(node)
        return latest if latest.dtype else self._reference.get(node, _UNSEEN)

    def was_reached(self, node: Node) -> bool:
        return node in self._latest

    def was_seen(self, node: Node) -> bool:
        """In any run."""
        return node in self._reference

    def held_labels(self, node: Node) -> bool:
        return node in self._held_labels

    def is_float(self, node: Node) -> bool:
        value = self.value(node)
        return value.kind == TENSOR and "float" in (value.dtype or "")

    def is_narrow(self, node: Node) -> bool:
        return self.latest(node).kind == TENSOR and self.latest(node).is_narrow

    def is_wide(self, node: Node) -> bool:
        latest = self.latest(node)
        return latest.kind == TENSOR and latest.dtype in (FLOAT32, "float64")

    def may_be_narrow(self, node: Node) -> bool:
        """Whether a mixed run had 16 bits here, or none got this far."""
        seen = self._dtypes.get(node) or {self.latest(node).dtype} - {None}
        return bool(seen & set(SIXTEEN_BIT)) if seen else self.value(node).dtype == FLOAT32


def _holds(tensor: Any, values: Array) -> bool:
    """In any shape, and perhaps rounded to 16 bits."""
    if np.prod(tuple(tensor.shape)) != values.size:
        return False
    return bool(np.allclose(to_numpy(tensor).ravel(), values.ravel(), rtol=2**-7, atol=1e-7))


def _describe(value: Any) -> Value:
    kind = type(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return Value(NUMBER, number=float(value))
    if isinstance(value, (list, tuple)):
        found = [_describe(entry) for entry in value[:8]]
        dtypes = [entry.dtype for entry in found if entry.kind in (TENSOR, TENSORS) and entry.dtype]
        return Value(TENSORS, min(dtypes)) if dtypes else _UNSEEN
    if hasattr(kind, "dtype_policy"):
        policy = getattr(value, "dtype_policy", None)  # which its constructor may not have set yet
        return Value(LAYER, getattr(policy, "compute_dtype", None))
    if isinstance(value, str):
        return Value(DTYPE, value) if _DTYPE_NAME.fullmatch(value) else _UNSEEN
    if "dtype" in kind.__name__.lower() or kind.__name__ == "_ScalarMeta":
        return Value(DTYPE, _name_of(value))
    if inspect.isroutine(value) or inspect.isclass(value):
        return Value(FUNCTION, takes_dtype=_takes_dtype(value), constructor=_constructor(value))
    if inspect.ismodule(value) or not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return _UNSEEN
    # Only an op shows the dtype in which Keras hands out a variable.
    is_variable = hasattr(kind, "assign") and _name_of(value.dtype) is not None
    dtype = _name_of((-value if is_variable else value).dtype)
    return Value(TENSOR, dtype, is_variable=is_variable or isinstance(value, np.ndarray))


def _name_of(dtype: Any) -> str | None:
    found = _DTYPE_NAME.search(str(dtype))
    return found[0] if found else None


def _constructor(kind: Any) -> Frame | None:
    code = getattr(inspect.unwrap(kind.__init__), "__code__", None)
    return Frame(code.co_filename, code.co_firstlineno, code.co_name) if code else None


def _takes_dtype(function: Any) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and "dtype" in inspect.getargs(code).args
