"""One built target: call it, differentiate it, step it."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterator, Sequence

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import fitting, hooks, saving, structure
from conformance.backends.keras2.observer import Observer
from conformance.backends.keras2.tensors import cast_floats, named_tensors, to_numpy
from conformance.backends.keras2.tracer import Tracer
from conformance.backends.protocol import (
    Call,
    Fit,
    LayerCall,
    Run,
    State,
    Step,
    TargetRaised,
    Variable,
)
from conformance.backends.trace import Frame, Trace
from conformance.batches import Batch, Input
from conformance.errors import declaration_error
from conformance.numerics.noise import Noise
from conformance.numerics.projection import projection
from conformance.targets import Target, Task
from conformance.vocabulary import MIXED_FLOAT16

if TYPE_CHECKING:
    from conformance.backends.keras2.backend import Keras2Backend

Scale = Callable[[Any], Any]


class Keras2Instance:
    def __init__(
        self, backend: Keras2Backend, target: Target, obj: Any, policy: str, builder: Observer
    ) -> None:
        self.backend, self.target, self.obj, self.global_policy = backend, target, obj, policy
        self._made = dict(builder.made)
        self._created = dict(builder.variables)
        self._variables: list[tuple[str, Any]] | None = None
        self._paths: dict[int, str] = {}
        self._is_layer = isinstance(obj, tf.keras.layers.Layer)
        plain_call = obj.call if self._is_layer else obj
        self._signature = _parameters(target.call)[1:] if target.call else _parameters(plain_call)

    @property
    def module(self) -> str:
        obj = getattr(self.obj, "func", self.obj) if not self._is_layer else self.obj
        return str(obj.__module__ if inspect.isroutine(obj) else type(obj).__module__)

    @property
    def policy(self) -> str | None:
        return str(self.obj.dtype_policy.name) if structure.is_layer(self.obj) else None

    @property
    def parameters(self) -> Sequence[str]:
        return self._signature

    @property
    def takes_training(self) -> bool:
        return "training" in self._signature and "training" not in self._given_parameters

    @property
    def _given_parameters(self) -> list[str]:
        return [*self._signature[: len(self.target.inputs)], *self.target.kwargs]

    @property
    def defined_at(self) -> tuple[Frame, ...]:
        return definition(type(self.obj).__init__ if self._is_layer else self.obj)

    def create_variables(self, batch: Batch, noise: Noise, expected: int | None = None) -> None:
        if self._variables is not None:
            return
        for training in (False, True):
            with self.scope(noise, _stage(training)) as observer:
                self.invoke(batch.map(lambda x: _feed(x, tf.constant(x.values))), training)
            self._created.update(observer.variables)
            created = [variable for variable, _ in self._created.values()]
            variables = structure.named_variables(self.obj, created)
            if len(variables) == expected:
                break
        self._variables, self._paths = variables, {}

    def state(self) -> State:
        states = structure.recurrent_states(self.obj)

        def read(name: str, variable: Any) -> Variable:
            made_at = self._created.get(id(variable), (None, ()))[1]
            trainable = variable.trainable and id(variable) not in states
            return Variable(name, to_numpy(variable), variable.dtype.name, trainable, made_at)

        return State(tuple(read(name, hooks.storage_of(v)) for name, v in self._variables or ()))

    def load(self, call: Call) -> None:
        if call.state is not None and not call.state.variables:
            return
        self.create_variables(
            call.batch, call.noise, len(call.state.variables) if call.state else None
        )
        if call.state is None:
            return
        own = [v for _, v in self._variables or ()]
        given = call.state.variables
        if len(own) != len(given) or not all(
            v.shape.is_compatible_with(source.values.shape) for v, source in zip(own, given)
        ):
            raise declaration_error(
                f"Two builds of {self.target.name!r} have different variables.",
                "Make `build` return the same architecture each time.",
            )
        self._variables = [(source.name, v) for source, v in zip(given, own)]
        for source, variable in zip(given, own):
            values = source.values
            if variable.dtype.is_floating:
                values = tf.cast(values, variable.dtype)
            hooks.storage_of(variable).assign(values)

    @contextmanager
    def scope(self, noise: Noise, stage: str, trace: Trace | None = None) -> Iterator[Observer]:
        observer = self.backend.observer(noise)
        tracer = Tracer(trace, observer, self.path_of) if trace is not None else None
        with ExitStack() as stack:
            stack.callback(lambda: self._made.update(observer.made) if self._young else None)
            stack.enter_context(self.backend.guarded(observer, self.global_policy, stage, self))
            stack.enter_context(tracer.recording() if tracer else observer.watching())
            yield observer

    @property
    def _young(self) -> bool:
        """Layers that later calls make are thrown away, and are not worth holding on to."""
        return self._variables is None

    def invoke(self, batch: Batch, training: bool) -> Any:
        kwargs = {**batch.kwargs, "training": training} if self.takes_training else batch.kwargs
        if self._is_layer:
            hooks.clear_losses(self.obj)
        with hooks.learning_phase(training):
            if self.target.call is not None:
                return self.target.call(self.obj, *batch.args, **kwargs)
            return self.obj(*batch.args, **kwargs)

    def run(self, call: Call, trace: Trace | None = None) -> Run:
        try:
            self.load(call)
        except TargetRaised:
            if trace is None:
                raise  # when tracing, the call below shows the same crash
        inputs = {x.name: tf.constant(x.values) for x in call.batch.inputs}
        scale = call.loss_scale
        return self._evaluate(call, inputs, scale and (lambda loss: loss * scale), trace)[0]

    def steps(self, call: Call, sources: Sequence[str], learning_rate: float) -> Iterator[Step]:
        self.load(call)
        # Inputs stand for the weights of an earlier layer, so a target without any still steps.
        inputs = {
            x.name: (tf.Variable if x.continuous else tf.constant)(x.values)
            for x in call.batch.inputs
        }
        variables = self._sources(call, inputs)
        optimizer = tf.keras.optimizers.SGD(learning_rate)
        scaled = self.global_policy == MIXED_FLOAT16
        if scaled:
            optimizer = tf.keras.mixed_precision.LossScaleOptimizer(optimizer)
        while True:
            scale = float(optimizer.loss_scale) if scaled else 1.0
            scaling = optimizer.get_scaled_loss if scaled else tf.identity
            attempt = Call(call.batch, call.state, call.training, call.noise, scale)
            run, gradients = self._evaluate(attempt, inputs, scaling)
            names = [name for name in sources if name in gradients]
            before = [to_numpy(variables[name]) for name in names]
            if names:
                with self.scope(call.noise, "in the optimizer step"):
                    update = [gradients[name] for name in names]
                    update = optimizer.get_unscaled_gradients(update) if scaled else update
                    optimizer.apply_gradients(zip(update, (variables[name] for name in names)))
            after = [to_numpy(variables[name]) for name in names]
            yield Step(run, scale, not all(map(np.array_equal, before, after)))

    def fit(self, task: Task, train: Any, held_out: Any, call: Call) -> Fit:
        self.load(call)
        with self.scope(call.noise, "in fit()"):
            return fitting.fit(self.obj, task, train, held_out)

    def saved(self, route: str, call: Call) -> ContextManager[Callable[[str], Keras2Instance]]:
        self.load(call)
        return saving.saved(self, route, call)

    def path_of(self, layers: Sequence[Any]) -> str:
        """The innermost layer's attribute path. One made during the call shows as its class."""
        if not self._paths or self._young:
            self._paths = {id(obj): path for path, obj in structure.walk(self.obj)}
        path = ""
        for layer in layers:
            path = self._paths.get(id(layer), f"{path}.{type(layer).__name__}()".lstrip("."))
        return path

    def _sources(self, call: Call, inputs: dict[str, Any]) -> dict[str, Any]:
        weights = {n: v for n, v in self._variables or () if v.trainable and v.dtype.is_floating}
        continuous = {x.name: inputs[x.name] for x in call.batch.inputs if x.continuous}
        return {f"gradient of {name}": v for name, v in {**weights, **continuous}.items()}

    def _evaluate(
        self, call: Call, inputs: dict[str, Any], scale: Scale | Any, trace: Trace | None = None
    ) -> tuple[Run, dict[str, Any]]:
        sources = self._sources(call, inputs) if scale else {}
        gradients: dict[str, Any] = {}
        with self.scope(call.noise, _stage(call.training), trace) as observer:
            with ExitStack() as recording:
                if sources:
                    tape = recording.enter_context(tf.GradientTape())
                    tape.watch(list(sources.values()))
                batch = call.batch.map(lambda x: _feed(x, inputs[x.name], trace))
                result = self.invoke(batch, call.training)
                outputs = dict(named_tensors(result, "output"))
                losses = dict(named_tensors(self.obj.losses if self._is_layer else [], "losses"))
                loss = self._loss(result, outputs, losses) if sources else None
                loss = loss if loss is None else scale(loss)
            work, product = dict(observer.matmul_work), observer.float32_product[1]
            if loss is not None:
                observer.stage = "in the backward pass"
                found = tape.gradient(loss, list(sources.values()))
                gradients = {name: g for name, g in zip(sources, found) if g is not None}
            dense = {name: tf.convert_to_tensor(g) for name, g in gradients.items()}
        outputs.update(losses)
        if trace is not None:
            trace.results.update((n, hooks.tensor_id(t)) for n, t in {**outputs, **dense}.items())
        arrays = {name: to_numpy(tensor) for name, tensor in outputs.items()}
        arrays.update(self._untrained_variables())
        unscaled = {n: to_numpy(g) / np.float32(call.loss_scale or 1) for n, g in dense.items()}
        of_inputs = {f"gradient of {name}" for name in inputs}
        run = Run(
            arrays,
            {name: g for name, g in unscaled.items() if name not in of_inputs},
            {name: g for name, g in unscaled.items() if name in of_inputs},
            self._layer_calls(observer),
            frozenset(observer.ops),
            list(observer.missing_kernels.values()),
            work,
            product,
        )
        return run, gradients

    def _loss(self, result: Any, outputs: dict[str, Any], losses: dict[str, Any]) -> Any:
        projected = {**outputs, **losses}
        terms = []
        if self.target.loss is not None:
            projected = {}
            own = [self.target.loss(cast_floats(result, tf.float32)), *losses.values()]
            terms = [tf.reduce_mean(tf.cast(term, tf.float32)) for term in own]
        for index, tensor in enumerate(projected.values()):
            if tensor.dtype.is_floating:
                weights = projection(index, tuple(tensor.shape))
                terms.append(tf.reduce_sum(tf.cast(tensor, tf.float32) * weights))
        return tf.add_n(terms) if terms else None

    def _untrained_variables(self) -> dict[str, Any]:
        return {
            f"variable {name}": to_numpy(hooks.storage_of(v))
            for name, v in self._variables or ()
            if not v.trainable and v.dtype.is_floating and not name.startswith("variables.")
        }

    def _layer_calls(self, observer: Observer) -> list[LayerCall]:
        made = {**self._made, **observer.made}
        order = list(made)
        start = order.index(id(self.obj)) if id(self.obj) in made else 0
        own = set(order[start:])
        return [
            LayerCall(
                self.path_of([layer]),
                type(layer).__name__,
                layer.dtype_policy.name,
                key in own,
                made[key][1] if key in made else (),
            )
            for key, layer in observer.called.items()
            if structure.is_layer(layer)
        ]


def definition(function: Any) -> tuple[Frame, ...]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return ()
    return (Frame(code.co_filename, code.co_firstlineno, function.__qualname__),)


def _stage(training: bool) -> str:
    return "in training" if training else "in inference"


def _feed(x: Input, tensor: Any, trace: Trace | None = None) -> Any:
    # Always a tensor: Keras 2 does not cast a variable.
    tensor = tf.convert_to_tensor(tensor)
    tensor = tf.cast(tensor, x.dtype) if x.is_float else tensor
    if trace is not None:
        tensor = tf.identity(tensor)  # an op, so that the trace holds its values
        trace.arguments[hooks.tensor_id(tensor)] = x.name
    return tensor


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []
