"""JAX's side of `backends.live`."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import jax
import jax.extend
import jax.numpy as jnp
import keras

from conformance.backends.live import Program

compiles = True


def scope() -> Any:
    return jax.extend.core.get_opaque_trace_state()


def stateless(function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
    variables = list(model.variables)

    def pure(values: list[Any], arguments: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values)), collect_losses=True):
            return jnp.array(function(arguments))

    compiled = jax.jit(pure).lower([v.value for v in variables], example).compile()
    return lambda arguments: compiled([v.value for v in variables], arguments)


def summary(tensor: Any, tiny: float) -> Any:
    sizes = jnp.abs(jnp.asarray(tensor, "float32"))
    largest = jnp.max(sizes, where=jnp.isfinite(sizes), initial=0.0)
    return jnp.array([largest, jnp.sum(sizes > 0), jnp.sum((sizes > 0) & (sizes < tiny))])


def gradients(loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
    def of(values: list[Any]) -> Any:
        for variable, value in zip(variables, values):
            variable.assign(value)  # only within the stateless scope
        return loss()

    found: list[Any] = jax.grad(of)([v.value for v in variables])
    return found
