"""One built target: its variables, its sublayers, and the scope in which its code runs."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterator, Sequence

from conformance.backends import fitting, saving, stepping
from conformance.backends.evaluation import Evaluator, stage_of
from conformance.backends.observer import Observer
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
from conformance.backends.recorder import Recorder
from conformance.backends.trace import Frame, Trace
from conformance.batches import Batch
from conformance.errors import declaration_error
from conformance.numerics.noise import Noise
from conformance.targets import Target, Task
from conformance.vocabulary import EAGER

if TYPE_CHECKING:
    from conformance.backends.backend import KerasBackend


class KerasInstance:
    def __init__(
        self, backend: KerasBackend, target: Target, obj: Any, policy: str, builder: Observer
    ) -> None:
        self.backend, self.api, self.framework = backend, backend.api, backend.framework
        self.target, self.obj, self.global_policy = target, obj, policy
        self.is_layer = isinstance(obj, self.api.keras.layers.Layer)
        self.evaluator = Evaluator(self)
        self._seed = builder.noise.seed
        self._made = dict(builder.made)
        self._created = dict(builder.variables)
        self._variables: list[tuple[str, Any]] | None = None
        self._paths: dict[int, str] = {}
        plain_call = obj.call if self.is_layer else obj
        self._signature = _parameters(target.call)[1:] if target.call else _parameters(plain_call)

    @property
    def module(self) -> str:
        obj = getattr(self.obj, "func", self.obj) if not self.is_layer else self.obj
        return str(obj.__module__ if inspect.isroutine(obj) else type(obj).__module__)

    @property
    def policy(self) -> str | None:
        return str(self.obj.dtype_policy.name) if self.api.is_layer(self.obj) else None

    @property
    def parameters(self) -> Sequence[str]:
        return self._signature

    @property
    def takes_training(self) -> bool:
        given = [*self._signature[: len(self.target.inputs)], *self.target.kwargs]
        return "training" in self._signature and "training" not in given

    @property
    def autocasts(self) -> bool:
        return bool(self.is_layer and getattr(self.obj, "autocast", False))

    @property
    def defined_at(self) -> tuple[Frame, ...]:
        return _definition(type(self.obj).__init__ if self.is_layer else self.obj)

    @property
    def called_at(self) -> tuple[Frame, ...]:
        return _definition(type(self.obj).call if self.is_layer else self.obj)

    @property
    def variables(self) -> Sequence[tuple[str, Any]]:
        return self._variables or ()

    def create_variables(self, batch: Batch, noise: Noise, expected: int | None = None) -> None:
        if self._variables is not None:
            return
        for training in (False, True):
            with self.scope(noise, stage_of(training)) as observer:
                self.invoke(self.evaluator.fed(batch), training)
            self._created.update(observer.variables)
            variables = self._variables_so_far()
            if len(variables) == expected:
                break
        self._variables, self._paths = variables, {}

    def adopt_variables(self) -> None:
        """For an object that has them all already."""
        self._variables = self._variables_so_far()

    def _variables_so_far(self) -> list[tuple[str, Any]]:
        return self.api.named_variables(self.obj, [made for made, _ in self._created.values()])

    def state(self) -> State:
        states = self.api.recurrent_states(self.obj)

        def read(name: str, variable: Any) -> Variable:
            tensor = self.api.value_of(variable)
            values, dtype = self.framework.to_numpy(tensor), self.framework.dtype_of(tensor)
            ids = {id(variable), id(tensor)}  # Keras 2 wraps the variable that was made
            made_at = next((self._created[i][1] for i in ids if i in self._created), ())
            trainable = variable.trainable and not ids & states
            return Variable(name, values, str(dtype), trainable, made_at)

        return State(tuple(read(name, variable) for name, variable in self.variables))

    def load(self, call: Call, shared: bool = True) -> None:
        """With `shared`, its variables may hold the very tensors that other instances' do."""
        if call.state is not None and not call.state.variables:
            return
        self.create_variables(
            call.batch, call.noise, len(call.state.variables) if call.state else None
        )
        if call.state is None:
            return
        own, given = [v for _, v in self.variables], call.state.variables
        if len(own) != len(given) or not all(
            _fits(v.shape, source.values.shape) for v, source in zip(own, given)
        ):
            raise declaration_error(
                f"Two builds of {self.target.name!r} have different variables.",
                "Make `build` return the same architecture each time.",
            )
        self._variables = [(source.name, v) for source, v in zip(given, own)]
        sources = self.backend.values_of(call.state) if shared else [v.values for v in given]
        for values, variable in zip(sources, own):
            self.api.assign(variable, values, call.noise.seed)

    @contextmanager
    def scope(
        self, noise: Noise, stage: str, mode: str = EAGER, trace: Trace | None = None
    ) -> Iterator[Observer]:
        observer = Observer(noise, mode)
        recorder = Recorder(trace, observer, self.path_of) if trace is not None else None
        try:
            with self.backend.guarded(observer, self.global_policy, stage, self.path_of, recorder):
                yield observer
        finally:
            if self._young:
                self._made.update(observer.made)

    @property
    def _young(self) -> bool:
        """Layers that later calls make are thrown away, and are not worth holding on to."""
        return self._variables is None

    def invoke(self, batch: Batch, training: bool) -> Any:
        kwargs = {**batch.kwargs, "training": training} if self.takes_training else batch.kwargs
        with self.api.calling(self.obj, training):
            if self.target.call is not None:
                return self.framework.apply(self.target.call, (self.obj, *batch.args), kwargs)
            return self.framework.apply(self.obj, batch.args, kwargs)

    def run(self, call: Call, trace: Trace | None = None) -> Run:
        try:
            self.load(call)
        except TargetRaised:
            if trace is None:
                raise  # when tracing, the call below shows the same crash
        if call.functional:
            with self.scope(call.noise, "in a Functional model", trace=trace):
                saving.functional_model(self, call.batch)
            return Run({}, {}, {}, (), frozenset(), (), {}, ())
        # Only an eager run shows the values between ops.
        return self.evaluator.run(call if trace is None else replace(call, mode=EAGER), trace)

    def steps(
        self,
        calls: Sequence[Call],
        sources: Sequence[str],
        learning_rate: float,
        known: Run | None = None,
    ) -> Iterator[Step]:
        return stepping.steps(self._replicated(calls[0]), calls, sources, learning_rate, known)

    def fit(self, task: Task, train: Any, held_out: Any, call: Call) -> Fit:
        instance = self._replicated(call, shared=False)  # JAX's `fit()` frees what it starts from
        return fitting.fit(instance, task, train, held_out, call)

    def on_replicas(self) -> ContextManager[Any]:
        return self.framework.replicas.scope() if self.framework.replicas else ExitStack()

    def _replicated(self, call: Call, shared: bool = True) -> KerasInstance:
        """The loaded instance, or where there are replicas, a twin with mirrored variables."""
        instance = self
        with self.on_replicas():
            if self.framework.replicas:
                instance = self.backend.build(self.target, self.global_policy, self._seed)
            instance.load(call, shared)
        return instance

    def saved(self, route: str, call: Call) -> Callable[[str], KerasInstance]:
        self.load(call)
        return saving.saved(self, route, call)

    def path_of(self, layers: Sequence[Any]) -> str:
        """The innermost layer's attribute path. One made during the call shows as its class."""
        is_new = any(id(layer) not in self._paths for layer in layers)
        if is_new and (self._young or not self._paths):
            self._paths = {id(obj): path for path, obj in self.api.walk(self.obj)}
        path = ""
        for layer in layers:
            path = self._paths.get(id(layer), f"{path}.{type(layer).__name__}()".lstrip("."))
        return path

    def layer_calls(self, observer: Observer) -> list[LayerCall]:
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
            if self.api.is_layer(layer)
        ]


def _definition(function: Any) -> tuple[Frame, ...]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return ()
    return (Frame(code.co_filename, code.co_firstlineno, function.__qualname__),)


def _fits(declared: Any, shape: tuple[int, ...]) -> bool:
    if hasattr(declared, "is_compatible_with"):  # TensorFlow's may leave sizes open
        return bool(declared.is_compatible_with(shape))
    return tuple(declared) == shape


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []
