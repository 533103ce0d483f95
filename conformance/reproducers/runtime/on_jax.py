"""What a script needs of JAX, where a variable is an argument of a pure function."""

from __future__ import annotations

import inspect
from functools import partial
from typing import Any

import jax
import keras

from conformance.reproducers.runtime.judging import accumulate_in_float32, shared_noise


def run_op_by_op() -> None:
    """Fused ops would round less often."""
    jax.config.update("jax_disable_jit", True)


def call_compiled(step: Any, inputs: list[Any], state: Any = ()) -> Any:
    def pure(values: list[Any], inputs: list[Any]) -> Any:
        with keras.StatelessScope(zip(state, values), collect_losses=True):
            return step(*inputs)

    return jax.jit(pure)([v.value for v in state], inputs)


def gradients_of(loss: Any, inputs: list[Any], sources: list[Any], state: Any = ()) -> Any:
    """`state` holds the layer's variables, and `sources` some of those and of the inputs."""

    def pure(values: list[Any]) -> Any:
        given = dict(zip(map(id, sources), values))
        scope = [(v, given.get(id(v), v.value)) for v in state]
        with keras.StatelessScope(scope, collect_losses=True):
            return loss(*(given.get(id(x), x) for x in inputs))

    values = [x.value if isinstance(x, keras.Variable) else x for x in sources]
    return jax.grad(pure, allow_int=True)(values)


def widen_sums(ops: list[str], dtype: str) -> None:
    narrow, wide = jax.numpy.dtype(dtype), jax.numpy.dtype("float32")

    def hook(bind: Any, *args: Any, **options: Any) -> Any:
        return accumulate_in_float32(partial(bind, **options), args, keras.ops.cast, narrow, wide)

    for name in ops:
        op = getattr(jax.lax, f"{name}_p")
        op.bind = partial(hook, op.bind)


def share_noise(ops: list[str], dtype: str) -> None:
    def draw_in_float32(draw: Any, *args: Any, **kwargs: Any) -> Any:
        options = inspect.signature(draw).bind(*args, **kwargs).arguments
        wanted = options.pop("dtype", None) or "float32"
        bounds = options.pop("minval", 0), options.pop("maxval", 1)
        is_uniform = draw.__name__ == "uniform"
        noise = shared_noise(draw(**options), is_uniform, keras.ops.cast, dtype, bounds)
        return noise.astype(wanted)

    for name in ops:
        setattr(jax.random, name, partial(draw_in_float32, getattr(jax.random, name)))
