"""Count JAX's matrix products. No op is changed, since a CPU accumulates as the worst GPU does."""

from __future__ import annotations

import math
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import jax

from conformance.backends.faults import for_target
from conformance.backends.jax import hooks
from conformance.backends.observer import Observer
from conformance.backends.patching import patched


@contextmanager
def watching(observer: Observer) -> Iterator[None]:
    def counted(name: str, work: Callable[..., float]) -> Any:
        op = hooks.primitive(name)
        native = op.bind

        def bind(*operands: Any, **parameters: Any) -> Any:
            observer.ops.add(name)
            result = for_target(native, *operands, **parameters)
            # Keras works out a layer's output shape from sizes that are only symbols.
            is_sized = all(isinstance(size, int) for x in operands for size in x.shape)
            if is_sized and "float" in operands[0].dtype.name:
                dtype = jax.numpy.result_type(*operands).name
                terms = work(*operands, **parameters)
                observer.count_product(dtype, result.size * terms, result.size)
            return result

        return patched(op, "bind", bind)

    with counted("dot_general", _contracted_size), counted("conv_general_dilated", _window_size):
        yield


def _contracted_size(left: Any, right: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(math.prod(left.shape[axis] for axis in dimension_numbers[0][0]))


def _window_size(image: Any, kernel: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(kernel.size / max(kernel.shape[dimension_numbers.rhs_spec[0]], 1))
