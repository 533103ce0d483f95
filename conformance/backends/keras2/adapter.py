"""The adapter for Keras 2, as `tf.keras`."""

from __future__ import annotations

import importlib.util
import threading
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Callable, ClassVar, ContextManager, Iterator, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends import paths
from conformance.backends.adapter import Optimizer, StepWatcher
from conformance.backends.interception import Around
from conformance.backends.keras2 import hooks
from conformance.backends.patching import patched
from conformance.backends.tensorflow.proxy import ModuleProxy
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.numerics import Array

if TYPE_CHECKING:
    from conformance.backends.observer import Observer


class Keras2Adapter(hooks.Keras2Hooks):
    keras = tf.keras
    generation = 2
    framework_name = "tensorflow"
    modules = ("keras", "tf_keras")
    keras_import = "import tensorflow as tf"
    keras_name = "tf.keras"

    casts_every_argument = False
    builds_functional = False
    optimizers_unscale = False
    counts_skipped_steps = True
    vets_modules = False
    loads_saved_models = True

    tree = tf.nest
    cast = staticmethod(tf.cast)
    to_tensor = staticmethod(tf.convert_to_tensor)

    variable_types = (tf.Variable,)
    holder_types = (tf.Module,)

    building_methods = ("build",)

    def named_variables(self, root: Any, created: list[Any]) -> list[tuple[str, Any]]:
        found = [(path, v) for path, v in self.walk(root) if isinstance(v, tf.Variable)]
        weights = _weights_of(root) if isinstance(root, tf.keras.layers.Layer) else []
        own = [v for v in weights if isinstance(v, tf.Variable)]  # a lookup table poses as a weight
        others = [] if isinstance(root, tf.keras.Model) else created
        variables = (*own, *(v for _, v in found), *others)
        return paths.named(variables, found, lambda v: id(self.value_of(v)))

    def source_of(self, variable: Any) -> Any:
        return variable

    def assign(self, variable: Any, values: Any, seed: int) -> None:
        is_float = variable.dtype.is_floating
        self.value_of(variable).assign(tf.cast(values, variable.dtype) if is_float else values)

    def new_variable(self, values: Array) -> Any:
        return tf.Variable(values)

    def is_tensor(self, obj: Any) -> bool:
        return bool(tf.is_tensor(obj))

    def float_dtype(self, obj: Any) -> str | None:
        if isinstance(obj, np.ndarray):
            return str(obj.dtype.name) if obj.dtype.kind == "f" else None
        is_tensor = tf.is_tensor(obj) or isinstance(obj, (tf.RaggedTensor, tf.SparseTensor))
        is_float = is_tensor and getattr(getattr(obj, "dtype", None), "is_floating", False) is True
        return str(obj.dtype.name) if is_float else None

    def mask_keyword(self, name: str, index: int, tensor_arguments: int) -> str | None:
        return "mask" if index == 0 else None

    def float32_policy(self) -> ContextManager[None]:
        return _SharedFloat32Policy()

    def dtype_argument(self, policy: str) -> Any:
        """`dtype=` takes a mixed policy's name only from TensorFlow 2.6 on."""
        try:
            tf.keras.layers.Layer(dtype=policy, name="probe")
        except TypeError:
            return tf.keras.mixed_precision.Policy(policy)
        return policy

    def is_module(self, obj: Any) -> bool:
        return isinstance(obj, tf.Module)

    def call_methods(self, obj: Any) -> Sequence[str] | None:
        return ["call"] if isinstance(obj, tf.keras.layers.Layer) else None

    def proxy(self, obj: Any, around: Around) -> Any:
        return ModuleProxy(obj, around)

    def installation_problems(self) -> Sequence[ConformanceError]:
        ours = hooks.installation_of(tf.keras.layers.Layer)
        if importlib.util.find_spec("tf_keras") and ours != "tf_keras":
            return [_other_keras("tf-keras is installed, and some libraries prefer it", "tf_keras")]
        return []

    def split_policy(self, foreign_layer: Any) -> ConformanceError:
        base = next(cls for cls in self.other_layer_classes() if isinstance(foreign_layer, cls))
        other = hooks.installation_of(base)
        return _other_keras(f"{type(foreign_layer).__name__} is a layer of {other}", other)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with hooks.seeds_restored(), hooks.errors_as_raised():
            yield

    def watching(self, observer: Observer) -> ContextManager[None]:
        def create(make: Any, **kwargs: Any) -> Any:
            variable = make(**kwargs)
            observer.note_variable(variable)
            return variable

        scope: ContextManager[None] = tf.variable_creator_scope(create)
        return scope

    # `training` is imported on use, since it loads hooks into TensorFlow that `precision` must not
    # bring into a user's training code.

    def optimizer(self, learning_rate: float, scaled: bool, variables: list[Any]) -> Optimizer:
        from conformance.backends.keras2 import training

        return training.Optimizer(learning_rate, scaled, variables)

    def compile(self, model: Any, learning_rate: float, loss: Any, mode: str) -> StepWatcher:
        from conformance.backends.keras2 import training

        return training.compiled(model, learning_rate, loss, mode)

    def compile_options(self, mode: str) -> dict[str, bool]:
        from conformance.backends.keras2 import training

        return training.compile_options(mode)

    def unconverted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        is_eager = tf.executing_eagerly()
        return tf.autograph.experimental.do_not_convert(function) if is_eager else function

    def as_compiled(self, y_true: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
        return hooks.match_dtype_and_rank(y_true, y_pred, weights)

    @contextmanager
    def seeds_and_phase_restored(self) -> Iterator[None]:
        with hooks.seeds_restored(), self.phase(False):
            yield


class _SharedFloat32Policy:
    """Replicas are threads that share one global policy, so the last one to leave restores it."""

    _lock = threading.Lock()
    _entered: ClassVar[int] = 0
    _outer_policy: ClassVar[Any] = None

    def __enter__(self) -> None:
        shared, policies = _SharedFloat32Policy, tf.keras.mixed_precision
        with self._lock:
            if not shared._entered:
                shared._outer_policy = policies.global_policy()
            shared._entered += 1
            policies.set_global_policy(FLOAT32)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            _SharedFloat32Policy._entered -= 1
            if not self._entered:
                tf.keras.mixed_precision.set_global_policy(self._outer_policy)


def _other_keras(situation: str, other: str) -> ConformanceError:
    ours = hooks.installation_of(tf.keras.layers.Layer)
    if other == "tf_keras":
        fix = "Run `pip uninstall tf-keras`, or on TensorFlow 2.16+ set TF_USE_LEGACY_KERAS=1."
    elif other == "keras" and ours == "tf_keras":
        fix = "Unset TF_USE_LEGACY_KERAS to check layers of Keras 3."
    else:
        fix = f"Build the layer on `tf.keras`, not on `{other}`."
    return ConformanceError(
        "other-keras",
        f"{situation}, but the policy is set in tf.keras, which is {ours}. Layers of {other} "
        "would silently run in float32.",
        fix,
    )


ADAPTER = Keras2Adapter()


def _weights_of(layer: Any) -> Any:
    """A model that only runs through its other methods is never `built`, and would refuse."""
    if layer.built:
        return layer.weights
    with patched(layer, "built", True):
        return layer.weights
