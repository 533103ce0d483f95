"""A traced run as a dataflow graph, which can be matched op by op with the same run in float32."""

from __future__ import annotations

from collections import Counter, deque
from functools import cached_property
from typing import Callable, Hashable, Iterable, Iterator, NamedTuple, Protocol

from conformance.backends.backend import Backend
from conformance.backends.trace import Frame, Op, Snapshot, Trace
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.invocations import Crash, Invocation


class Diagnosis(NamedTuple):
    cause: str | None
    frames: tuple[Frame, ...]
    sublayer: str = ""
    evidence: str | None = None
    fix: str | None = None  # in the words of the faulty line
    origin: tuple[Frame, ...] = ()  # where the value that breaks this line is made
    op: Op | None = None  # the one that is to blame for wrong numbers
    constant: Op | None = None  # the one that the dtype cannot hold


class Replayable(Protocol):
    """A `TargetSession`, or the `StepReplay` of a training step."""

    @property
    def backend(self) -> Backend: ...

    def run(self, invocation: Invocation, trace: Trace | None = None) -> object: ...

    def seed(self, purpose: str) -> int: ...


class Graph:
    def __init__(self, session: Replayable, invocation: Invocation, locator: SourceLocator) -> None:
        self.trace, self.session, self.locator = Trace(), session, locator
        self.crash: Crash | None = None
        try:
            session.run(invocation, self.trace)
        except Crash as crash:
            self.crash = crash
        _link_through_variables(self.trace)
        self.producers: dict[int, Op] = {}
        self.tensors: dict[int, Snapshot] = {}
        self.order = {op: index for index, op in enumerate(self.trace.ops)}
        for op in self.trace.ops:
            for tensor in op.outputs:
                self.producers.setdefault(tensor.id, op)
                self.tensors.setdefault(tensor.id, tensor)
        self._places: dict[int, Frame | None] = {}

    def site(self, op: Op) -> Op:
        """A gradient op stands for its forward op, unless the library wrote the gradient."""
        return op.forward if op.forward is not None and self._frame(op) is None else op

    def is_handwritten_gradient(self, op: Op) -> bool:
        return op.forward is not None and self._frame(op) is not None

    def line(self, op: Op) -> Frame | None:
        return self._frame(self.site(op))

    def _frame(self, op: Op) -> Frame | None:
        if id(op.frames) not in self._places:
            self._places[id(op.frames)] = self.locator.frame(op.frames)
        return self._places[id(op.frames)]

    def blame(
        self, op: Op, cause: str | None, evidence: str, constant: Op | None = None
    ) -> Diagnosis:
        site = self.site(op)
        where = "In the backward pass, " if op.forward is not None else ""
        text = where + evidence if where else evidence[0].upper() + evidence[1:]
        return Diagnosis(
            cause, site.frames, (op.forward or op).sublayer, text, op=site, constant=constant
        )

    def operands(self, op: Op) -> list[Snapshot]:
        return [self.tensors[tensor] for tensor in op.inputs if tensor in self.tensors]

    def upstream(
        self, tensors: Iterable[int], through: Callable[[Snapshot], bool] = lambda _: True
    ) -> Iterator[Op]:
        """The ops behind some tensors, nearest first, along the tensors that `through` accepts."""
        queue, seen = deque(tensors), set()
        while queue:
            tensor = queue.popleft()
            op = self.producers.get(tensor)
            if op is not None and op not in seen and through(self.tensors[tensor]):
                seen.add(op)
                yield op
                queue.extend(op.inputs)

    @cached_property
    def keyed(self) -> dict[Hashable, Op]:
        """The n-th op of a kind at a line is the same op in every policy. Casts are not."""
        counts: Counter[Hashable] = Counter()
        keyed: dict[Hashable, Op] = {}
        for op in self.trace.ops:
            if op.name != "Cast" and op.outputs:
                shapes = tuple(tensor.shape for tensor in op.outputs)
                kind = (op.name, self.line(op), op.forward is not None, shapes)
                counts[kind] += 1
                keyed[kind, counts[kind]] = op
        return keyed

    def counterparts(self, other: Graph) -> dict[int, Snapshot]:
        """For each tensor here that has one, the same tensor in the other run."""
        theirs = other.keyed
        counterparts = {
            ours.id: counterpart
            for key, op in self.keyed.items()
            if key in theirs
            for ours, counterpart in zip(op.outputs, theirs[key].outputs)
        }
        for op in self.trace.ops:
            if op.name == "Cast" and op.outputs and op.inputs[0] in counterparts:
                is_float = "float" in op.outputs[0].dtype
                if is_float or counterparts[op.inputs[0]].sample.dtype.kind != "f":
                    counterparts[op.outputs[0].id] = counterparts[op.inputs[0]]
        return counterparts


def _link_through_variables(trace: Trace) -> None:
    """On TensorFlow, a read names only the variable, and not the value last written to it."""
    written: dict[int, int] = {}
    for op in trace.ops:
        if op.name.startswith("Assign") and len(op.inputs) == 2:
            written[op.inputs[0]] = op.inputs[1]
        elif op.name == "ReadVariableOp" and op.inputs and op.inputs[0] in written:
            op.inputs = (*op.inputs, written[op.inputs[0]])
