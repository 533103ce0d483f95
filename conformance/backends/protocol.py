"""The values that go into a backend and come out of it: only NumPy arrays and plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from conformance.backends.trace import Frame
from conformance.core.settings import EAGER
from conformance.numerics import Array
from conformance.numerics.batches import Batch
from conformance.numerics.noise import Noise

CONFIG, KERAS_FILE = "config", ".keras file"  # the routes of a round trip
# How the name of each kind of tensor in a run starts.
OUTPUT, LOSSES, GRADIENT, VARIABLE = "output", "losses", "gradient of ", "variable "


class Variable(NamedTuple):
    name: str
    values: Array
    dtype: str
    trainable: bool
    made_at: tuple[Frame, ...] = ()


@dataclass(frozen=True, eq=False)
class State:
    """An instance's variables, in an order that every build of the target shares."""

    variables: tuple[Variable, ...] = ()

    def map(self, change: Callable[[Array], Array], *, trainable: bool = True) -> State:
        """Change the float variables that are trainable, or those that are not."""
        return State(
            tuple(
                v._replace(values=change(v.values))
                if v.trainable == trainable and v.values.dtype.kind == "f"
                else v
                for v in self.variables
            )
        )


@dataclass(frozen=True, eq=False)
class Call:
    batch: Batch
    state: State | None = None  # None keeps the instance's own values
    training: bool = False
    noise: Noise = field(default_factory=Noise)
    loss_scale: float | None = None  # None asks for no gradients
    mode: str = EAGER
    functional: bool = False  # only build the target into a Functional model, which gives no values


class LayerCall(NamedTuple):
    """A layer that ran. `own` says that the target made it, and was not handed it."""

    path: str
    kind: str
    policy: str
    own: bool
    made_at: tuple[Frame, ...] = ()
    made_by_keras: bool = False  # inside one of its own layers, where no library has a say


class MissingKernel(NamedTuple):
    """An op that only the CPU has a kernel for, with these dtypes."""

    op: str
    dtypes: tuple[str, ...]
    host_only: bool  # no accelerator runs it in float32 either
    frames: tuple[Frame, ...]


@dataclass(frozen=True, eq=False)
class Run:
    """What one call gave. Floats come back as float32, and gradients unscaled.

    `outputs` also holds the layer's losses, and the variables that it does not train.
    A gradient that does not exist is absent.
    """

    outputs: Mapping[str, Array]
    weight_gradients: Mapping[str, Array]
    input_gradients: Mapping[str, Array]
    layers: Sequence[LayerCall]
    ops: frozenset[str]
    missing_kernels: Sequence[MissingKernel]
    matmul_work: Mapping[str, float]  # multiplications, by dtype
    float32_product: tuple[Frame, ...]  # where the largest float32 one is
    devices: Sequence[str] = ()  # the kinds that hold its outputs and gradients
    output_paths: Sequence[str] = ()  # the code for each output, if a plain object holds some
    graph_advice: str = ""  # how to mend an op that ran eagerly, should a graph refuse it

    @property
    def gradients(self) -> dict[str, Array]:
        return {**self.weight_gradients, **self.input_gradients}

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (*self.outputs.values(), *self.gradients.values()))


class Step(NamedTuple):
    run: Run
    loss_scale: float
    applied: bool


class Fit(NamedTuple):
    untrained: float
    trained: float
    curve: Sequence[float]
    loss_was_scaled: bool
    first_gradient_norm: float | None  # as handed to the optimizer on the first finite step
    gradient_frames: tuple[Frame, ...]  # where the training step takes its gradients


# Takes the target's own build function, and returns the object under a workaround.
Wrap = Callable[[Callable[[], Any]], Any]


class Stage(Enum):
    """What the harness had asked of the target. A value is the phrase for messages."""

    BUILD = "while building"
    INFERENCE = "in inference"
    TRAINING = "in training"
    BACKWARD = "in the backward pass"
    OPTIMIZER = "in the optimizer step"
    RESET = "in reset_state()"
    FIT = "in fit()"
    COMPILING = "while compiling for a GPU"
    FUNCTIONAL = "in a Functional model"
    SAVE_CONFIG = f"while saving a {CONFIG}"
    LOAD_CONFIG = f"while loading a {CONFIG}"
    SAVE_FILE = f"while saving a {KERAS_FILE}"
    LOAD_FILE = f"while loading a {KERAS_FILE}"


class TargetRaised(Exception):
    """The target's own code raised. An error of the harness's is a `faults.HarnessFault`."""

    def __init__(self, error: BaseException, stage: Stage, frames: tuple[Frame, ...]) -> None:
        super().__init__(stage)
        self.error = error
        self.text = str(getattr(error, "message", None) or error)
        self.stage = stage
        self.frames = frames  # outermost first
        self.sublayer = ""
        self.out_of_memory = False
        self.missing_kernel = False
        self.only_in_xla = False  # whether XLA has that kernel
        self.broke_signature = False  # of a `tf.function`, which checks it only when it is traced
        self.no_gradient = False


class Unavailable(Exception):
    """This machine cannot run the call, through no fault of the target."""
