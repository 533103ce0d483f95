"""TensorFlow's side of a backend."""

from __future__ import annotations

import logging
import re
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Callable, Iterator, Sequence

import tensorflow as tf

from conformance.backends import devices, interfaces
from conformance.backends.faults import for_target
from conformance.backends.interfaces import Forward, Program, Tensors
from conformance.backends.observer import Observer, Recorder
from conformance.backends.protocol import TargetRaised
from conformance.backends.tensorflow import (
    eager_hooks,
    graph_hooks,
    kernels,
    numpy_hooks,
    placement,
    script_hooks,
    steps,
)
from conformance.backends.tensorflow.ops import OpHandler, Tracer
from conformance.backends.trace import Frame
from conformance.core.settings import EAGER, GRAPH, MODES, XLA, Settings
from conformance.numerics.noise import Noise, projection

_NODE = re.compile(r"""(?:\{\{node |Detected at node '?|\[\[node |op_name=")([\w./-]+)""")
_BEFORE_THE_MESSAGE = re.compile(
    r"\A.*defined at \(most recent call last\):\n(?:\s*\n| .*\n|<stack.*\n|Node: .*\n)*"
)
_MIXED_PRECISIONS = "floating point types of different precisions"
_GRAPH_NAME = re.compile(r"(?<=compile graph) \S+\]")
_GRAPH_ERROR = "Graph execution error:"
_NUMBERED = re.compile(r"\s*\[Op:__inference\w+\]|\s*\[\[.*|__inference_\w+", re.DOTALL)


class Framework(interfaces.Framework):
    name = "tensorflow"
    modules = ("tensorflow",)
    switches = (numpy_hooks.NUMPY_BEHAVIOR,)
    no_kernel_error = tf.errors.NotFoundError

    exported_name = staticmethod(script_hooks.exported_name)
    constructor_of = staticmethod(script_hooks.constructor_of)
    summing_ops = staticmethod(script_hooks.summing_ops)
    drawing_ops = staticmethod(script_hooks.drawing_ops)
    script_state_restored = staticmethod(script_hooks.script_state_restored)

    own_gradients = staticmethod(steps.own_gradients)
    feed = staticmethod(steps.dataset_of)
    take_step = staticmethod(steps.take_step)
    trace_step = staticmethod(steps.trace_step)

    def __init__(self, settings: Settings) -> None:
        if settings.replicas:
            placement.split_cpu(settings.replicas)
        self.device = devices.choose_device(settings.device, placement.present(), "TensorFlow")
        replicas = self.replicas = placement.replicas_on(self.device, settings.replicas)
        # TensorFlow puts nothing on a TPU by itself, so what needs no replicas takes the first.
        self._tpu_core = replicas.first_device if replicas and self.device == "tpu" else None
        only_xla = "A TPU runs only what XLA has compiled." if self.device == "tpu" else None
        self.modes = {m: None if m == XLA else only_xla for m in MODES}
        self.fit_mode = XLA if only_xla else GRAPH
        self.widens = self.device == "cpu" and settings.kernels == "accelerator"
        self._mode = EAGER
        # It is made on first use, and its state would pass for a variable of that one build.
        with suppress(RuntimeError):  # with deterministic ops, only its user may make it
            tf.random.get_global_generator()
        notes = []
        problem = self._try_hooks()
        self.observes_ops = problem is None
        if problem:
            self.widens = False
            notes.append(
                f"The op hooks do not work on this TensorFlow ({problem}). Native kernels ran, "
                "noise was not shared, and no op was checked for kernels or traced."
            )
        elif not kernels.lists_gpu_kernels():
            notes.append("This TensorFlow build lists no GPU kernels, so XLA's stood in.")
        if self.replicas is not None:
            notes.append(f"gradient and training ran on {self.replicas.count} replicas.")
        self.notes = notes

    def devices(self) -> Sequence[str]:
        return [device.name.partition("device:")[2] for device in tf.config.list_logical_devices()]

    def device_model(self) -> str:
        return placement.models_of(self.device, self.replicas.count if self.replicas else 1)

    def lacks(self, dtype: str) -> str | None:
        capability = placement.compute_capability() if self.device == "gpu" else None
        return devices.lacking(self.device, dtype, capability)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        logger = tf.get_logger()
        with ExitStack() as stack:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
            stack.enter_context(eager_hooks.seeds_restored())
            stack.enter_context(graph_hooks.functions_inlined(outermost_too=True))
            if getattr(tf.debugging, "is_traceback_filtering_enabled", bool)():
                stack.callback(tf.debugging.enable_traceback_filtering)
                tf.debugging.disable_traceback_filtering()
            if self.device == "cpu":
                stack.enter_context(eager_hooks.kernels_called_directly())
            if self.device == "cpu" and placement.present() != {"cpu"}:
                stack.enter_context(tf.device("/CPU:0"))
            if self._tpu_core:
                stack.enter_context(placement.variables_on(self._tpu_core))
            yield

    @contextmanager
    def exact_products(self) -> Iterator[None]:
        config = tf.config.experimental
        with ExitStack() as stack:
            was_enabled = config.tensor_float_32_execution_enabled()
            stack.callback(config.enable_tensor_float_32_execution, was_enabled)
            config.enable_tensor_float_32_execution(False)
            yield

    @contextmanager
    def watching(self, observer: Observer, recorder: Recorder | None) -> Iterator[None]:
        handler = OpHandler(observer, widen=self.widens, on_cpu=self.device == "cpu")
        mode = EAGER if recorder else observer.mode
        with ExitStack() as stack:
            stack.callback(setattr, self, "_mode", self._mode)
            self._mode = mode
            if mode != EAGER:
                stack.enter_context(graph_hooks.functions_inlined(outermost_too=False))
                stack.callback(eager_hooks.seed_graphs, None)
                eager_hooks.seed_graphs(observer.noise.seed)
            if not self.observes_ops:
                tf.random.set_seed(observer.noise.seed)
            elif recorder is not None:
                stack.enter_context(Tracer(recorder, handler).recording())
            else:
                stack.enter_context(eager_hooks.handling_ops(handler))
            if self.observes_ops and mode != EAGER:
                stack.enter_context(handler.in_graphs())
            yield

    def interpret(self, raised: TargetRaised, observer: Observer) -> None:
        error = raised.error
        text, converted = graph_hooks.behind_autograph(error)
        raised.frames = (*raised.frames, *(Frame(*frame) for frame in converted))
        raised.text = text or raised.text
        raised.out_of_memory |= isinstance(error, tf.errors.ResourceExhaustedError)
        raised.no_gradient = isinstance(error, LookupError) and "gradient" in str(error)
        raised.missing_kernel = observer.lacked_kernel
        raised.broke_signature = "signature" in str(raised.error).lower()
        if observer.nodes and isinstance(error, tf.errors.OpError):
            _place_in_graph(raised, observer)
        if raised.missing_kernel:  # the rest lists every kernel registered so far
            raised.text = raised.text.partition("\n")[0]
            raised.only_in_xla = not observer.only_in_xla.isdisjoint(re.split(r"\W", raised.text))

    constant = staticmethod(tf.constant)
    copy = staticmethod(tf.identity)
    mean = staticmethod(tf.reduce_mean)
    map_structure = staticmethod(tf.nest.map_structure)
    to_numpy = staticmethod(eager_hooks.to_numpy)

    def dense_parts(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, tf.RaggedTensor):
            yield from self._numbered([value.flat_values, *value.nested_row_splits], name)
        elif isinstance(value, tf.SparseTensor):
            yield name, for_target(tf.sparse.to_dense, for_target(tf.sparse.reorder, value))
        elif isinstance(value, (tf.Tensor, tf.Variable, tf.IndexedSlices)):
            tensor = for_target(tf.convert_to_tensor, value)
            if tensor.dtype.is_complex:
                yield f"{name}.real", tf.math.real(tensor)
                yield f"{name}.imag", tf.math.imag(tensor)
            elif tensor.dtype not in (tf.resource, tf.variant):
                yield name, tensor
        elif eager_hooks.is_composite(value):
            yield from self._numbered(tf.nest.flatten(value, expand_composites=True), name)

    def _numbered(self, values: list[Any], name: str) -> Iterator[tuple[str, Any]]:
        for index, value in enumerate(values):
            yield from self.dense_parts(value, f"{name}[{index}]")

    def projected(self, tensor: Any, index: int) -> Any:
        if tensor.shape.is_fully_defined():
            return tf.reduce_sum(tensor * projection(index, tuple(tensor.shape)))
        # A graph does not know the size of what a loop or a mask gives.
        flat, weights = tf.reshape(tensor, [-1]), projection(index, (1021,))
        return tf.reduce_sum(flat * tf.gather(weights, tf.range(tf.size(flat)) % weights.size))

    def cast(self, tensor: Any, dtype: str) -> Any:
        return for_target(tf.cast, tensor, dtype)

    def dtype_of(self, value: Any) -> str | None:
        return str(tf.as_dtype(value.dtype).name) if tf.is_tensor(value) else None

    def device_of(self, tensor: Any) -> str:
        return placement.kind_of(tensor.device)

    def trace_id(self, value: Any) -> int | None:
        return eager_hooks.tensor_id(value) if eager_hooks.is_concrete(value) else None

    def differentiate(
        self,
        forward: Forward,
        inputs: Tensors,
        sources: Sequence[str],
        variables: Tensors,
        before_backward: Callable[[], None],
    ) -> tuple[Tensors, Tensors]:
        watched = [{**variables, **inputs}[name] for name in sources]
        with tf.GradientTape() as tape:
            tape.watch(watched)
            outputs, loss = forward(inputs)
        if loss is None:
            return outputs, {}
        before_backward()
        found = zip(sources, for_target(tape.gradient, loss, watched))
        return outputs, {
            name: for_target(tf.convert_to_tensor, g) for name, g in found if g is not None
        }

    def compiled(
        self, program: Program, mode: str, variables: Sequence[Any], example: Tensors
    ) -> Program:
        names = list(example)

        def positional(*arguments: Any) -> tuple[Tensors, Tensors]:
            return program(dict(zip(names, arguments)))

        function = tf.function(positional, jit_compile=mode == XLA or None, autograph=False)
        concrete = for_target(function.get_concrete_function, *example.values())

        def run(arguments: Tensors) -> tuple[Tensors, Tensors]:
            with tf.device(self._tpu_core) if self._tpu_core else ExitStack():
                results: tuple[Tensors, Tensors] = for_target(
                    concrete, *(arguments[name] for name in names)
                )
            return results

        return run

    def apply(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._mode == EAGER or tf.executing_eagerly():
            return for_target(function, *args, **kwargs)
        return graph_hooks.converted(function, args, kwargs)

    def _try_hooks(self) -> str | None:
        """The hooks are private, so prove on a long sum and its gradient that they work."""
        observer = Observer(Noise())
        handler = OpHandler(observer, widen=True, on_cpu=True)
        try:
            with self.isolated(), eager_hooks.handling_ops(handler), tf.GradientTape() as tape:
                bias = tf.cast(tf.ones(2), tf.bfloat16)
                tape.watch(bias)
                total = tf.reduce_sum(
                    tf.nn.bias_add(tf.cast(tf.zeros((1024, 2)), bias.dtype), bias)
                )
                gradient = tf.cast(tape.gradient(total, bias), tf.float32).numpy()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        if "BiasAddGrad" not in observer.ops or list(gradient) != [1024, 1024]:
            return "they did not see the backward pass"
        return None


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
