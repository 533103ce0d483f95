"""Accelerator arithmetic on a CPU: accumulate in float32, and round once."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any, NamedTuple, Sequence

import tensorflow as tf

from conformance.backends.faults import for_target
from conformance.backends.tensorflow.eager_hooks import dtype_code, off_the_tape, op_definition
from conformance.backends.tensorflow.graph_hooks import AnyOp, GraphOp
from conformance.backends.tensorflow.kernels import Types, type_code, widened

_MATRIX_PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "SparseMatMul")
_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
_TRANSPOSED_CONVOLUTIONS = (
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
)
_RECURRENT = ("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3")
PRODUCTS = frozenset(
    {*_MATRIX_PRODUCTS, *_CONVOLUTIONS, *_TRANSPOSED_CONVOLUTIONS, *_RECURRENT, "Einsum"}
)


def run_as_on_a_gpu(op: AnyOp, types: Types, has_kernel: bool) -> list[Any]:
    if op.name != "L2Loss":
        return run_widened(op, types, has_kernel)
    (x,) = op.inputs
    with off_the_tape():
        return [tf.cast(tf.reduce_sum(tf.cast(0.5 * x * x, tf.float32)), x.dtype)]


def run_widened(op: AnyOp, types: Types, has_kernel: bool = True) -> list[Any]:
    """Compute in float32 and round the results. Operands that disagree raise as they would."""
    (operands, results), narrow, wide = _arguments(op.name), dict(types), dict(widened(types))
    if [dtype_code(x) for x in op.inputs] != _argument_types(operands, op, narrow):
        return op.run()
    inputs = list(map(op.cast, op.inputs, _argument_types(operands, op, wide)))
    if isinstance(op, GraphOp) and not has_kernel:
        op.replaced_by = inputs, wide
    return list(map(op.cast, op.run(inputs, **wide), _argument_types(results, op, narrow)))


class _Argument(NamedTuple):
    """What an op's definition says of one, which is slow to read from there."""

    type: int
    type_attr: str
    number_attr: str
    type_list_attr: str


@functools.lru_cache(maxsize=None)
def _arguments(op: str) -> list[list[_Argument]]:
    return [
        [_Argument(*(getattr(argument, name) for name in _Argument._fields)) for argument in side]
        for side in (op_definition(op).input_arg, op_definition(op).output_arg)
    ]


def _argument_types(arguments: list[_Argument], op: AnyOp, types: dict[str, int]) -> list[int]:
    result: list[int] = []
    for argument in arguments:
        if argument.type_list_attr:
            result += map(type_code, op.attrs[argument.type_list_attr])
        else:
            count = op.attrs[argument.number_attr] if argument.number_attr else 1
            result += [types.get(argument.type_attr, argument.type)] * count
    return result


def multiplications(op: AnyOp, result: Any) -> float:
    """The work in one of the `PRODUCTS`."""
    size = float(math.prod(sizes(result)))
    if op.name in _MATRIX_PRODUCTS:
        transposed = op.attrs.get("transpose_a") or op.attrs.get("adj_x")
        return size * sizes(op.inputs[0])[-2 if transposed else -1]
    if op.name in _RECURRENT:  # every weight meets every step of every sequence
        return float(math.prod(sizes(op.inputs[0])[:2]) * math.prod(sizes(op.inputs[3])))
    if op.name == "Einsum":
        return size * _contracted_size(op) if len(op.inputs) > 1 else 0.0
    if op.name in _TRANSPOSED_CONVOLUTIONS:
        size = float(math.prod(sizes(op.inputs[2])))
    kernel = sizes(op.inputs[1])
    return size * math.prod(kernel[:2] if "Depthwise" in op.name else kernel[:-1])


def sizes(tensor: Any) -> list[int]:
    """A size that a graph leaves open counts as one."""
    shape = tensor.shape
    return [1, 1] if shape.rank is None else [1 if n is None else n for n in shape.as_list()]


def _contracted_size(op: AnyOp) -> int:
    equation = tf.compat.as_text(op.attrs["equation"])
    operands, _, kept = equation.partition("->")
    extents: dict[str, int] = {}
    for labels, tensor in zip(operands.split(","), op.inputs):
        head, _, tail = labels.partition("...")
        extents.update(zip(head, sizes(tensor)))
        extents.update(zip(reversed(tail), reversed(sizes(tensor))))
    return math.prod(size for label, size in extents.items() if label not in kept)


# Each takes the image and then the kernel. A gradient has only the shape of the one at this index.
_SHAPE_AT = {
    "Conv2D": None,
    "Conv3D": None,
    "Conv2DBackpropInput": 0,
    "Conv3DBackpropInputV2": 0,
    "Conv2DBackpropFilter": 1,
    "Conv3DBackpropFilterV2": 1,
}
MAY_HAVE_GROUPS = frozenset(_SHAPE_AT)


def by_group(op: AnyOp) -> AnyOp:
    """The convolution, or if it has groups, one that runs them in turn and joins the results.

    The CPU lacks most grouped kernels in any dtype. Keras gets round that with a compiled
    `tf.function`, which the harness runs as Python.
    """
    shape_at = _SHAPE_AT[op.name]
    image, kernel = (_shape(op, i) if i == shape_at else op.inputs[i].shape for i in (0, 1))
    is_channels_last = tf.compat.as_text(op.attrs["data_format"]).endswith("C")
    if not image.rank or (kernel.rank or 0) < 2 or not is_channels_last:
        return op
    groups = image[-1] // kernel[-2] if image[-1] and kernel[-2] else 1
    if groups < 2:
        return op

    def shares(index: int, tensor: Any) -> list[Any]:
        if index != shape_at:
            return list(for_target(tf.split, tensor, groups, axis=-1))
        return [tf.concat([tensor[:-1], tensor[-1:] // groups], 0)] * groups

    def run(inputs: Sequence[Any] | None = None, **attrs: Any) -> list[Any]:
        split = zip(*(shares(i, x) for i, x in enumerate(inputs or op.inputs)))
        return [tf.concat([op.run(group, **attrs)[0] for group in split], -1)]

    joined = copy.copy(op)
    vars(joined).update(run=run)
    return joined


def _shape(op: AnyOp, index: int) -> Any:
    """A gradient has the shape that it is given, and a graph knows it better there."""
    return (
        op.run()[0].shape
        if isinstance(op, GraphOp)
        else for_target(tf.TensorShape, op.inputs[index].numpy())
    )
