"""What one piece of work did: the layers that were made and called, and the ops that ran."""

from __future__ import annotations

import inspect
import sys
from collections import defaultdict
from contextlib import contextmanager
from typing import Any, Callable, Iterator, NamedTuple

from conformance.backends.patching import patched, unconverted
from conformance.backends.protocol import MissingKernel, Stage
from conformance.backends.trace import Frame, current_frames
from conformance.core.policies import FLOAT32
from conformance.core.vocabulary import EAGER
from conformance.numerics.noise import Noise, NoisePool, NoiseSource


class Node(NamedTuple):
    """An op of a graph, and where it was made. A gradient op has its forward op's place."""

    op: str
    inputs: tuple[str, ...]
    narrows: bool  # whether it makes a 16-bit result from a float32 operand
    frames: tuple[Frame, ...]
    layers: list[Any]
    stage: Stage


class Observer:
    def __init__(self, noise: Noise, mode: str = EAGER) -> None:
        self.noise, self.mode = noise, mode
        self.source = NoiseSource(noise)
        self.pool: tuple[NoisePool, Any] | None = None  # while a call is compiled, with its tensor
        self.stage = Stage.BUILD
        self.ops: set[str] = set()
        self.matmul_work: dict[str, float] = defaultdict(float)
        self.float32_product: tuple[float, tuple[Frame, ...]] = (0.0, ())
        self.missing_kernels: dict[str, MissingKernel] = {}
        self.lacked_kernel = False
        self.nodes: dict[str, Node] = {}  # a graph's, by name
        self.variables: dict[int, tuple[Any, tuple[Frame, ...]]] = {}
        self.made: dict[int, tuple[Any, tuple[Frame, ...]]] = {}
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


@contextmanager
def watching_layers(base: Any, current: Callable[[], Observer | None]) -> Iterator[None]:
    """Changing a class with many subclasses is slow, so this outlasts the observers."""
    native_init, native_call = base.__init__, base.__call__

    def init(layer: Any, /, *args: Any, **kwargs: Any) -> None:
        observer = current()
        if observer is not None:
            observer.made.setdefault(id(layer), (layer, _where_policy_is_chosen(layer)))
        native_init(layer, *args, **kwargs)

    @unconverted
    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        observer = current()
        if observer is None:
            return native_call(layer, *args, **kwargs)
        with observer.inside(layer):
            return native_call(layer, *args, **kwargs)

    # Keras reads constructor signatures.
    vars(init).update(__wrapped__=native_init, __signature__=inspect.signature(native_init))
    with patched(base, "__init__", init), patched(base, "__call__", call):
        yield


def noting_foreign_calls(other: Any, observer: Observer) -> Any:
    native = other.__call__

    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        observer.foreign.append(layer)
        return native(layer, *args, **kwargs)

    return patched(other, "__call__", call)


def _where_policy_is_chosen(layer: Any) -> tuple[Frame, ...]:
    """The line that makes the layer, unless that passes a `dtype`, which the layer then loses."""
    frames = current_frames()
    depth, arguments = 2, {}
    while True:
        frame = sys._getframe(depth)
        if frame.f_code.co_name != "__init__" or frame.f_locals.get("self") is not layer:
            break
        depth, arguments = depth + 1, frame.f_locals
    given = (arguments, *(value for value in arguments.values() if isinstance(value, dict)))
    return frames if any(each.get("dtype") is not None for each in given) else frames[:-depth]
