"""Compile a training step for a GPU, and lay what it costs to the layers."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Callable, ContextManager, Iterator, Sequence

import jax
import keras

from conformance.backends import optimizers
from conformance.backends.evaluation import is_float
from conformance.backends.faults import for_target
from conformance.backends.fitting import Trainee
from conformance.backends.gpu_steps import CompiledStep, LayerCost
from conformance.backends.instance import Instance, definition_of
from conformance.backends.interfaces import Tensors
from conformance.backends.jax import gpu_compiler, hlo
from conformance.backends.observer import Observer
from conformance.backends.outputs import outputs_in
from conformance.backends.patching import patched
from conformance.backends.protocol import Call, Stage, TargetRaised, Unavailable
from conformance.core.policies import FLOAT32, POLICY, compute_dtype
from conformance.core.settings import EAGER
from conformance.core.trees import leaves, map_leaves
from conformance.numerics.batches import Batch
from conformance.numerics.noise import Noise

_LABEL = re.compile(r"<layer (\d+)>")
_WIDE_BYTES = {FLOAT32: 4, "float64": 8, "complex64": 8, "complex128": 16}
_KERAS = os.path.dirname(keras.__file__) + os.sep


def compile_call(
    instance: Instance, batch: Batch, optimizer: Any, gpu: str, batch_size: int | None
) -> CompiledStep:
    framework, variables = instance.framework, dict(instance.variables)
    sources = instance.evaluator.sources(Call(batch))
    weights = {name: variable for name, variable in sources.items() if variable is not None}
    # A layer owes gradients to the layers before it, and a model owes none to its data.
    varied = list(weights if instance.is_model and weights else sources)
    optimizer = optimizer or keras.optimizers.Adam()
    if POLICY[instance.global_policy].needs_loss_scaling:
        optimizer = optimizers.with_loss_scaling(optimizer)
    with instance.guarded(Noise(), Stage.OPTIMIZER):
        for_target(optimizer.build, list(weights.values()))
    is_fitted = instance.is_model and instance.target.call is None
    if is_fitted and not instance.target.input_contract:
        # No layer comes before a model, so its data arrives in float32 under every policy.
        batch = batch.fed_as(FLOAT32, compute_dtype(instance.global_policy))

    def forward(tensors: Tensors, scale: Any) -> tuple[Tensors, Any]:
        call = _call_as_fit_does if is_fitted else _call
        result, added = call(instance, instance.evaluator.fed(batch, tensors))
        parts = (framework.dense_parts(y, name) for name, y, _ in outputs_in([result, added]))
        outputs = {name: y for part in parts for name, y in part}
        terms = [
            (y.astype(FLOAT32) ** 2).mean() for y in outputs.values() if is_float(y.dtype.name)
        ]
        return ({"loss": sum(terms)}, sum(terms) * scale) if terms else (outputs, None)

    def step(state: tuple[Tensors, list[Any]], inputs: Tensors) -> Any:
        values, slots = state
        held = [(variable, values[name]) for name, variable in variables.items()]
        with keras.StatelessScope([*held, *zip(optimizer.variables, slots)]) as scope:
            scale = optimizer.scale_loss(1.0)
            logs, gradients = framework.differentiate(
                lambda tensors: forward(tensors, scale), inputs, varied, variables, lambda: None
            )
            values = {name: scope.get_current_value(v) for name, v in variables.items()}
        if gradients and weights:
            pairs = [gradients.pop(name) for name in weights], [values[name] for name in weights]
            updated, slots = for_target(optimizer.stateless_apply, slots, *pairs)
            values.update(zip(weights, updated))
        return (values, slots), logs, gradients

    state = {name: v.value for name, v in variables.items()}, [v.value for v in optimizer.variables]
    inputs = _resized({x.name: _shape(x.values, x.dtype) for x in batch.inputs}, batch_size)
    return _Compilation(instance, instance.obj, instance.global_policy).run(
        gpu, step, state, inputs, list(weights.values()), optimizer if weights else None
    )


def _call(instance: Instance, batch: Batch) -> tuple[Any, list[Any]]:
    """The outputs, and the losses that the call added."""
    result = instance.invoke(batch, True)
    return result, for_target(getattr, instance.obj, "losses") if instance.is_layer else []


def _call_as_fit_does(instance: Instance, batch: Batch) -> tuple[Any, list[Any]]:
    """Unlike `model(x)`, this casts neither the inputs nor the model's own variables.

    An `Embedding` inside does cast its table then, and so gets a gradient in 16 bits.
    """
    model = instance.obj
    kwargs = {**batch.kwargs, "training": True} if instance.takes_training else batch.kwargs
    groups = model.trainable_variables, model.non_trainable_variables
    values = [[variable.value for variable in group] for group in groups]
    result, updated, added = for_target(
        model.stateless_call, *values, *batch.args, return_losses=True, **kwargs
    )
    for variable, value in zip(model.non_trainable_variables, updated):
        variable.assign(value)
    return result, added


def compile_fit(trainee: Trainee, batch: Any, gpu: str, batch_size: int | None) -> CompiledStep:
    model, states = trainee.model, []
    data = _resized(map_leaves(lambda _, x: _shape(x, x.dtype), batch), batch_size)

    def note_state(state: Any, _: Any) -> Any:
        states.append(state)
        return {}, state

    # Keras makes the variables of the optimizer and the metrics on its way to the first step.
    with ExitStack() as stack:
        stack.enter_context(trainee.guarded(Stage.TRAINING, EAGER))
        stack.enter_context(patched(model, "train_step", note_state))
        stack.enter_context(patched(model, "train_function", None))
        for_target(model.train_on_batch, *keras.utils.unpack_x_y_sample_weight(batch))
    return _Compilation(trainee, model, trainee.policy).run(
        gpu, model.train_step, states[0], data, model.trainable_variables, model.optimizer
    )


def _shape(values: Any, dtype: Any) -> Any:
    if values.dtype.kind in "SUO":
        raise Unavailable("It takes strings, which no compiled step can.")
    return jax.ShapeDtypeStruct(values.shape, jax.dtypes.canonicalize_dtype(dtype))


def _first_shape(batch: Any) -> tuple[int, ...]:
    return next((x.shape for _, x in leaves(batch) if x.shape), ())


def _resized(batch: Any, batch_size: int | None) -> Any:
    """Every array that has as many rows as the first belongs to the batch."""
    rows = _first_shape(batch)[:1]

    def resize(_: str, x: Any) -> Any:
        is_batched = batch_size and x.shape and x.shape[:1] == rows
        return jax.ShapeDtypeStruct((batch_size, *x.shape[1:]), x.dtype) if is_batched else x

    return map_leaves(resize, batch)


class _Labelling(Observer):
    """Gives each layer's ops a label, which XLA keeps in the optimized program."""

    def __init__(self) -> None:
        super().__init__(Noise())
        self.asked_for_device: set[int] = set()

    @contextmanager
    def inside(self, layer: Any) -> Iterator[None]:
        with super().inside(layer), jax.named_scope(f"<layer {id(layer)}>"):
            yield

    def labelling_model(self, model: Any) -> ContextManager[Any]:
        """`fit()` enters the model through `stateless_call`, where no observer is told."""
        if not isinstance(model, keras.Model):
            return nullcontext()
        native = model.stateless_call

        def labelled(*args: Any, **kwargs: Any) -> Any:
            with self.inside(model):
                return for_target(native, *args, **kwargs)

        return patched(model, "stateless_call", labelled)

    def layers_in(self, scope: str) -> list[Any]:
        """Outermost first."""
        return [self.called[int(key)] for key in _LABEL.findall(scope) if int(key) in self.called]

    @contextmanager
    def noting_questions(self) -> Iterator[None]:
        def noted(native: Callable[..., Any]) -> Any:
            def ask(*args: Any, **kwargs: Any) -> Any:
                self.asked_for_device.update(map(id, self.stack[-1:]))
                return for_target(native, *args, **kwargs)

            return ask

        with ExitStack() as stack:
            for name in ("devices", "default_backend"):
                stack.enter_context(patched(jax, name, noted(getattr(jax, name))))
            yield


class _Compilation:
    def __init__(self, owner: Instance | Trainee, root: Any, policy: str) -> None:
        self._backend, self._sublayers = owner.backend, owner.sublayers
        self._root, self._policy, self._observer = root, policy, _Labelling()

    def run(
        self, gpu: str, step: Any, state: Any, batch: Any, weights: Sequence[Any], optimizer: Any
    ) -> CompiledStep:
        compiled = self._compiled(gpu, step, state, batch)
        sizes, program = compiled.memory_analysis(), hlo.Program(compiled.as_text())
        # The new state takes the place of the old, as in `fit()`.
        outputs = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
        work: dict[str, float] = defaultdict(float)
        for product in program.products():
            work[product.dtype] += product.multiplications
        return CompiledStep(
            sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + outputs,
            _bytes_of([state, [weight.value for weight in weights]]),
            _bytes_of(batch),
            _first_shape(batch),
            optimizer and type(optimizers.unwrapped(optimizer)).__name__,
            dict(work),
            self._layer_costs(program),
        )

    def _compiled(self, gpu: str, step: Any, state: Any, batch: Any) -> Any:
        observer, path_of, traced = self._observer, self._sublayers.path_of, None
        try:
            with self._backend.guarded(observer, self._policy, Stage.COMPILING, path_of):
                with observer.noting_questions(), observer.labelling_model(self._root):
                    traced = gpu_compiler.trace_for(gpu, step, state, batch, donate_argnums=0)
                return gpu_compiler.compiled(traced)
        except TargetRaised as raised:
            # Once the step is traced, no traceback leads into its code.
            if traced is not None and self._policy != FLOAT32 and not raised.out_of_memory:
                raised.frames, scope = gpu_compiler.refused_op(gpu, traced, raised.error)
                raised.sublayer = path_of(observer.layers_in(scope))
            raise

    def _layer_costs(self, program: hlo.Program) -> list[LayerCost]:
        observer = self._observer
        work: dict[int, float] = defaultdict(float)
        written: Counter[int] = Counter()
        for scope, dtype, multiplications in program.products():
            for layer in observer.layers_in(scope)[-1:] if dtype in _WIDE_BYTES else ():
                work[id(layer)] += multiplications
        for scope, array in program.written():
            for layer in observer.layers_in(scope)[-1:] if array.dtype in _WIDE_BYTES else ():
                written[id(layer)] += _WIDE_BYTES[array.dtype] * array.size
        layers = list(observer.called.values())
        # The innermost layer that holds a weight is the one with the fewest.
        outer_first = sorted(layers, key=lambda layer: -len(layer.weights))
        owners = {id(weight): layer for layer in outer_first for weight in layer.weights}
        return [
            LayerCost(
                call.path,
                _name_of(layer),
                call.policy,
                # The line that asks for a layer, and not one of Keras's constructors.
                tuple(frame for frame in call.made_at if not frame.file.startswith(_KERAS)),
                definition_of(type(layer).call),
                _bytes_of([w.value for w in layer.weights if owners[id(w)] is layer]),
                work[id(layer)],
                written[id(layer)],
                id(layer) in observer.asked_for_device,
            )
            for layer, call in zip(layers, self._sublayers.called(observer))
        ]


def _name_of(layer: Any) -> str:
    """Its class, if Keras made the name up: the number in that changes with every copy."""
    kind = type(layer).__name__
    return (
        kind if re.sub(r"_\d+$|_", "", layer.name) == kind.lower().strip("_") else str(layer.name)
    )


def _bytes_of(arrays: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(arrays))
