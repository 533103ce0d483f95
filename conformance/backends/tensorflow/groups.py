"""Grouped convolutions, one group at a time.

The CPU lacks most of these kernels in any dtype. Keras gets round that with a compiled
`tf.function`, which the harness runs as Python.
"""

from __future__ import annotations

import copy
from typing import Any, Sequence

import tensorflow as tf

from conformance.backends.tensorflow.graph_hooks import AnyOp, GraphOp

# Each takes the image and then the kernel. A gradient has only the shape of the one at this index.
_SHAPE_AT = {
    "Conv2D": None,
    "Conv3D": None,
    "Conv2DBackpropInput": 0,
    "Conv3DBackpropInputV2": 0,
    "Conv2DBackpropFilter": 1,
    "Conv3DBackpropFilterV2": 1,
}
CONVOLUTIONS = frozenset(_SHAPE_AT)


def by_group(op: AnyOp) -> AnyOp:
    """The op, or if it has groups, one whose `run` joins their results."""
    shape_at = _SHAPE_AT[op.name]
    image, kernel = (_shape(op, i) if i == shape_at else op.inputs[i].shape for i in (0, 1))
    is_channels_last = tf.compat.as_text(op.attrs["data_format"]).endswith("C")
    if image.rank is None or kernel.rank is None or not is_channels_last:
        return op
    groups = image[-1] // kernel[-2] if image[-1] and kernel[-2] else 1
    if groups < 2:
        return op

    def shares(index: int, tensor: Any) -> list[Any]:
        if index != shape_at:
            return list(tf.split(tensor, groups, axis=-1))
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
        op.run()[0].shape if isinstance(op, GraphOp) else tf.TensorShape(op.inputs[index].numpy())
    )
