"""Run a model's own `train_step` on JAX, and see where it takes its gradients."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, Sequence

import jax
import keras

from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.interfaces import OnLoss
from conformance.backends.jax import hooks
from conformance.backends.patching import patched


@contextmanager
def own_gradients(weights: Sequence[Any], scale: float, on_loss: OnLoss) -> Iterator[None]:
    native, is_inside = jax.value_and_grad, False

    def value_and_grad(fun: Any, argnums: Any = 0, has_aux: bool = False, **options: Any) -> Any:
        @acts_for_target
        def differentiated(*args: Any, **kwargs: Any) -> Any:
            nonlocal is_inside
            if is_inside:  # a gradient by the inputs, as for a penalty, is part of the loss
                return native(fun, argnums, has_aux, **options)(*args, **kwargs)
            listeners = []

            @acts_for_target
            def scaled(*args: Any, **kwargs: Any) -> Any:
                value = fun(*args, **kwargs)
                loss = value[0] if has_aux else value
                product = loss if scale == 1 else loss.astype("float32") * scale
                listeners.append(on_loss(hooks.concrete(loss)))
                return product, value

            is_inside = True
            try:
                (_, value), gradients = native(scaled, argnums, True, **options)(*args, **kwargs)
            finally:
                is_inside = False
            listeners[-1](gradients)
            unscaled = gradients if scale == 1 else jax.tree.map(lambda g: g / scale, gradients)
            return value, unscaled

        return differentiated

    def grad(fun: Any, argnums: Any = 0, has_aux: bool = False, **options: Any) -> Any:
        @acts_for_target
        def differentiated(*args: Any, **kwargs: Any) -> Any:
            value, gradients = value_and_grad(fun, argnums, has_aux, **options)(*args, **kwargs)
            return (gradients, value[1]) if has_aux else gradients

        return differentiated

    with patched(jax, "value_and_grad", value_and_grad), patched(jax, "grad", grad):
        yield


def take_step(model: Any, batch: Any) -> Any:
    """`train_step` takes the model's state as an argument, which Keras knows how to gather."""
    parts = keras.utils.unpack_x_y_sample_weight(batch)
    native, results = model.train_step, []

    def train_step(state: Any, _: Any) -> Any:
        results.append(for_target(native, state, batch))
        return results[-1]

    with patched(model, "train_step", train_step), patched(model, "train_function", None):
        for_target(model.train_on_batch, *parts, return_dict=True)
    return results[-1][0]
