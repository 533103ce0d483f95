"""Read TensorFlow's errors: their own message, their line, and their kind."""

from __future__ import annotations

import re

import tensorflow as tf

from conformance.backends.observer import Observer
from conformance.backends.protocol import TargetRaised
from conformance.backends.tensorflow import graph_hooks
from conformance.backends.trace import Frame

_NODE = re.compile(r"""(?:\{\{node |Detected at node '?|\[\[node |op_name=")([\w./-]+)""")
_BEFORE_THE_MESSAGE = re.compile(
    r"\A.*defined at \(most recent call last\):\n(?:\s*\n| .*\n|<stack.*\n|Node: .*\n)*"
)
_MIXED_PRECISIONS = "floating point types of different precisions"
_GRAPH_NAME = re.compile(r"(?<=compile graph) \S+\]")
_GRAPH_ERROR = "Graph execution error:"
_NUMBERED = re.compile(r"\s*\[Op:__inference\w+\]|\s*\[\[.*|__inference_\w+", re.DOTALL)


def interpret(raised: TargetRaised, observer: Observer) -> None:
    error = raised.error
    text, converted = graph_hooks.behind_autograph(error)
    raised.frames = (*raised.frames, *(Frame(*frame) for frame in converted))
    raised.text = text or raised.text
    raised.out_of_memory |= isinstance(error, tf.errors.ResourceExhaustedError)
    raised.no_gradient = isinstance(error, LookupError) and "gradient" in str(error)
    raised.missing_kernel = observer.lacked_kernel
    if observer.nodes and isinstance(error, tf.errors.OpError):
        _place_in_graph(raised, observer)
    if raised.missing_kernel:  # the rest lists every kernel registered so far
        raised.text = raised.text.partition("\n")[0]


def _place_in_graph(raised: TargetRaised, observer: Observer) -> None:
    """A graph fails when it runs, long after the line that made the op."""
    nodes = observer.nodes
    node = next((nodes[name] for name in _NODE.findall(raised.text) if name in nodes), None)
    if node is not None and _MIXED_PRECISIONS in raised.text:
        # The graph's dtypes agreed, so XLA's version of an operand's op returns another.
        operands = (nodes[name] for name in node.inputs if name in nodes)
        source = next((x for x in operands if x.narrows), node)
        origin = "" if source is node else f", from {source.op},"
        raised.text = f"XLA gives {node.op} a float32 operand{origin} where half precision is due."
        node = source
    if node is not None:
        raised.frames, observer.raised_in, raised.stage = node.frames, node.layers, node.stage
    text = _GRAPH_NAME.sub("", raised.text.replace(_GRAPH_ERROR, "")).strip()
    raised.text = _NUMBERED.sub("", _BEFORE_THE_MESSAGE.sub("", text)).strip() or text
    raised.missing_kernel |= bool(re.search("No (registered .*)?OpKernel", raised.text))
