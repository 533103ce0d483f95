"""The Keras 2 backend: its environment, its global state, and building targets."""

from __future__ import annotations

import logging
import platform
import random
import warnings
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import hooks, installations, kernels, saving, structure
from conformance.backends.keras2.instance import Keras2Instance
from conformance.backends.keras2.observer import Observer
from conformance.backends.keras2.scripts import Keras2Scribe
from conformance.backends.protocol import TargetRaised, Unavailable
from conformance.backends.scripting import Scribe
from conformance.backends.trace import Frame, error_frames
from conformance.errors import ConformanceError, declaration_error
from conformance.numerics.noise import Noise
from conformance.packages import distribution_of, versions_of
from conformance.results.document import Environment
from conformance.settings import Settings
from conformance.targets import Target
from conformance.vocabulary import EAGER


class Keras2Backend:
    modes: Sequence[str] = (EAGER,)
    reload_routes: Sequence[str] = saving.ROUTES
    framework_modules: Sequence[str] = ("tensorflow", "keras", "tf_keras")
    scribe: Scribe = Keras2Scribe()

    def __init__(self, settings: Settings) -> None:
        self._device = _choose_device(settings.device)
        self._notes: list[str] = []
        self.observes_ops = True
        self._widen = self._device == "cpu" and settings.kernels == "accelerator"
        problem = self._try_hooks()
        if problem:
            self.observes_ops = self._widen = False
            self._notes.append(
                f"The op hooks do not work on this TensorFlow ({problem}). Native kernels ran, "
                "noise was not shared, and no op was checked for kernels or traced."
            )
        elif not kernels.lists_gpu_kernels():
            self._notes.append("This TensorFlow build lists no GPU kernels, so XLA's stood in.")

    def environment(self) -> Environment:
        keras = installations.home_of(tf.keras.layers.Layer)
        packages = versions_of(map(distribution_of, ("tensorflow", keras, "numpy", "conformance")))
        return Environment(
            python=platform.python_version(),
            keras=packages.get(distribution_of(keras), tf.__version__),
            backend="tensorflow",
            device=self._device,
            packages=packages,
            kernels="accelerator" if self._widen else "native",
            notes=tuple(self._notes),
        )

    def devices(self) -> Sequence[str]:
        return [device.name.partition("device:")[2] for device in tf.config.list_logical_devices()]

    def installation_problems(self) -> Sequence[ConformanceError]:
        return installations.problems()

    @contextmanager
    def isolated(self) -> Iterator[None]:
        policies, logger = tf.keras.mixed_precision, tf.get_logger()
        with ExitStack() as stack:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")  # a project's `-W error` must not change a verdict
            stack.enter_context(np.errstate(all="ignore"))
            stack.callback(policies.set_global_policy, policies.global_policy())
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            stack.enter_context(hooks.seeds_restored())
            stack.enter_context(hooks.functions_run_eagerly())
            stack.enter_context(hooks.errors_as_raised())
            config = tf.config.experimental
            was_enabled = config.tensor_float_32_execution_enabled()
            stack.callback(config.enable_tensor_float_32_execution, was_enabled)
            config.enable_tensor_float_32_execution(False)
            if self._device == "cpu":
                stack.enter_context(hooks.kernels_called_directly())
            if self._device == "cpu" and tf.config.list_logical_devices("GPU"):
                stack.enter_context(tf.device("/CPU:0"))
            yield

    def build(
        self, target: Target, policy: str, seed: int, dtype: str | None = None
    ) -> Keras2Instance:
        keywords = {} if dtype is None else {"dtype": _dtype_argument(dtype)}
        return self.make(target, lambda: target.build(**keywords), policy, seed, "while building")

    def make(
        self, target: Target, make: Callable[[], Any], policy: str, seed: int, stage: str
    ) -> Keras2Instance:
        observer = self.observer(Noise(seed))
        with self.guarded(observer, policy, stage), observer.watching():
            obj = make()
            others = tuple(installations.other_layer_classes())
            parts = (obj, *(part for _, part in structure.walk(obj)))
            observer.foreign += [part for part in parts if isinstance(part, others)]
        if isinstance(obj, type) or not (callable(obj) or target.call):
            what = f"the class {obj.__name__}" if isinstance(obj, type) else type(obj).__name__
            raise declaration_error(
                f"The build of {target.name!r} returned {what}, not something to call.",
                "Return a layer, a model or a function, or say how to call it with `call=`.",
            )
        if structure.is_layer(obj) and id(obj) not in observer.made:
            raise declaration_error(
                f"The build of {target.name!r} returned a layer that existed already.",
                "A layer keeps the policy that it was made under: make a new one in `build`.",
            )
        return Keras2Instance(self, target, obj, policy, observer)

    def observer(self, noise: Noise) -> Observer:
        on_cpu = self._device == "cpu"
        return Observer(noise, hook_ops=self.observes_ops, widen=self._widen, on_cpu=on_cpu)

    @contextmanager
    def guarded(
        self, observer: Observer, policy: str, stage: str, instance: Keras2Instance | None = None
    ) -> Iterator[None]:
        """Run the target's code under a global policy, and mark what it raises as its own."""
        tf.keras.mixed_precision.set_global_policy(policy)
        observer.stage = stage
        try:
            yield
        except (ConformanceError, Unavailable, TargetRaised):
            raise
        except (Exception, SystemExit) as error:
            installations.refuse(observer.foreign)
            sublayer = instance.path_of(observer.raised_in) if instance else ""
            text, converted = hooks.behind_autograph(error)
            frames = (*error_frames(error), *(Frame(*frame) for frame in converted))
            raised = TargetRaised(error, observer.stage, frames, sublayer)
            raised.text = text or raised.text
            raised.out_of_memory = isinstance(
                error, (MemoryError, tf.errors.ResourceExhaustedError)
            )
            raised.missing_kernel = observer.lacked_kernel
            if raised.missing_kernel:  # the rest lists every kernel registered so far
                raised.text = raised.text.partition("\n")[0]
            raised.no_gradient = isinstance(error, LookupError) and "gradient" in str(error)
            raise raised from error
        installations.refuse(observer.foreign)

    def tensors_in(self, values: Mapping[str, Any]) -> Iterator[tuple[int, str]]:
        for value in values.values():
            for item in value if isinstance(value, (list, tuple)) else [value]:
                if hooks.is_concrete(item):
                    yield hooks.tensor_id(item), item.dtype.name

    def _try_hooks(self) -> str | None:
        """The hooks are private, so prove on a long sum and its gradient that they work."""
        observer = Observer(Noise(), hook_ops=True, widen=True, on_cpu=True)
        try:
            with self.isolated(), observer.watching(), tf.GradientTape() as tape:
                bias = tf.cast(tf.ones(2), tf.bfloat16)
                tape.watch(bias)
                total = tf.reduce_sum(
                    tf.nn.bias_add(tf.cast(tf.zeros((1024, 2)), bias.dtype), bias)
                )
                gradient = tf.cast(tape.gradient(total, bias), tf.float32).numpy()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        if "BiasAddGrad" not in observer.ops or list(gradient) != [1024, 1024]:
            return "they did not see the backward pass"
        return None


def _dtype_argument(policy: str) -> Any:
    """`dtype=` takes a mixed policy's name only from TensorFlow 2.6 on."""
    try:
        tf.keras.layers.Layer(dtype=policy, name="probe")
    except TypeError:
        return tf.keras.mixed_precision.Policy(policy)
    return policy


def _choose_device(wanted: str) -> str:
    has_gpu = bool(tf.config.list_logical_devices("GPU"))
    if wanted == "tpu":
        problem = "This release does not run on a TPU."
    elif wanted == "gpu" and not has_gpu:
        problem = "A GPU was asked for, and TensorFlow sees none."
    else:
        return "gpu" if has_gpu and wanted != "cpu" else "cpu"
    raise ConformanceError(
        "missing-device", problem, "Choose the device auto; `conformance doctor` lists devices."
    )
