"""Count JAX's matrix products, and widen the few sums that XLA keeps in 16 bits on a CPU."""

from __future__ import annotations

import math
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Iterator

import jax

from conformance.backends.faults import for_target
from conformance.backends.jax import hooks
from conformance.backends.observer import Observer
from conformance.backends.patching import patched
from conformance.numerics.formats import SIXTEEN_BIT

# docs/method.md gives the measurements for these, and for the ops that are left out.
WIDENED = ("reduce_window_sum", "reduce_prod", "cumprod")


@contextmanager
def watching(observer: Observer, widen: bool) -> Iterator[None]:
    def counted(work: Callable[..., float]) -> Callable[..., Any]:
        def bind(native: Any, *operands: Any, **parameters: Any) -> Any:
            result = native(*operands, **parameters)
            # Keras works out a layer's output shape from sizes that are only symbols.
            is_sized = all(isinstance(size, int) for x in operands for size in x.shape)
            if is_sized and "float" in operands[0].dtype.name:
                dtype = jax.numpy.result_type(*operands).name
                terms = work(*operands, **parameters)
                observer.count_product(dtype, result.size * terms, result.size)
            return result

        return bind

    def around(name: str, bind: Callable[..., Any]) -> Any:
        op = hooks.primitive(name)
        native = partial(for_target, op.bind)

        def replacement(*operands: Any, **parameters: Any) -> Any:
            observer.ops.add(name)
            return bind(native, *operands, **parameters)

        return patched(op, "bind", replacement)

    with ExitStack() as stack:
        stack.enter_context(around("dot_general", counted(_contracted_size)))
        stack.enter_context(around("conv_general_dilated", counted(_window_size)))
        for name in WIDENED if widen else ():
            stack.enter_context(around(name, _widened))
        yield


def _widened(native: Any, operand: Any, **parameters: Any) -> Any:
    if operand.dtype.name not in SIXTEEN_BIT:
        return native(operand, **parameters)
    return native(operand.astype("float32"), **parameters).astype(operand.dtype)


def _contracted_size(left: Any, right: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(math.prod(left.shape[axis] for axis in dimension_numbers[0][0]))


def _window_size(image: Any, kernel: Any, *, dimension_numbers: Any, **_: Any) -> float:
    return float(kernel.size / max(kernel.shape[dimension_numbers.rhs_spec[0]], 1))
