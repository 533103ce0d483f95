"""The two halves of a backend: a framework's tensors and ops, and a generation of Keras."""

from __future__ import annotations

from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ContextManager,
    Dict,
    Iterator,
    Mapping,
    Protocol,
    Sequence,
    Tuple,
)

if TYPE_CHECKING:
    from conformance.backends.observer import Observer
    from conformance.backends.protocol import TargetRaised
    from conformance.backends.recorder import Recorder
    from conformance.core.errors import ConformanceError
    from conformance.numerics import Array

Tensors = Dict[str, Any]
Forward = Callable[[Tensors], Tuple[Tensors, Any]]  # from inputs to outputs, and a loss or None
Program = Callable[[Tensors], Tuple[Tensors, Tensors]]  # from inputs to outputs and gradients


class Replicas(Protocol):
    """Copies of a model on several devices, which train in step."""

    count: int

    def scope(self) -> ContextManager[Any]:
        """Variables made in here are mirrored."""

    def stepper(
        self, program: Program, update: Callable[[Tensors], None], mode: str
    ) -> Callable[[list[Tensors]], tuple[Tensors, Tensors]]:
        """Runs the program on each replica's inputs, and `update` on their mean gradients.

        It returns the first replica's outputs, and those gradients.
        """


class Framework(Protocol):
    name: str
    modules: Sequence[str]
    modes: Mapping[str, str | None]  # None, or why it lacks the mode
    device: str
    notes: Sequence[str]
    observes_ops: bool
    widens: bool  # whether accelerator arithmetic stands in for a CPU's
    replicas: Replicas | None

    def devices(self) -> Sequence[str]: ...

    def lacks(self, dtype: str) -> str | None:
        """Why the device cannot compute in this dtype."""

    def isolated(self) -> ContextManager[None]:
        """Ops run on the device, float32 is true float32, and seeds are put back afterwards."""

    def watching(self, observer: Observer, recorder: Recorder | None) -> ContextManager[None]:
        """Share noise, widen and count for the observer, and tell any recorder of each op."""

    def interpret(self, raised: TargetRaised, observer: Observer) -> None:
        """Add what the framework's own errors tell. Raises `Unavailable` for this machine's."""

    def constant(self, values: Any) -> Any: ...

    def cast(self, tensor: Any, dtype: str) -> Any: ...

    def copy(self, tensor: Any) -> Any: ...

    def mean(self, tensor: Any) -> Any: ...

    def projected(self, tensor: Any, index: int) -> Any:
        """The sum of a float32 tensor times `numerics.projection`."""

    def dtype_of(self, value: Any) -> str | None:
        """None for anything but a tensor."""

    def device_of(self, tensor: Any) -> str: ...

    def to_numpy(self, tensor: Any) -> Array:
        """16-bit floats come back as float32."""

    def dense_parts(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        """The dense, real tensors that a value holds, if it is any kind of tensor."""

    def trace_id(self, value: Any) -> int | None:
        """A tensor's id in the latest trace."""

    def map_structure(self, change: Callable[[Any], Any], nest: Any) -> Any: ...

    def differentiate(
        self,
        forward: Forward,
        inputs: Tensors,
        sources: Sequence[str],
        variables: Tensors,
        before_backward: Callable[[], None],
    ) -> tuple[Tensors, Tensors]:
        """Outputs, and dense gradients by the name of each source: an input or a variable."""

    def compiled(
        self, program: Program, mode: str, variables: Sequence[Any], example: Tensors
    ) -> Program:
        """Traces the program now, for arguments like these."""

    def apply(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Call the target's code, as the framework would if it were compiling a user's step."""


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


class Api(Protocol):
    keras: Any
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
