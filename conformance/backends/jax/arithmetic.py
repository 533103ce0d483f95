"""Count JAX's matrix products, and widen the one sum that a CPU takes worse than any GPU."""

from __future__ import annotations

import math
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Iterator

import jax

from conformance.backends.accumulation import SEVERAL_AXES, widened
from conformance.backends.faults import for_target
from conformance.backends.jax import hooks
from conformance.backends.observer import Observer
from conformance.backends.patching import patched
from conformance.numerics.formats import SIXTEEN_BIT

WIDENED = widened("jax", when=SEVERAL_AXES)


@contextmanager
def watching(observer: Observer, widen: bool) -> Iterator[None]:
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

    with ExitStack() as stack:
        stack.enter_context(counted("dot_general", _contracted_size))
        stack.enter_context(counted("conv_general_dilated", _window_size))
        for name in WIDENED if widen else ():
            op = hooks.primitive(name)
            stack.enter_context(patched(op, "bind", partial(_over_several_axes, op.bind)))
        yield


def _over_several_axes(native: Any, operand: Any, *, axes: Any, **parameters: Any) -> Any:
    if len(axes) < 2 or operand.dtype.name not in SIXTEEN_BIT:
        return for_target(native, operand, axes=axes, **parameters)
    wide = for_target(native, operand.astype("float32"), axes=axes, **parameters)
    return wide.astype(operand.dtype)


def _contracted_size(left: Any, right: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(math.prod(left.shape[axis] for axis in dimension_numbers[0][0]))


def _window_size(image: Any, kernel: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(kernel.size / max(kernel.shape[dimension_numbers.rhs_spec[0]], 1))
