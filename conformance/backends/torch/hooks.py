"""Every private interface of torch, and of Keras's code for torch, that the backend touches."""

from __future__ import annotations

import functools
import sys
from contextlib import contextmanager
from types import FrameType
from typing import Any, Callable, Iterator

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_leaves, tree_map

from conformance.backends.faults import for_target
from conformance.backends.trace import Frame

__all__ = ["tree_leaves", "tree_map"]
_MOST_VERSIONS = 1024


class HandlingOps(TorchDispatchMode):  # type: ignore[misc]
    """In this context, `handle(op, name, args, kwargs)` runs each op, forward and backward."""

    def __init__(self, handle: Callable[[Any, str, Any, Any], Any]) -> None:
        super().__init__()
        self._handle = handle

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._handle(op, op.overloadpacket.__name__, args, kwargs or {})


class HandlingCompiledOps(HandlingOps):
    """Under any other mode, `torch.compile` silently runs everything eagerly."""

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True


def can_handle_compiled_ops() -> bool:
    return hasattr(TorchDispatchMode, "ignore_compile_internals")


@contextmanager
def compiling_patiently() -> Iterator[None]:
    """All layers share Keras's functions, so eight versions of each, the default, are too few."""
    limits = {"recompile_limit": _MOST_VERSIONS, "accumulated_recompile_limit": _MOST_VERSIONS}
    with torch._dynamo.config.patch(
        **limits, automatic_dynamic_shapes=False, suppress_errors=False
    ):
        yield


def compile_graph(backend: str, graph: Any, inputs: Any) -> Any:
    options = {"config_patches": {"fallback_random": True}}  # or Inductor draws in its own kernels
    compiler = torch._dynamo.lookup_backend(backend)
    return for_target(compiler, graph, inputs, **(options if backend == "inductor" else {}))


def value_of(node: Any) -> Any:
    """Tensors without values, of the shapes and dtypes that a node of Dynamo's graph gives."""
    return node.meta.get("example_value")


def traced_frames(error: BaseException) -> tuple[Frame, ...]:
    """Where Dynamo was in the target's code, which it reads and does not run."""
    stack = getattr(error, "real_stack", None) or ()
    return tuple(Frame(frame.filename, frame.lineno or 0, frame.name) for frame in stack)


@contextmanager
def dispatch_modes_restored() -> Iterator[None]:
    """Leave the modes that a reproducer enters and never exits."""
    depth = len(_get_current_dispatch_mode_stack())
    try:
        yield
    finally:
        for mode in reversed(_get_current_dispatch_mode_stack()[depth:]):
            mode.__exit__(None, None, None)


@functools.lru_cache(maxsize=None)
def takes_generator(op: Any) -> bool:
    packet = op.overloadpacket
    schemas = (getattr(packet, overload)._schema for overload in packet.overloads())
    return any(argument.name == "generator" for each in schemas for argument in each.arguments)


def written_by(op: Any, args: Any, kwargs: Any) -> list[Any]:
    """The arguments that the op changes in place."""
    specs = op._schema.arguments
    given = {**{spec.name: value for spec, value in zip(specs, args)}, **kwargs}
    return [given[spec.name] for spec in specs if spec.alias_info and spec.alias_info.is_write]


def running_gradient_node() -> int | None:
    """In the backward pass, the number of the autograd node that is running."""
    node = torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())


def newest_gradient_node() -> int:
    """The number of the autograd node that was made last."""
    return int(torch.autograd._get_sequence_nr()) - 1


def keras_op_frame() -> FrameType | None:
    """The call in which Keras's code for torch was last entered."""
    frame: FrameType | None = sys._getframe()
    found = None
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("keras.src.backend.torch"):
            found = frame
        elif found is not None:
            break
        frame = frame.f_back
    return found
