"""TensorFlow's side of `backends.live`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable, Sequence

import tensorflow as tf

from conformance.backends import hooks, keras_adapter, tapping
from conformance.backends.live import Program
from conformance.backends.patching import unconverted
from conformance.backends.tensorflow import steps

compiles = True
scope = tf.compat.v1.get_default_graph


def stateless(function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
    """A graph has random kernels of its own, and lists the variables that it may change."""
    traced = tf.function(lambda arguments: tf.stack(function(arguments)), autograph=False)
    concrete = traced.get_concrete_function(example)
    # The graph does not list a variable that it only adds to, as a metric's.
    unread = [*model.non_trainable_variables, *(v for m in model.metrics for v in m.variables)]
    variables = [*concrete.variables, *map(keras_adapter().value_of, unread)]
    variables = list({id(v): v for v in variables if isinstance(v, tf.Variable)}.values())

    def run(arguments: Any) -> Any:
        before = [(variable, variable.read_value()) for variable in variables]
        try:
            return concrete(arguments)
        finally:
            for variable, value in before:
                variable.assign(value, read_value=False)

    return run


def summary(tensor: Any, tiny: float) -> Any:
    sizes = tf.abs(tf.cast(tensor, tf.float32))
    largest = tf.reduce_max(tf.where(tf.math.is_finite(sizes), sizes, 0.0))
    nonzero, normal = (tf.reduce_sum(tf.cast(x, tf.float32)) for x in (sizes > 0, sizes >= tiny))
    return tf.stack([largest, nonzero, nonzero - normal])


def gradients(loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
    with tf.GradientTape() as tape:
        total = loss()
    found = tape.gradient(total, list(variables))
    return [g.values if isinstance(g, tf.IndexedSlices) else g for g in found]


class Tap(tapping.Tap):
    """A graph that takes its own batches gets an iterator which copies them to a queue.

    To trace that graph anew would start the random streams of Keras 2's layers over.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._is_single = int(hooks.steps_per_execution(model)) == 1
        self._source: Any = None
        self._fed: Any = None  # the iterator that copies, if one is needed
        self._queue: Any = None
        self._queued = 0

    def begin(self, native: tapping.TrainFunction, arguments: tuple[Any, ...]) -> None:
        self._native, [source] = native, arguments
        if source is self._source:
            return
        self._source, self._fed = source, None
        self.keeps_batches = isinstance(source, tf.data.Iterator) and hooks.is_on_host(source)
        if not self.keeps_batches:
            return
        self._spec, is_graph = source.element_spec, hasattr(native, "get_concrete_function")
        if is_graph or not self._is_single:
            self._fed = self._copying(source)
        # The first weights are the last good ones if the first step breaks them.
        if not self.steps and not self.model.built and not self.model.run_eagerly:
            if is_graph:
                native.get_concrete_function(self._fed)
            else:
                steps.trace_step(self.model, self._spec)

    def _copying(self, source: Any) -> Any:
        if self._queue is None:
            parts = tf.nest.flatten(self._spec, expand_composites=True)
            self._queue = tf.queue.FIFOQueue(2**31 - 1, [part.dtype for part in parts])

        def take(_: Any) -> Any:
            batch = source.get_next()
            parts = tf.nest.flatten(batch, expand_composites=True)
            self._queue.enqueue([part for part in parts if part is not None])
            return batch

        options = tf.data.Options()  # none of these may read ahead
        options.experimental_optimization.apply_default_optimizations = False
        if hasattr(options, "autotune"):
            options.autotune.enabled = False
        else:  # before TensorFlow 2.6
            options.experimental_optimization.autotune = False
        # Only this class's `map` ends quietly when its function runs out of data.
        endless = tf.compat.v1.data.Dataset.from_tensors(0).repeat()
        return iter(endless.map(unconverted(take)).with_options(options))

    def execute(self) -> Any:
        if not self.keeps_batches:
            logs = self._native(self._source)
            self.steps += 1 if self._is_single else int(hooks.steps_per_execution(self.model))
            return logs
        if self._fed is None:
            self._kept.append(next(self._source))
            self.steps += 1
            return self._native(iter(self._kept[-1:]))
        before = self._queued
        try:
            logs = self._native(self._fed)
            self._queued += 1
        finally:  # the data may run out in the middle of an execution
            self._queued = self._queued if self._is_single else int(self._queue.size())
            self.steps += self._queued - before
        return logs

    def __len__(self) -> int:
        return len(self._kept) + self._queued

    def __getitem__(self, index: int) -> Any:
        self._drain()
        if self._fed is None:
            return self._kept[index]
        parts = tf.nest.flatten(self._kept[index])
        return tf.nest.pack_sequence_as(self._spec, parts, expand_composites=True)

    def forget(self) -> None:
        self._drain()
        super().forget()

    def _drain(self) -> None:
        self._kept += [self._queue.dequeue() for _ in range(self._queued)]
        self._queued = 0

    def repeat(self, batch: Any) -> Any:
        if self._fed is None:
            return self._native(iter([batch]))
        one = tf.data.Dataset.from_generator(lambda: iter([batch]), output_signature=self._spec)
        count = hooks.steps_per_execution(self.model)
        with ExitStack() as stack:
            if isinstance(count, tf.Variable):  # Keras 3 stops where the data ends
                stack.callback(count.assign, count.read_value())
                count.assign(1)
            return self._native(iter(one))
