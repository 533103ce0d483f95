"""The one way to talk to Keras: what both generations share, and what each must supply.

`keras_adapter()` returns the adapter of the Keras in use. The public API that is the same in both
generations is used directly, as `adapter.keras`.
"""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterator, Protocol, Sequence

from conformance.backends import paths
from conformance.core.policies import FLOAT32

if TYPE_CHECKING:
    from conformance.backends.interception import Around
    from conformance.backends.observer import Observer
    from conformance.core.errors import ConformanceError
    from conformance.numerics import Array


class Optimizer(Protocol):
    """Plain SGD, in Keras's own `LossScaleOptimizer` if it was asked to scale the loss."""

    def loss_scale(self) -> float: ...

    def apply(self, scaled_gradients: Sequence[Any]) -> None:
        """Takes a gradient, or None, for each of its variables."""


class StepWatcher(Protocol):
    """Sees how a `fit()` treats the loss scale."""

    scaled: bool = False
    frames: tuple[Any, ...] = ()  # where the step takes or applies its gradients

    def watching(self) -> ContextManager[None]: ...


class KerasAdapter(Protocol):
    """Each generation's adapter inherits from this, and supplies the methods that have no body.

    The methods that need Keras's private interfaces come from a base class in its `hooks` module.
    An adapter has no state, because a deep copy of a proxy from `precision` copies it too.
    """

    keras: Any
    generation: int
    framework_name: str
    modules: Sequence[str]  # the packages that count as Keras's own code in a stack
    keras_import: str  # the statement with which a user's code imports this Keras
    keras_name: str  # what that code then calls it

    casts_every_argument: bool  # whether a layer casts all its float arguments, or only the first
    builds_functional: bool  # whether a Functional model runs a layer other than a plain call does
    optimizers_unscale: bool  # whether a `LossScaleOptimizer` unscales what it is given to apply
    counts_skipped_steps: bool  # whether `iterations` advances on a step that loss scaling skips
    vets_modules: bool  # whether its loader limits which modules a file can make it import
    loads_saved_models: bool  # if not, it loads a directory as an unzipped `.keras` file

    # The framework's own public functions, so that a reproducer can name them.
    tree: Any  # a module with `flatten`, `map_structure` and `pack_sequence_as`
    cast: Callable[[Any, str], Any]
    to_tensor: Callable[[Any], Any]

    variable_types: tuple[type, ...]
    holder_types: tuple[type, ...]  # the classes whose attributes can hold layers and variables
    layer_modules: Sequence[str]  # the modules in which any installation of Keras has its `Layer`

    building_methods: Sequence[str]  # those besides `call` in which a layer makes or runs its parts
    input_cast_method: str | None  # the one in which a layer casts its input and loses the mask

    # What a layer is made of

    def is_layer(self, obj: Any) -> bool:
        """Inputs, and the metrics of Keras 2, inherit from `Layer` but do not count as layers."""
        keras = self.keras
        return isinstance(obj, keras.layers.Layer) and not isinstance(
            obj, (keras.metrics.Metric, keras.layers.InputLayer)
        )

    def children(self, obj: Any) -> Iterator[tuple[str, Any]]:
        """The attributes or items of an object, without Keras's bookkeeping."""

    def walk(self, root: Any) -> Iterator[tuple[str, Any]]:
        """Each layer, module and variable from `root` down, with its attribute path."""
        return paths.walk(root, self.children, (*self.holder_types, *self.variable_types))

    def attributes_of(self, layer: Any) -> dict[str, Any]:
        """Everything that was assigned to the layer, by name."""
        return dict(vars(layer))

    def casts_inputs(self, layer: Any) -> bool:
        """False for a layer that was made with `autocast=False`."""

    def stop_casting_inputs(self, layer: Any) -> None:
        """As if it had been made with `autocast=False`."""
        layer.autocast = False

    def has_call(self, model: Any) -> bool:
        """A model with a `train_step` of its own, such as a GAN, need not have one."""
        return type(model).call not in (self.keras.Model.call, self.keras.layers.Layer.call)

    def has_own_build(self, layer: Any) -> bool:
        """Whether its `build` could make sublayers."""

    def fresh_names(self) -> ContextManager[None]:
        """In here, layers without a name are numbered as in a new process."""

    # Sequential and Functional models

    def is_functional(self, model: Any) -> bool:
        """Whether the model was made from symbolic inputs and outputs."""

    def consumers(self, layer: Any) -> list[Any]:
        """The layers and ops that take this layer's outputs, in the models that hold it."""

    def producer(self, tensor: Any) -> Any:
        """The layer that a symbolic tensor comes from, or None."""

    def has_inferred_inputs(self, model: Any) -> bool:
        """Whether Keras worked out `model.inputs` from the calls so far, and may lack sizes."""
        return False

    def first_inputs(self, model: Any) -> Any:
        """The shapes and dtypes that a subclassed model was first called with, or None."""

    def clone_functional(self, model: Any, copy_layer: Callable[[Any], Any]) -> Any:
        return self.keras.models.clone_model(model, clone_function=copy_layer)

    def saved_model_nodes(self, metadata: bytes) -> list[tuple[bool, str]]:
        """For each object in a `keras_metadata.pb`: whether it is a metric, and its JSON."""
        return []

    # Variables

    def named_variables(self, root: Any, created: list[Any]) -> list[tuple[str, Any]]:
        """The object's own variables, then any others that were created for it, as by a closure."""

    def recurrent_states(self, root: Any) -> set[int]:
        """The ids of stateful RNNs' variables, which Keras may mark trainable and never trains."""
        layers = (obj for _, obj in self.walk(root) if isinstance(obj, self.keras.layers.RNN))
        return {id(state) for layer in layers for state in self.tree.flatten(layer.states)}

    def value_of(self, variable: Any) -> Any:
        """The framework's object behind a variable, in its own dtype. Anything else is kept."""

    def source_of(self, variable: Any) -> Any:
        """What the framework differentiates, for this variable."""

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        """Assign a tensor or an array. `seed` is added to the state of a random generator."""

    def new_variable(self, values: Array) -> Any: ...

    # Tensors and their masks

    def is_tensor(self, obj: Any) -> bool:
        """Symbolic tensors and variables count, and NumPy arrays do not."""

    def float_dtype(self, obj: Any) -> str | None:
        """None for anything but a tensor, a variable or an array of floats."""

    def is_inferring_shapes(self) -> bool:
        """Whether Keras is calling layers on made-up values, only to learn their output shapes."""
        return False

    def mask_of(self, tensor: Any) -> Any: ...

    def attach_mask(self, tensor: Any, mask: Any) -> None: ...

    def mask_keyword(self, name: str, index: int, tensor_arguments: int) -> str | None:
        """The keyword by which Keras passes `call` the mask of this argument, if it does."""

    # Policies, and what `precision` needs to change them

    @contextmanager
    def global_policy(self, name: str) -> Iterator[None]:
        policies = self.keras.mixed_precision
        before = policies.global_policy()
        policies.set_global_policy(name)
        try:
            yield
        finally:
            policies.set_global_policy(before)

    def float32_policy(self) -> ContextManager[None]:
        """Like `global_policy("float32")`, and safe on replicas that run as threads."""
        return self.global_policy(FLOAT32)

    def variables_uncast(self) -> ContextManager[None]:
        """Undo the scope in which an enclosing mixed layer reads its variables as 16-bit."""

    def switch_to_float32(self, layer: Any) -> None:
        """Give this one layer the float32 policy, if it computes in 16 bits."""

    def dtype_argument(self, policy: str) -> Any:
        """What to pass a layer as `dtype=` to give it this policy."""
        return policy

    def is_module(self, obj: Any) -> bool:
        """Whether it is a layer, a metric, or a module of the framework."""

    def call_methods(self, obj: Any) -> Sequence[str] | None:
        """The methods that a call of the object ends in, or None if only a proxy can wrap it."""

    def proxy(self, obj: Any, around: Around) -> Any:
        """A `Proxy` through which the framework still finds the object's variables."""

    # Other installations of Keras

    def other_layer_classes(self) -> Sequence[Any]:
        """The `Layer` of any other Keras in this process, which has a global policy of its own."""
        modules = (sys.modules.get(name) for name in self.layer_modules)
        found = {getattr(module, "__dict__", {}).get("Layer") for module in modules}
        return list(found - {None, self.keras.layers.Layer})

    def installation_problems(self) -> Sequence[ConformanceError]:
        return []

    def split_policy(self, foreign_layer: Any) -> ConformanceError:
        """The error for a layer of another Keras, which would not see the policy that we set."""

    # Running a target

    def isolated(self) -> ContextManager[None]:
        """Errors come as they were raised, and Keras's seeds are put back afterwards."""

    def watching(self, observer: Observer) -> ContextManager[None]:
        """Tell the observer of each new variable, and seed what Keras draws."""

    def phase(self, training: bool) -> ContextManager[None]:
        """Set `training` for the layers that are called without it, as by a plain function."""

    def optimizer(self, learning_rate: float, scaled: bool, variables: list[Any]) -> Optimizer: ...

    def compile(self, model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
        """Compile with Adam as a user would, and leave it to Keras to add loss scaling."""

    def compile_options(self, mode: str) -> dict[str, bool]:
        """The arguments that make `compile()` run its steps in this mode."""

    def as_compiled(self, y_true: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
        """What `compile()` makes of these, before it hands them to a loss or a metric."""
        return y_true, y_pred, weights

    def unconverted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Keras 2 sends losses and metrics through AutoGraph even eagerly, which hides lines."""
        return function

    def first_moments(self, optimizer: Any) -> list[Any]:
        """Adam's running means of the gradients, as tensors."""

    # Looking at a user's own model

    def compiled_loss(self, model: Any, x: Any, y: Any, predicted: Any, weights: Any) -> Any:
        """The loss that Keras's own step would take, with the layers' added losses."""
        if hasattr(model, "compute_loss"):
            return model.compute_loss(x, y, predicted, weights)
        return model.compiled_loss(y, predicted, weights, model.losses)  # before TensorFlow 2.8

    def seed_holders(self, layers: Sequence[Any]) -> Sequence[Any]:
        """The plain objects in which these layers count the seeds that they have used."""
        return []

    # Reproducers

    def exported_name(self, value: Any) -> str | None:
        """Such as "keras.layers.Dense", if Keras itself records the public name of this value."""
        return None

    def seeds_and_phase_restored(self) -> ContextManager[None]:
        """Undo afterwards what a script does to Keras's seeds and to its learning phase."""
