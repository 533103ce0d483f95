"""Make `jax.random` draw the same values in every dtype."""

from __future__ import annotations

import math
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.jax import hooks
from conformance.backends.observer import Observer
from conformance.backends.patching import patched
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.numerics.noise import NoiseSource

_KERAS_TRUNCATION = (-2.0, 2.0)
_DRAWN_IN_FLOAT32 = ("gamma", "beta", "binomial")


@contextmanager
def sharing(observer: Observer) -> Iterator[None]:
    """Only `draw` is the harness's logic. The rest does with the arguments what JAX would."""

    def draw(distribution: str, key: Any, shape: Any, dtype: Any) -> Any:
        """None where the framework has to draw it. The same key gives the same values."""
        observer.ops.add(f"random_{distribution}")
        shape, dtype = for_target(tuple, shape), jnp.dtype(dtype)
        is_sized = all(isinstance(n, (int, np.integer)) for n in shape)
        if "float" not in dtype.name or not is_sized:
            return None
        for_target(np.broadcast_to, 0, shape)  # which rejects a negative size
        if observer.pool is not None:
            place = observer.pool[0].take(distribution, math.prod(shape), dtype.name)
            return None if place is None else observer.pool[1][place].reshape(shape).astype(dtype)
        data = hooks.key_data(key)
        if hooks.is_traced(data):
            return None
        seed = zlib.crc32(np.asarray(data).tobytes(), observer.noise.seed)
        values = NoiseSource(replace(observer.noise, seed=seed)).draw(distribution, shape)
        return jax.device_put(observer.source.adapt(distribution, values, dtype.name).astype(dtype))

    @acts_for_target
    def or_native(values: Any, native: Any, key: Any, shape: Any, dtype: Any) -> Any:
        if values is not None:
            return values
        wide = jnp.float32 if jnp.dtype(dtype).name in SIXTEEN_BIT else dtype
        return native(key, shape=shape, dtype=wide).astype(dtype)

    names = ("uniform", "normal", "truncated_normal", "bernoulli", *_DRAWN_IN_FLOAT32)
    native = {name: getattr(jax.random, name) for name in names}

    @acts_for_target
    def uniform(
        key: Any, shape: Any = (), dtype: Any = None, minval: Any = 0.0, maxval: Any = 1.0, **_: Any
    ) -> Any:
        dtype = _float(dtype)
        values = or_native(draw("uniform", key, shape, dtype), native["uniform"], key, shape, dtype)
        low, high = jnp.asarray(minval, dtype), jnp.asarray(maxval, dtype)
        return values * (high - low) + low

    def normal(key: Any, shape: Any = (), dtype: Any = None, **_: Any) -> Any:
        dtype = _float(dtype)
        return or_native(draw("normal", key, shape, dtype), native["normal"], key, shape, dtype)

    @acts_for_target
    def truncated_normal(
        key: Any, lower: Any, upper: Any, shape: Any = None, dtype: Any = None, **_: Any
    ) -> Any:
        @acts_for_target
        def unshared(key: Any, **options: Any) -> Any:
            return native["truncated_normal"](key, lower, upper, **options)

        dtype = _float(dtype)
        is_usual = np.isscalar(lower) and np.isscalar(upper) and (lower, upper) == _KERAS_TRUNCATION
        values = draw("truncated", key, shape or (), dtype) if is_usual else None
        return or_native(values, unshared, key, shape, dtype)

    @acts_for_target
    def bernoulli(key: Any, p: Any = 0.5, shape: Any = None, *args: Any, **kwargs: Any) -> Any:
        values = draw("uniform", key, jnp.shape(p) if shape is None else shape, "float32")
        return native["bernoulli"](key, p, shape, *args, **kwargs) if values is None else values < p

    def in_float32(name: str) -> Any:
        @acts_for_target
        def function(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
            if dtype is None or jnp.dtype(dtype).name not in SIXTEEN_BIT:
                return native[name](*args, **kwargs, **({} if dtype is None else {"dtype": dtype}))
            return native[name](*args, dtype=jnp.float32, **kwargs).astype(dtype)

        return function

    shared = (uniform, normal, truncated_normal, bernoulli, *map(in_float32, _DRAWN_IN_FLOAT32))
    with ExitStack() as stack:
        for name, function in zip(names, shared):
            stack.enter_context(patched(jax.random, name, function))
        yield


@acts_for_target
def _float(dtype: Any) -> Any:
    return jax.dtypes.canonicalize_dtype(float if dtype is None else dtype)
