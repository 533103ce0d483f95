"""What one piece of work did: the layers that were made and called, and the ops that ran."""

from __future__ import annotations

from collections import defaultdict
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from conformance.backends.protocol import MissingKernel, Stage
from conformance.backends.trace import Frame, Op, Snapshot, Trace, current_frames
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER
from conformance.numerics.noise import Noise, NoisePool, NoiseSource


class Node(NamedTuple):
    """An op of a graph, and where it was made. A gradient op has its forward op's place."""

    op: str
    inputs: tuple[str, ...]
    narrows: bool  # whether it makes a 16-bit result from a float32 operand
    frames: tuple[Frame, ...]
    layers: list[Any]
    stage: Stage


class Made(NamedTuple):
    """A new layer. The other fields are as in a `LayerCall`."""

    layer: Any
    frames: tuple[Frame, ...]
    by_keras: bool


class Observer:
    def __init__(self, noise: Noise, mode: str = EAGER, target: object = None) -> None:
        self.noise, self.mode = noise, mode
        self.target = target  # the `identity` of the one that runs
        self.source = NoiseSource(noise)
        self.pool: tuple[NoisePool, Any] | None = None  # while a call is compiled, with its tensor
        self.stage = Stage.BUILD
        self.ops: set[str] = set()
        self.matmul_work: dict[str, float] = defaultdict(float)
        self.float32_product: tuple[float, tuple[Frame, ...]] = (0.0, ())
        self.missing_kernels: dict[str, MissingKernel] = {}
        self.lacked_kernel = False
        self.read_in_build = False  # whether a `build` method read a variable
        self.graph_advice = ""  # as in a `Run`
        self.only_in_xla: set[str] = set()  # the ops that nothing else has a kernel for
        self.may_be_compiled = False  # whether a user might run these eager ops through XLA
        self.changed_an_op = False  # whether torch's hook made a result other than torch's own
        self.skips_ops = False  # whether torch may run without that hook, which is slow
        self.nodes: dict[str, Node] = {}  # a graph's, by name
        self.variables: dict[int, tuple[Any, tuple[Frame, ...]]] = {}
        self.made: dict[int, Made] = {}
        self.called: dict[int, Any] = {}
        self.foreign: list[Any] = []
        self.stack: list[Any] = []
        self.raised_in: list[Any] = []

    def count_product(self, dtype: str, work: float, results: float) -> None:
        if work <= results:
            return  # an outer product adds nothing up, and tensor cores do not speed it up
        self.matmul_work[dtype] += work
        if dtype == FLOAT32 and work > self.float32_product[0]:
            self.float32_product = (work, current_frames())

    def note_variable(self, variable: Any) -> None:
        self.variables[id(variable)] = (variable, current_frames())

    @contextmanager
    def inside(self, layer: Any) -> Iterator[None]:
        self.called[id(layer)] = layer
        self.stack.append(layer)
        try:
            yield
        except BaseException:
            self.raised_in = self.raised_in or list(self.stack)
            raise
        finally:
            self.stack.remove(layer)  # replicas take turns, so it need not be the last
        self.raised_in = []


class Recorder:
    """Writes the ops of one call into a trace, each with its Python stack and its sublayer."""

    def __init__(
        self, trace: Trace, observer: Observer, path_of: Callable[[Sequence[Any]], str]
    ) -> None:
        self.trace, self._observer, self._path_of = trace, observer, path_of
        self._stacks: dict[tuple[Frame, ...], tuple[Frame, ...]] = {}

    def append(
        self, name: str, inputs: Iterable[int], outputs: Iterable[Snapshot], given: Any = None
    ) -> Op:
        """`given` is a constant's value before it became a tensor."""
        layers, frames = self._observer.stack, current_frames()
        op = Op(
            name,
            tuple(inputs),
            tuple(outputs),
            self._stacks.setdefault(frames, frames),  # a loop repeats its stacks
            self._path_of(layers),
            layers[-1].dtype_policy.name if layers else None,
            self.trace.gradient_of,
        )
        if given is not None:
            op.given = Snapshot.of(0, "", np.asarray(given, "float64")).sample
        if name == "Const" and layers:
            op.layer = layers[-1]
        self.trace.ops.append(op)
        return op
