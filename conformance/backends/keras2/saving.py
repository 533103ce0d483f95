"""Round trips through a config and through a `.keras` file."""

from __future__ import annotations

import copy
import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, Iterator

import tensorflow as tf

from conformance.backends.keras2 import structure
from conformance.backends.protocol import Call
from conformance.batches import Input
from conformance.numerics.formats import SIXTEEN_BIT

if TYPE_CHECKING:
    from conformance.backends.keras2.instance import Keras2Instance

ROUTES = ("config", ".keras file")


@contextmanager
def saved(
    instance: Keras2Instance, route: str, call: Call
) -> Iterator[Callable[[str], Keras2Instance]]:
    obj = instance.obj
    classes = {
        type(m).__name__: type(m) for _, m in structure.walk(obj) if isinstance(m, tf.Module)
    }
    custom = {name: cls for name, cls in classes.items() if not hasattr(tf.keras.layers, name)}
    custom[type(obj).__name__] = type(obj)
    with tempfile.TemporaryDirectory() as directory:
        with instance.scope(call.noise, f"while saving a {route}"):
            if route == "config":
                restore = _through_config(obj)
            else:
                restore = _through_file(instance, call, os.path.join(directory, "model.keras"))

        def load(policy: str) -> Keras2Instance:
            def make() -> Any:
                with tf.keras.utils.custom_object_scope(custom):
                    return restore()

            stage = f"while loading a {route}"
            loaded = instance.backend.make(instance.target, make, policy, call.noise.seed, stage)
            if route == "config":
                # A config may hold no policy, and then the loaded layer expects another dtype.
                dtype = loaded.obj.compute_dtype
                batch = call.batch.map(
                    lambda x: replace(x, dtype=dtype) if x.dtype in SIXTEEN_BIT else x
                )
                loaded.load(replace(call, batch=batch))
            return loaded

        yield load


def _through_config(obj: Any) -> Callable[[], Any]:
    config = obj.get_config()
    return lambda: type(obj).from_config(copy.deepcopy(config))


def _through_file(instance: Keras2Instance, call: Call, path: str) -> Callable[[], Any]:
    obj = instance.obj
    if isinstance(obj, tf.keras.Model):
        obj.save(path)
        return lambda: _load(path)
    placeholders = []

    def placeholder(x: Input) -> Any:
        if not x.values.ndim:
            return x.values.item()
        placeholders.append(tf.keras.Input(batch_shape=x.values.shape, dtype=x.dtype))
        return placeholders[-1]

    outputs = instance.invoke(call.batch.map(placeholder), training=False)
    tf.keras.Model(placeholders, outputs).save(path)
    return lambda: _load(path).get_layer(obj.name)


def _load(path: str) -> Any:
    return tf.keras.models.load_model(path, compile=False)
