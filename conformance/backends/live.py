"""What a framework must supply to look at a user's own model, without the harness's op hooks."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Callable, Protocol, Sequence

from conformance.backends.selection import keras_adapter
from conformance.backends.tapping import Tap

Program = Callable[[Any], Any]


class Live(Protocol):
    """Each framework's `live` module has these names."""

    compiles: bool
    Tap: type[Tap]

    def stateless(self, function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
        """Stacks the function's tensors, and changes no variable and no random stream."""

    def scope(self) -> Any:
        """It differs inside a traced loop or branch, from which no tensor can be taken."""

    def summary(self, tensor: Any, tiny: float) -> Any:
        """The largest finite magnitude, the count of nonzeros, and of those below `tiny`."""

    def gradients(self, loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
        """A dense tensor or None for each variable. Call it inside a `stateless` function."""


def live() -> Live:
    module: Any = import_module(f"{__package__}.{keras_adapter().framework_name}.live")
    found: Live = module
    return found
