"""A compiled model under one policy, which trains with its own loss, optimizers and step."""

from __future__ import annotations

import math
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from conformance.backends import hooks, optimizers
from conformance.backends.contents import Sublayers, Variables
from conformance.backends.faults import for_target
from conformance.backends.observer import Observer, Recorder
from conformance.backends.patching import patched, unconverted
from conformance.backends.protocol import Stage, State
from conformance.backends.tensors import is_dense, is_tensor, to_numpy
from conformance.backends.trace import Frame, Trace, current_frames
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER, GRAPH, XLA
from conformance.core.trees import map_leaves
from conformance.numerics.noise import Noise

if TYPE_CHECKING:
    from conformance.backends.backend import Backend

_APPLYING = ("apply", "apply_gradients", "stateless_apply")


class Listener:
    """Hears of a `fit()`. It may read and load the trainee's weights."""

    def before_step(self) -> None: ...

    def after_step(self, logs: dict[str, float]) -> bool:
        """Returns whether to go on."""
        return True

    def after_epoch(self, logs: dict[str, float]) -> None: ...


class Event(NamedTuple):
    """A place where a step took gradients, or handed them to an optimizer."""

    frames: tuple[Frame, ...]
    op_count: int  # how many ops of the trace came before
    optimizer: str | None = None  # None where it took them
    loss: float = math.nan


class Trainee:
    """`build` runs under the policy, and returns the model. All of this runs in `isolated()`.

    `batches` holds every shape that it will be fed. With a `scale`, the model's own loss scaling
    is held at 1, and its gradients are taken with this scale instead. Methods raise `TargetRaised`.
    """

    def __init__(
        self,
        backend: Backend,
        build: Callable[[], Any],
        policy: str,
        batches: Sequence[Any],
        seed: int = 0,
        scale: float | None = None,
    ) -> None:
        self.backend, self.policy, self._seed, self._scale = backend, policy, seed, scale
        self._adapter, self._framework, self._like = backend.adapter, backend.framework, batches
        # The reference must be right even where the step misuses a `LossScaleOptimizer`.
        self._holds_scale = scale is not None or policy == FLOAT32
        self._callback: Any = None
        self.compiled_at: tuple[Frame, ...] = ()
        self._runs_natively = False  # once a `fit()` has shown that its ops need no change
        self.observer = Observer(Noise(seed))
        self.mode = self._framework.fit_mode
        with self._adapter.fresh_names(), backend.guarded(self.observer, policy, Stage.BUILD):
            kind = self._adapter.keras.Model
            with patched(kind, "compile", _announced(kind.compile, self._note_compile, "")):
                self.model = for_target(build)
            self.sublayers = Sublayers(self._adapter, self.model, self.observer)
            self.optimizers = optimizers.optimizers_of(self.model)
            for optimizer in self.optimizers.values() if self._holds_scale else ():
                hooks.hold_loss_scale_at_one(optimizer)
            hooks.take_single_steps(self.model)
            self._call_once(batches[0])
        if self.mode == GRAPH and hooks.compiles_with_xla(self.model):
            self.mode = XLA
        if not self._has_weights():
            with self.guarded(Stage.TRAINING):
                self._framework.trace_step(self.model, self.tensors(batches[0]))
        self.sublayers.note(self.observer)
        self.made = dict(self.observer.made)
        self.variables = Variables(self._adapter, self._framework, self.model, self.observer)
        self.variables.settle(self._adapter.named_variables(self.model, []))

    def _note_compile(self, _: str) -> None:
        self.compiled_at = current_frames()

    @property
    def has_call(self) -> bool:
        return self._adapter.has_call(self.model)

    def inputs_of(self, batch: Any) -> Any:
        return batch[0] if isinstance(batch, tuple) else batch

    def tensors(self, nest: Any) -> Any:
        def convert(_: str, leaf: Any) -> Any:
            return self._framework.constant(leaf) if isinstance(leaf, np.ndarray) else leaf

        return map_leaves(convert, nest)

    def _call_once(self, batch: Any) -> None:
        if self.has_call and not self._has_weights():
            self.observer.may_be_compiled = True
            try:
                for_target(self.model, self.tensors(self.inputs_of(batch)), training=False)
            except Exception:
                if not self.has_own_step:  # which may call the model in another way
                    raise

    @property
    def has_own_step(self) -> bool:
        return type(self.model).train_step is not self._adapter.keras.Model.train_step

    def _has_weights(self) -> bool:
        parts = (part for _, part in self._adapter.walk(self.model))
        inner = [part for part in parts if self._adapter.is_layer(part) and part is not self.model]
        return all(part.built for part in inner) and (self.model.built or not self.has_call)

    @contextmanager
    def guarded(
        self, stage: Stage, mode: str | None = None, trace: Trace | None = None
    ) -> Iterator[Observer]:
        observer, path_of = Observer(Noise(self._seed), mode or self.mode), self.sublayers.path_of
        observer.skips_ops = self._runs_natively and stage is not Stage.INFERENCE and trace is None
        observer.may_be_compiled = self.mode == XLA
        recorder = None if trace is None else Recorder(trace, observer, path_of)
        with self.backend.guarded(observer, self.policy, stage, path_of, recorder):
            yield observer

    def weights(self) -> State:
        self._sync()
        return self.variables.read()

    def load(self, weights: State) -> None:
        self._sync()
        self.variables.assign(weights, self._seed, shared=False)

    def loss_scales(self) -> dict[str, float]:
        scaling = {name: o for name, o in self.optimizers.items() if optimizers.scales_loss(o)}
        if scaling:
            self._sync()
        return {name: optimizers.loss_scale(o) or 0.0 for name, o in scaling.items()}

    def _sync(self) -> None:
        """During a `fit()` on JAX, reading a callback's model puts the state back in it."""
        getattr(self._callback, "model", None)

    def fit(self, batches: Sequence[Any], listener: Listener, epoch: int = 0) -> dict[str, float]:
        """A real `fit()`, in epochs of that many steps. Returns its multiplications, by dtype."""
        epoch = epoch or len(batches)
        options = {"steps_per_epoch": epoch, "epochs": len(batches) // epoch, "verbose": 0}
        with ExitStack() as stack:
            observer = stack.enter_context(self.guarded(Stage.TRAINING))
            if self._scale not in (None, 1):
                stack.enter_context(self._own_gradients(self._scale, lambda loss: lambda _: None))
            if not isinstance(batches[0], tuple):
                stack.enter_context(self._bare_batches())
            stack.enter_context(patched(self, "_callback", self._callback_for(listener)))
            data = self._framework.feed(batches, self._like)
            for_target(self.model.fit, data, shuffle=False, callbacks=[self._callback], **options)
        self._runs_natively = not observer.changed_an_op
        return dict(observer.matmul_work)

    def _bare_batches(self) -> Any:
        """A generator can yield only tuples, where `fit(x)` gives the step a bare array."""
        native = self.model.train_step

        def train_step(*arguments: Any) -> Any:
            *state, data = arguments
            return for_target(native, *state, data[0] if isinstance(data, tuple) else data)

        is_needed = self._framework.fit_mode != GRAPH
        return patched(self.model, "train_step", train_step) if is_needed else ExitStack()

    def _callback_for(self, listener: Listener) -> Any:
        base = self._adapter.keras.callbacks.Callback

        class Callback(base):  # type: ignore[valid-type,misc]
            def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
                listener.before_step()

            def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
                if not listener.after_step(numbers(logs)):
                    self.model.stop_training = True

            def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
                listener.after_epoch(numbers(logs))

        return Callback()

    def _own_gradients(self, scale: float, on_loss: Any) -> Any:
        weights = [self._adapter.value_of(variable) for _, variable in self.variables]
        return self._framework.own_gradients(weights, scale, on_loss)

    def step(
        self, batch: Any, trace: Trace | None = None, scale: float | None = None
    ) -> tuple[dict[str, float], list[Event]]:
        """One eager `train_step`: its logs, and where it took and applied its gradients."""
        events: list[Event] = []
        losses: list[Any] = []
        gradients: list[Any] = []

        def note(optimizer: str | None = None) -> None:
            events.append(Event(current_frames(), len(trace.ops) if trace else 0, optimizer))

        def on_loss(loss: Any) -> Callable[[Any], None]:
            losses.append(self._adapter.tree.flatten(loss)[0])
            observer.stage = Stage.BACKWARD

            def on_gradients(found: Any) -> None:
                gradients.extend(self._adapter.tree.flatten(found))
                observer.stage = Stage.TRAINING
                if trace is not None:
                    trace.gradient_of = None
                note()

            return on_gradients

        with ExitStack() as stack:
            observer = stack.enter_context(self.guarded(Stage.TRAINING, EAGER, trace))
            stack.enter_context(self._own_gradients(scale or self._scale or 1.0, on_loss))
            for name, optimizer in self.optimizers.items():
                for method in filter(lambda method: hasattr(optimizer, method), _APPLYING):
                    heard = _announced(getattr(optimizer, method), note, name)
                    stack.enter_context(patched(optimizer, method, heard))
            for_target(self.model.reset_metrics)
            logs = self._framework.take_step(self.model, self.tensors(batch))
        if trace is not None:
            self._name_results(trace, [*losses, *(logs or {}).values(), *gradients])
        values = iter(float(self._framework.to_numpy(loss).mean()) for loss in losses)
        return numbers(logs), [e if e.optimizer else e._replace(loss=next(values)) for e in events]

    def _name_results(self, trace: Trace, results: list[Any]) -> None:
        dense = (x.values if hasattr(x, "dense_shape") else x for x in results)
        # What a metric adds up, or a constraint makes, goes only into a variable.
        arrays = {tensor.id for op in trace.ops for tensor in op.outputs if tensor.shape}
        written = [
            op.inputs[-1]
            for op in trace.ops
            if op.name.startswith("Assign") and op.inputs
            if op.inputs[-1] in arrays or any("update_state" in f.function for f in op.frames)
        ]
        found = (*map(self._framework.trace_id, dense), *written)
        trace.results.update((str(tensor), tensor) for tensor in found if tensor is not None)


def _announced(native: Any, note: Callable[[str], None], name: str) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        note(name)
        return for_target(native, *args, **kwargs)

    return unconverted(method)


def numbers(logs: Any) -> dict[str, float]:
    """The logs that are numbers. One of several values, as for each class, gives its mean."""
    found = {}
    for key, value in (logs or {}).items():
        if isinstance(value, (int, float)) or (is_tensor(value) and is_dense(value)):
            values = to_numpy(value)
            if values.dtype.kind in "biuf" and values.size:
                found[str(key)] = float(values.mean(dtype="float64"))
    return found
