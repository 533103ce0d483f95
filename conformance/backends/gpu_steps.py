"""A training step as a GPU's compiler makes it, and the way to that compiler."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Protocol, Sequence, cast

from conformance.backends.selection import keras_adapter
from conformance.backends.trace import Frame
from conformance.core.errors import ConformanceError
from conformance.core.wording import describe_cause

if TYPE_CHECKING:
    from conformance.backends.fitting import Trainee
    from conformance.backends.instance import Instance
    from conformance.numerics.batches import Batch

_INSTALL = 'Run `pip install "keras-conformance[compiler]"`, which needs Linux but no GPU.'


class LayerCost(NamedTuple):
    """What a layer adds to a step, without its sublayers."""

    path: str
    name: str
    policy: str
    made_at: tuple[Frame, ...]
    called_at: tuple[Frame, ...]
    weight_bytes: int
    float32_work: float  # multiplications in matrix products and convolutions
    float32_bytes: int  # that its kernels write
    asks_for_device: bool  # so on a real GPU it may run other code


class CompiledStep(NamedTuple):
    """Sizes are in bytes."""

    memory: int  # all that the step holds at its peak
    weight_memory: int  # the part for variables, their gradients and the optimizer's state
    batch_memory: int
    batch_shape: tuple[int, ...]  # of the first input
    optimizer: str | None
    work: Mapping[str, float]  # multiplications, by dtype
    layers: Sequence[LayerCost]


class StepCompiler(Protocol):
    """Both run in `isolated()`, and may raise `TargetRaised` or `Unavailable`."""

    def compile_call(
        self, instance: Instance, batch: Batch, optimizer: Any, gpu: str, batch_size: int | None
    ) -> CompiledStep:
        """A step around one call, with a stand-in for the loss. Without an optimizer, Adam."""

    def compile_fit(
        self, trainee: Trainee, batch: Any, gpu: str, batch_size: int | None
    ) -> CompiledStep:
        """The step that `fit()` compiles."""


def step_compiler() -> StepCompiler:
    return cast(StepCompiler, import_module(f"{__package__}.jax.gpu_steps"))


def require_compiler(gpu: str) -> None:
    adapter = keras_adapter()
    if adapter.framework_name != "jax":
        raise ConformanceError(
            "compiler-needs-jax",
            f"Compiling for a GPU needs Keras 3 on JAX, and this is Keras {adapter.generation} on "
            f"{adapter.framework_name}.",
            f"Set KERAS_BACKEND=jax, if the layers run there. {_INSTALL}",
        )
    try:
        import_module(f"{__package__}.jax.gpu_compiler").compile_a_sample(gpu)
    except Exception as error:
        is_absent = isinstance(error, (ImportError, NotImplementedError))
        problem = "is not installed." if is_absent else f"does not work: {describe_cause(error)}"
        raise ConformanceError(
            "missing-compiler", f"XLA's GPU compiler {problem}", _INSTALL
        ) from None
