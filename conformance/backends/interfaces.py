"""What a framework must supply to a backend: tensors, gradients, compilation and op hooks."""

from __future__ import annotations

from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    ClassVar,
    ContextManager,
    Dict,
    Iterator,
    Mapping,
    Protocol,
    Sequence,
    Tuple,
)

from conformance.backends.faults import for_target
from conformance.backends.selection import keras_adapter

if TYPE_CHECKING:
    from conformance.backends.observer import Observer, Recorder
    from conformance.backends.protocol import TargetRaised
    from conformance.backends.switches import Switch
    from conformance.core.settings import Settings
    from conformance.numerics import Array

Tensors = Dict[str, Any]
Forward = Callable[[Tensors], Tuple[Tensors, Any]]  # from inputs to outputs, and a loss or None
# Hears of a loss before its backward pass. It returns the function that hears of the gradients.
OnLoss = Callable[[Any], Callable[[Any], None]]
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
    """Each framework inherits from this, and supplies the methods that have no body."""

    name: str
    modules: Sequence[str]
    modes: Mapping[str, str | None]  # None, or why it lacks the mode
    fit_mode: str  # the one in which `fit()` runs by default
    compiler_name: str | None = None  # where a mode can have one of several
    device: str
    notes: Sequence[str] = ()
    observes_ops: bool = True  # whether it shares noise, counts matrix products and traces
    eager_op_cost: int = 1  # the time of a small op and its gradient, as a multiple of TensorFlow's
    widens: bool  # whether accelerator arithmetic stands in for a CPU's
    replicas: Replicas | None = None
    switches: ClassVar[Sequence[Switch]]  # its process-wide settings that can change a verdict
    no_kernel_error: type[Exception] | None = None  # what an op raises if a device lacks its kernel

    def __init__(self, settings: Settings) -> None: ...

    def devices(self) -> Sequence[str]: ...

    def device_model(self) -> str:
        """The name of the GPU or the TPU, or "" if the framework does not tell."""

    def lacks(self, dtype: str) -> str | None:
        """Why the device cannot compute in this dtype."""

    @staticmethod
    def keep_programs_in(directory: Path) -> None:
        """From now on, let other processes and later runs reuse what this one compiles."""
        return None

    def isolated(self) -> ContextManager[None]:
        """Ops run on the device, and seeds are put back afterwards."""

    def exact_products(self) -> ContextManager[Any]:
        """Products of float32 operands use neither TF32 nor bfloat16."""

    def watching(self, observer: Observer, recorder: Recorder | None) -> ContextManager[None]:
        """Share noise, widen and count for the observer, and tell any recorder of each op."""

    def interpret(self, raised: TargetRaised, observer: Observer) -> None:
        """Add what the framework's own errors tell."""

    def constant(self, values: Any) -> Any: ...

    def cast(self, tensor: Any, dtype: str) -> Any:
        """It also takes what the user's loss returns, so its errors are the target's."""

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

    def map_structure(self, change: Callable[[Any], Any], nest: Any) -> Any:
        return keras_adapter().tree.map_structure(change, nest)

    def differentiate(
        self,
        forward: Forward,
        inputs: Tensors,
        sources: Sequence[str],
        variables: Tensors,
        before_backward: Callable[[], None],
    ) -> tuple[Tensors, Tensors]:
        """Outputs, and dense gradients by the name of each source: an input or a variable."""

    def own_gradients(
        self, weights: Sequence[Any], scale: float, on_loss: OnLoss
    ) -> ContextManager[None]:
        """Where a `train_step` takes gradients, scale its loss and unscale them again."""

    def feed(self, batches: Sequence[Any], like: Sequence[Any]) -> Any:
        """The batches, as `fit()` takes them. `like` holds every shape that will ever be fed."""
        return (batch if isinstance(batch, tuple) else (batch,) for batch in batches)

    def trace_step(self, model: Any, batch: Any) -> None:
        """Make the variables that only `train_step` makes, if the framework allows that."""

    def take_step(self, model: Any, batch: Any) -> Any:
        """Run `train_step` once, and return its logs."""
        return for_target(model.train_step, batch)

    def compiled(
        self, program: Program, mode: str, variables: Sequence[Any], example: Tensors
    ) -> Program:
        """Traces the program now, for arguments like these."""

    def apply(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Call the target's code, as the framework would if it were compiling a user's step."""
        return for_target(function, *args, **kwargs)

    # The rest is for writing a reproducer, and for running it in this process.

    @staticmethod
    def exported_name(value: Any) -> str | None:
        """Such as "torch.float16", for one of the framework's dtypes, classes and functions."""

    @staticmethod
    def constructor_of(value: Any) -> tuple[Any, ...] | None:
        """For a tensor, a public function and the arguments from which it makes that tensor."""

    @staticmethod
    def summing_ops(ops: frozenset[str], is_compiled: bool, differentiates: bool) -> list[str]:
        """What a script must widen to add up as accelerators do, if its forward pass has `ops`."""

    @staticmethod
    def drawing_ops(ops: frozenset[str]) -> list[str]:
        """The random ones among them whose values depend on the dtype, as a script names them."""

    @staticmethod
    def script_state_restored() -> ContextManager[None]:
        """Run a script on the framework's defaults, and undo its settings and hooks afterwards."""
