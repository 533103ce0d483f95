"""Write the ops of one call into a trace, each with its Python stack and its sublayer."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Sequence

import numpy as np

from conformance.backends.observer import Observer
from conformance.backends.trace import Frame, Op, Snapshot, Trace, current_frames


class Recorder:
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
        self.trace.ops.append(op)
        return op
