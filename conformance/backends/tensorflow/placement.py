"""Find TensorFlow's devices, and mirror a step across several."""

from __future__ import annotations

import functools
import os
from contextlib import suppress
from typing import Any, Callable, ContextManager

import tensorflow as tf

from conformance.backends.faults import for_target
from conformance.backends.interfaces import Program, Tensors
from conformance.core.errors import ConformanceError
from conformance.core.settings import EAGER, XLA


def split_cpu(count: int) -> None:
    """Only before TensorFlow has run an op. `replicas_on` says so if it is too late."""
    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or [cpu]) < count:
        parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
        with suppress(RuntimeError):
            tf.config.set_logical_device_configuration(cpu, parts)


@functools.lru_cache(maxsize=None)
def kind_of(device: str) -> str:
    return str(tf.DeviceSpec.from_string(device).device_type or "cpu").lower()


def present() -> set[str]:
    kinds = {device.device_type.lower() for device in tf.config.list_physical_devices()}
    return kinds | ({"tpu"} if os.environ.get("TPU_NAME") else set())


def compute_capability() -> int | None:
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return min(
        (d["compute_capability"][0] for d in details if "compute_capability" in d), default=None
    )


def models_of(device: str, count: int) -> str:
    """The names of the first `count` devices of that kind, each once."""
    used = tf.config.list_physical_devices(device.upper())[:count]
    names = {tf.config.experimental.get_device_details(one).get("device_name") for one in used}
    return ", ".join(sorted(filter(None, names)))


def replicas_on(device: str, wanted: int | None) -> Replicas | None:
    if device == "tpu":
        return Replicas(_tpu_strategy(), compiles_itself=True)
    names = [found.name for found in tf.config.list_logical_devices(device.upper())]
    if wanted is not None and wanted > len(names):
        raise ConformanceError(
            "missing-device",
            f"{wanted} replicas were asked for, and TensorFlow has {len(names)} {device.upper()}s.",
            "The CPU can be split only before the first op runs: run none at import."
            if device == "cpu"
            else "Ask for fewer.",
        )
    names = names[: wanted or (1 if device == "cpu" else None)]
    return Replicas(tf.distribute.MirroredStrategy(names)) if len(names) > 1 else None


def _tpu_strategy() -> Any:
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(
            os.environ.get("TPU_NAME") or "local"
        )
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except Exception as error:
        raise ConformanceError(
            "missing-device",
            f"The TPU does not start: {type(error).__name__}: {error}",
            "Check TPU_NAME and that no other process holds it, or choose the device cpu.",
        ) from None


def variables_on(device: str) -> ContextManager[Any]:
    """A program that XLA has compiled can read only the variables of its own device."""

    def create(next_creator: Callable[..., Any], **options: Any) -> Any:
        if tf.distribute.has_strategy():  # which puts a copy on each of its devices
            return next_creator(**options)
        with tf.device(device):
            return next_creator(**options)

    scope: ContextManager[Any] = tf.variable_creator_scope(create)
    return scope


class Replicas:
    def __init__(self, strategy: Any, compiles_itself: bool = False) -> None:
        self._strategy, self._compiles_itself = strategy, compiles_itself
        self.count: int = strategy.num_replicas_in_sync
        self.first_device: str = strategy.extended.worker_devices[0]

    def scope(self) -> ContextManager[Any]:
        scope: ContextManager[Any] = self._strategy.scope()
        return scope

    def stepper(
        self, program: Program, update: Callable[[Tensors], None], mode: str
    ) -> Callable[[list[Tensors]], tuple[Tensors, Tensors]]:
        strategy = self._strategy

        def on_replica(tensors: Tensors) -> tuple[Tensors, Tensors]:
            if mode == XLA and not self._compiles_itself:
                jitted = tf.function(program, jit_compile=True, autograph=False)
                concrete = for_target(jitted.get_concrete_function, tensors)
                outputs, gradients = for_target(concrete, tensors)
            else:
                outputs, gradients = program(tensors)
            mean = for_target(tf.distribute.get_replica_context().all_reduce, "mean", gradients)
            update(mean)
            return outputs, mean

        def on_all(tensors: Any) -> Any:
            return for_target(
                strategy.run, tf.autograph.experimental.do_not_convert(on_replica), (tensors,)
            )

        run = on_all if mode == EAGER else tf.function(on_all, autograph=False)

        def step(arguments: list[Tensors]) -> tuple[Tensors, Tensors]:
            results = for_target(
                run,
                strategy.experimental_distribute_values_from_function(
                    lambda context: arguments[context.replica_id_in_sync_group]
                ),
            )
            first: tuple[Tensors, Tensors] = tf.nest.map_structure(
                lambda value: strategy.experimental_local_results(value)[0], results
            )
            return first

        return step
