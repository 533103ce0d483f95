"""What differs between the scripts of one Keras and framework and those of another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ContextManager, Mapping, Sequence

from conformance.reproducers.scripting import Bug, Writer

if TYPE_CHECKING:
    from conformance.reproducers.scripts.calling import Caller


@dataclass(frozen=True)
class Backward:
    """A gradient that a script takes: of one source, or else of everything."""

    forward: list[str]  # lines that define `output`
    loss: str
    inputs: list[str]  # those that are differentiated
    variable: str | None
    is_of_one: bool
    unscaling: str  # what follows the one gradient
    is_applied: bool  # by an optimizer


class KerasWords(ABC):
    """In each piece of source, `{}` stands for an expression."""

    keras: Any
    structure: Any  # the adapter
    environment: Mapping[str, str]  # what a script sets before its imports

    keras_import: str
    keras_name: str
    ops_name: str  # has `cast`
    math_name: str  # has `real` and `imag`
    tree_name: str
    dtype_literal: str  # around a dtype's name
    as_floats: str
    as_array: str
    current_value: str  # of a variable
    is_float_variable: str
    all_layers: str  # `layer` and those below it
    projection: str  # defines `loss_of`
    own_loss: str  # the same, around the target's own loss

    # One way or the other, these put the layers that a plain function calls in training.
    phase_setting = ""
    phase_definition = ""
    phase_call = "{}"

    @abstractmethod
    def keras_expression(self, value: Any, writer: Writer) -> str | None: ...

    @abstractmethod
    def has_variables(self, obj: Any) -> bool:
        """Whether it lists them in `variables` and `trainable_variables`."""

    @abstractmethod
    def constant(self, values: str, dtype: Any) -> str: ...

    @abstractmethod
    def seeding(self, seed: int, writer: Writer) -> list[str]: ...

    @abstractmethod
    def dtype_argument(self, policy: str, name: str, writer: Writer) -> str:
        """Source for a `dtype=`, from source for the policy's name."""

    @abstractmethod
    def weight_dtypes(self, caller: Caller, building: list[str], call: str) -> list[str]:
        """Lines that build, call and return the names of the trainable weights' dtypes."""

    @abstractmethod
    def applying(self, caller: Caller) -> list[str]:
        """Lines that give `gradient`, of `variables`, to an optimizer."""

    @abstractmethod
    def compile_options(self, mode: str) -> str: ...

    @abstractmethod
    def loss_scale_optimizer(self, inner: str) -> tuple[str, str]:
        """An attribute that only such an optimizer has, and one that starts at `loss_scale`."""

    @abstractmethod
    def gradient_norms(self, caller: Caller, fit: str, steps: str) -> list[str]:
        """Lines that return those of the first steps. `fit` has a `{}` for the number of steps."""

    @abstractmethod
    def keras_restored(self) -> ContextManager[None]:
        """Undo what a script does to Keras's global state."""


class FrameworkWords(ABC):
    aliases: dict[str, str]
    no_kernel: tuple[str, type[BaseException]] | None = None  # that error, as source and as a class

    @abstractmethod
    def framework_expression(self, value: Any, writer: Writer) -> str | None: ...

    @abstractmethod
    def settings(self, bug: Bug, writer: Writer) -> list[str]: ...

    @abstractmethod
    def forward(self, caller: Caller, lines: list[str]) -> list[str]:
        """Run lines that end in a `return`, in the bug's mode."""

    @abstractmethod
    def backward(self, caller: Caller, wanted: Backward) -> list[str]:
        """Lines that return the gradient, in the bug's mode."""

    @abstractmethod
    def needs_variables(self, bug: Bug) -> bool:
        """Whether `forward` or `backward` needs an earlier call to have made them."""

    @abstractmethod
    def sums(self, bug: Bug) -> Sequence[str]:
        """The ops that a CPU accumulates in 16 bits, and an accelerator in float32."""

    @abstractmethod
    def draws(self, bug: Bug) -> Sequence[str]:
        """The random ops whose values depend on the dtype."""

    @abstractmethod
    def stand_ins(self, caller: Caller, sums: Sequence[str], draws: Sequence[str]) -> list[str]:
        """What a script needs of the harness's op hooks, for the few bugs that need any."""

    @abstractmethod
    def framework_restored(self) -> ContextManager[None]:
        """Run a script on the framework's defaults, and undo what it changes."""


class Dialect(KerasWords, FrameworkWords):
    pass
