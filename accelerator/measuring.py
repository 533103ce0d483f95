"""Ask a framework about its device, and time a training step there. Each needs a fresh process."""

from __future__ import annotations

import statistics
import time
from importlib import import_module
from typing import Any, Callable, NamedTuple

import numpy as np

from conformance.backends import load_backend
from conformance.core.policies import POLICIES, compute_dtype
from conformance.core.processes import Death, in_fresh_process
from conformance.core.settings import Settings
from conformance.core.wording import describe_error

WARM_UP_STEPS, TIMED_STEPS = 8, 20  # the first steps compile, and let the loss scale settle
_VOCABULARY, _HEAD_SIZE = 1024, 64


class Device(NamedTuple):
    kind: str
    name: str
    policies: tuple[str, ...]  # those that it has arithmetic for


class Encoder(NamedTuple):
    """The size of the transformer that is timed."""

    blocks: int
    width: int
    batch_size: int
    length: int
    dropout: float = 0.0  # in the attention


class Step(NamedTuple):
    milliseconds: float
    peak_mib: float | None  # of the device's memory


def apart(seconds: float, function: Callable[..., Any], *arguments: object) -> Any:
    """What the function returns in a fresh process, or else a sentence that says why it did not."""
    found = in_fresh_process(max(seconds, 1), _or_its_error, function, *arguments)
    if isinstance(found, Death):
        return "It ran out of time." if found.timeout else f"It ended with {found.ending}."
    return found


def _or_its_error(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return describe_error(error)


def describe_device(wanted: str) -> Device:
    framework = load_backend(Settings(device=wanted, replicas=1)).framework
    policies = tuple(policy for policy in POLICIES if not framework.lacks(compute_dtype(policy)))
    name = "CPU" if framework.device == "cpu" else _name_of_device(framework.name)
    return Device(framework.device, name or framework.device.upper(), policies)


def _name_of_device(backend: str) -> str | None:
    module: Any = import_module(backend)
    if backend == "torch":
        return str(module.cuda.get_device_name()) if module.cuda.is_available() else None
    if backend == "jax":
        return str(module.local_devices()[0].device_kind)
    gpus = module.config.list_physical_devices("GPU")
    return (
        module.config.experimental.get_device_details(gpus[0]).get("device_name") if gpus else None
    )


def measure_step(device: str, policy: str, size: Encoder) -> Step:
    """Plain Keras with its defaults, and none of the harness's hooks."""
    backend = load_backend(Settings(device=device, replicas=1))
    keras = backend.adapter.keras
    keras.mixed_precision.set_global_policy(policy)
    model = _encoder(keras, size)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    ids = np.random.RandomState(0).randint(_VOCABULARY, size=(size.batch_size, size.length))
    seconds = []
    for _ in range(WARM_UP_STEPS + TIMED_STEPS):
        start = time.perf_counter()
        loss = float(model.train_on_batch(ids, ids))  # reading it waits for the device
        seconds.append(time.perf_counter() - start)
    place = backend.framework.device_of(backend.adapter.value_of(model.weights[0]))
    if place != device or not np.isfinite(loss):
        raise RuntimeError(f"The model trained on the {place}, to a loss of {loss:g}.")
    peak = None if device == "cpu" else _peak_bytes(backend.framework.name)
    return Step(1000 * statistics.median(seconds[WARM_UP_STEPS:]), peak and peak / 2**20)


def _encoder(keras: Any, size: Encoder) -> Any:
    layers, ids = keras.layers, keras.Input([size.length], dtype="int32")
    x = layers.Embedding(_VOCABULARY, size.width)(ids)
    for _ in range(size.blocks):
        y = layers.LayerNormalization()(x)
        heads = size.width // _HEAD_SIZE
        x += layers.MultiHeadAttention(heads, _HEAD_SIZE, dropout=size.dropout)(y, y)
        y = layers.Dense(4 * size.width, activation="gelu")(layers.LayerNormalization()(x))
        x += layers.Dense(size.width)(y)
    return keras.Model(ids, layers.Dense(_VOCABULARY, dtype="float32")(x))


def _peak_bytes(backend: str) -> int | None:
    module: Any = import_module(backend)
    if backend == "torch":
        return int(module.cuda.max_memory_allocated()) if module.cuda.is_available() else None
    if backend == "jax":
        return (module.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return int(module.config.experimental.get_memory_info("GPU:0")["peak"])
