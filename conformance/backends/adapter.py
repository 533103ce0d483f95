"""The one way to talk to Keras. `keras_adapter()` returns the adapter of the Keras in use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ContextManager, Iterator, Protocol, Sequence

if TYPE_CHECKING:
    from conformance.backends.observer import Observer
    from conformance.core.errors import ConformanceError
    from conformance.numerics import Array


class Optimizer(Protocol):
    """Plain SGD, in the framework's own `LossScaleOptimizer` if it was asked to scale."""

    def loss_scale(self) -> float: ...

    def apply(self, scaled_gradients: Sequence[Any]) -> None:
        """One for each of its variables, or None."""


class StepWatcher(Protocol):
    """How a `fit()` treats the loss scale."""

    scaled: bool
    frames: tuple[Any, ...]  # where the step takes or applies its gradients

    def watching(self) -> ContextManager[None]: ...

    def first_moments(self) -> Sequence[Any]:
        """Adam's, as tensors."""


class KerasAdapter(Protocol):
    keras: Any
    generation: int
    framework_name: str
    keras_import: str  # the statement with which a user's code imports this Keras
    keras_name: str  # what that code then calls it
    modules: Sequence[str]
    casts_every_argument: bool
    builds_functional: bool  # whether a Functional model runs a layer other than a plain call does

    def isolated(self) -> ContextManager[None]: ...

    def watching(self, observer: Observer) -> ContextManager[None]:
        """Tell the observer of each new variable, and seed what Keras draws."""

    def installation_problems(self) -> Sequence[ConformanceError]: ...

    def other_layer_classes(self) -> Sequence[Any]:
        """Those of any other Keras in this process, which has a global policy of its own."""

    def split_policy(self, foreign_layer: Any) -> ConformanceError: ...

    def is_layer(self, obj: Any) -> bool: ...

    def walk(self, root: Any) -> Iterator[tuple[str, Any]]: ...

    def named_variables(self, root: Any, created: list[Any]) -> list[tuple[str, Any]]: ...

    def recurrent_states(self, root: Any) -> set[int]:
        """The ids of variables that Keras marks trainable and never trains."""

    def value_of(self, variable: Any) -> Any:
        """Its tensor, in its own dtype."""

    def source_of(self, variable: Any) -> Any:
        """What the framework differentiates, for this variable."""

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        """A tensor or an array. `seed` moves a variable that holds a random generator's state."""

    def mask_of(self, tensor: Any) -> Any: ...

    def new_variable(self, values: Array) -> Any: ...

    def calling(self, obj: Any, training: bool) -> ContextManager[None]:
        """Forget the last call's losses, and let the phase reach every layer."""

    def dtype_argument(self, policy: str) -> Any: ...

    def optimizer(self, learning_rate: float, scaled: bool, variables: list[Any]) -> Optimizer: ...

    def compile(self, model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
        """With Adam, as a user would: it is for Keras to add loss scaling."""

    def children(self, obj: Any) -> Iterator[tuple[str, Any]]: ...

    def exported_name(self, value: Any) -> str | None:
        """Such as "keras.layers.Dense", for one of Keras's public classes and functions."""

    def seeds_and_phase_restored(self) -> ContextManager[None]:
        """Undo afterwards what a script does to Keras's seeds and to its learning phase."""
