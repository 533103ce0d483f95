"""Run a target under `torch.compile`, and notice if that falls back to eager mode in silence."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Iterator

import keras
import torch

from conformance.backends.faults import for_target
from conformance.backends.observer import Observer
from conformance.backends.patching import patched
from conformance.backends.protocol import Stage, Unavailable
from conformance.backends.torch import hooks, ops

_FALLS_BACK = "torch.compile leaves most of it to eager mode, so graph mode was not checked."
# These are no work of the target's: Keras casts arguments and weights before each call.
_COPIES = ("to", "_to_copy", "type", "clone", "detach")


class Compiler:
    """`backend` names one of torch's. Work is counted in the float values that ops compute."""

    def __init__(self, backend: str) -> None:
        self.backend = backend
        self._target: object = None
        self._is_in_graph = False
        self._compiled_work = self._eager_work = 0

    @contextmanager
    def running(self, observer: Observer, handler: ops.OpHandler) -> Iterator[None]:
        """In here every `torch.compile`, such as that of `fit()`, goes through `_compile`."""
        if observer.target is not self._target:
            # Dynamo remembers for good which of Keras's functions it gave up on.
            torch.compiler.reset()
            self._target = observer.target
        runs_keras_steps = observer.stage in (Stage.FIT, Stage.BUILD)
        layer, before = keras.layers.Layer, self._compiled_work
        with ExitStack() as stack:
            stack.enter_context(torch.compiler.set_stance(force_backend=self._compile))
            stack.enter_context(hooks.compiling_patiently())
            # Dynamo would compile our wrapper too, and cut the graph at it.
            stack.enter_context(patched(layer, "__call__", vars(layer.__call__)["unwatched"]))
            stack.enter_context(hooks.HandlingCompiledOps(partial(self._count, handler)))
            yield
        # Less is asked of a whole training step, since Keras keeps a part of it eager.
        if runs_keras_steps and self._compiled_work == before:
            raise Unavailable(_FALLS_BACK)

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        compiled, eager = self._compiled_work, self._eager_work
        result = for_target(torch.compile(function), *args, **kwargs)
        if self._eager_work - eager > self._compiled_work - compiled:
            raise Unavailable(_FALLS_BACK)
        return result

    def _count(self, handler: ops.OpHandler, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        result = handler.handle(op, name, args, kwargs)
        # Keras always takes its random draws outside the graph.
        is_excused = op.is_view or name in _COPIES or ops.is_draw(op, name)
        if not (self._is_in_graph or is_excused) and _size(args):
            self._eager_work += _size(result)
        return result

    def _compile(self, graph: Any, inputs: Any) -> Any:
        computed = (n for n in graph.graph.nodes if n.op.startswith("call"))
        work = sum(_size(hooks.value_of(n)) for n in computed if n.target not in _COPIES)
        compiled = hooks.compile_graph(self.backend, graph, inputs)

        def run(*arguments: Any) -> Any:
            self._compiled_work += work
            with patched(self, "_is_in_graph", True):
                return for_target(compiled, *arguments)

        return run


def _size(values: Any) -> int:
    """A size that depends on the data is only a symbol while a graph is made."""
    floats = (x for x in hooks.tree_leaves(values) if torch.is_tensor(x) and x.is_floating_point())
    return sum(size if isinstance(size, int) else 1 for size in (x.numel() for x in floats))
