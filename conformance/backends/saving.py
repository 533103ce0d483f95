"""Round trips through a config and through a `.keras` file."""

from __future__ import annotations

import copy
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator

from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.protocol import CONFIG, Call, Stage, TargetRaised, Wrap
from conformance.core.policies import compute_dtype
from conformance.numerics.batches import Batch, Input
from conformance.numerics.formats import SIXTEEN_BIT

if TYPE_CHECKING:
    from conformance.backends.instance import Instance


def saved(
    instance: Instance, route: str, call: Call, wrap: Wrap | None
) -> Callable[[str], Instance]:
    obj, keras = instance.obj, instance.adapter.keras
    parts = (part for _, part in instance.adapter.walk(obj) if not hasattr(part, "assign"))
    custom = {
        type(p).__name__: type(p) for p in parts if not hasattr(keras.layers, type(p).__name__)
    }
    custom[type(obj).__name__] = type(obj)
    with instance.guarded(call.noise, Stage.SAVE_CONFIG if route == CONFIG else Stage.SAVE_FILE):
        restore = _through_config(obj) if route == CONFIG else _through_file(instance, call)

    def make() -> Any:
        with keras.utils.custom_object_scope(custom):
            return restore() if wrap is None else for_target(wrap, restore)

    def load(policy: str) -> Instance:
        try:
            return load_with(policy, None)
        except TargetRaised:
            if route != CONFIG or not any(x.is_compute_mask for x in call.batch.inputs):
                raise
        return load_with(policy, compute_dtype(policy))  # as other layers would make the mask

    def load_with(policy: str, mask_dtype: str | None) -> Instance:
        stage = Stage.LOAD_CONFIG if route == CONFIG else Stage.LOAD_FILE
        loaded = instance.backend.make(instance.target, make, policy, call.noise.seed, stage)
        if route == CONFIG:
            # A config may hold no policy, and then the loaded layer expects another dtype.
            dtype = loaded.obj.compute_dtype
            batch = call.batch.map(
                lambda x: replace(x, dtype=dtype) if x.dtype in SIXTEEN_BIT else x
            )
            if mask_dtype:
                batch = batch.map(
                    lambda x: replace(x, dtype=mask_dtype) if x.is_compute_mask else x
                )
            if call.state is not None and call.state.variables:
                loaded.create_variables(batch, call.noise, len(call.state.variables))
                if not loaded.variables.match(call.state):
                    with loaded.guarded(call.noise, stage):
                        _refuse_the_weights()
            loaded.load(replace(call, batch=batch))
        elif loaded.obj.built:  # a subclassed model may come back without its variables
            # A call to create its variables would move its running statistics.
            loaded.settle(loaded.variables.so_far())
        return loaded

    return load


@acts_for_target
def _refuse_the_weights() -> None:
    """As `set_weights` would. The config is to blame for this, and not the declaration."""
    raise ValueError("The layer that its config makes has other variables than the original.")


def functional_model(instance: Instance, batch: Batch) -> Any:
    keras, placeholders = instance.adapter.keras, []

    def placeholder(x: Input) -> Any:
        if not x.values.ndim:
            return x.values.item()
        placeholders.append(for_target(keras.Input, batch_shape=x.values.shape, dtype=x.dtype))
        return placeholders[-1]

    outputs = instance.invoke(batch.map(placeholder), training=False)
    return for_target(keras.Model, placeholders, outputs)


def _through_config(obj: Any) -> Callable[[], Any]:
    config = for_target(obj.get_config)
    return acts_for_target(lambda: type(obj).from_config(copy.deepcopy(config)))


def _through_file(instance: Instance, call: Call) -> Callable[[], Any]:
    obj, keras = instance.obj, instance.adapter.keras
    model = obj if isinstance(obj, keras.Model) else functional_model(instance, call.batch)
    with _temporary_file() as path:
        for_target(model.save, str(path))
        content = path.read_bytes()

    def restore() -> Any:
        with _temporary_file() as path:
            path.write_bytes(content)
            loaded = for_target(keras.models.load_model, str(path), compile=False)
        return loaded if model is obj else for_target(loaded.get_layer, obj.name)

    return restore


@contextmanager
def _temporary_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory, "model.keras")
