"""One built target, and the scope in which its code runs."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Iterator, Sequence

from conformance.backends import saving
from conformance.backends.contents import Sublayers, Variables
from conformance.backends.evaluation import Evaluator, stage_of
from conformance.backends.faults import for_target
from conformance.backends.hooks import clear_losses
from conformance.backends.observer import Observer, Recorder
from conformance.backends.protocol import Call, Fit, Run, Stage, State, Step, TargetRaised, Wrap
from conformance.backends.thread_state import restored_after_a_crash
from conformance.backends.trace import Frame, Trace
from conformance.backends.training import run_fit, run_steps
from conformance.core.errors import declaration_error
from conformance.core.kinds import LAYER, kind_of_class
from conformance.core.settings import EAGER
from conformance.core.targets import Target, Task
from conformance.numerics import Array
from conformance.numerics.batches import Batch
from conformance.numerics.noise import Noise

if TYPE_CHECKING:
    from conformance.backends.backend import Backend


class Instance:
    """A target, built under one global policy. Calls may raise `TargetRaised` or `Unavailable`."""

    kind = LAYER
    reads_weights_in_build = False  # known once its variables have been made

    def __init__(
        self, backend: Backend, target: Target, obj: Any, policy: str, builder: Observer
    ) -> None:
        self.backend, self.adapter, self.framework = backend, backend.adapter, backend.framework
        self.target, self.obj, self.global_policy = target, obj, policy
        self.is_layer = self.kind == LAYER and isinstance(obj, self.adapter.keras.layers.Layer)
        # A loss has no weights to mirror, and Keras 2 refuses to call one under a strategy.
        self.replicas = self.framework.replicas if self.kind == LAYER else None
        self.evaluator = Evaluator(self)
        self._seed = builder.noise.seed
        self.variables = Variables(self.adapter, self.framework, obj, builder)
        self.sublayers = Sublayers(self.adapter, obj, builder)
        plain_call = obj.call if self.is_layer else obj
        self.parameters = _parameters(target.call)[1:] if target.call else _parameters(plain_call)

    @property
    def module(self) -> str:
        """The module that defines the object."""
        obj = getattr(self.obj, "func", self.obj) if not self.is_layer else self.obj
        return str(obj.__module__ if inspect.isroutine(obj) else type(obj).__module__)

    @property
    def library(self) -> str:
        """Its top-level package, unless that is a framework, which looks after its own state."""
        package = self.module.partition(".")[0]
        return "" if package in self.backend.framework_modules else package

    @property
    def policy(self) -> str | None:
        """The policy that a layer reports, and None for anything else."""
        return str(self.obj.dtype_policy.name) if self.adapter.is_layer(self.obj) else None

    @property
    def is_model(self) -> bool:
        return isinstance(self.obj, self.adapter.keras.Model)

    @property
    def takes_training(self) -> bool:
        given = [*self.parameters[: len(self.target.inputs)], *self.target.kwargs]
        return "training" in self.parameters and "training" not in given

    @property
    def autocasts(self) -> bool:
        """Whether it is a layer that lets Keras 3 cast its arguments."""
        return bool(self.is_layer and getattr(self.obj, "autocast", False))

    @property
    def defined_at(self) -> tuple[Frame, ...]:
        """Where the object's constructor starts."""
        is_made = self.is_layer or kind_of_class(type(self.obj)) != LAYER
        return definition_of(type(self.obj).__init__ if is_made else self.obj)

    @property
    def called_at(self) -> tuple[Frame, ...]:
        """Where its `call` starts."""
        return definition_of(type(self.obj).call if self.is_layer else self.obj)

    def create_variables(self, batch: Batch, noise: Noise, expected: int | None = None) -> None:
        """Make the calls that create any variables, unless they have been made."""
        if self.sublayers.is_settled:
            return
        for training in (False, True):
            with self.guarded(noise, stage_of(training)) as observer:
                observer.may_be_compiled = True  # every mode starts from this call
                self.invoke(self.evaluator.fed(batch), training)
            self.variables.note(observer)
            self.reads_weights_in_build |= observer.read_in_build
            found = self.variables.so_far()
            if len(found) == expected:
                break
        self.settle(found)

    def settle(self, variables: list[tuple[str, Any]]) -> None:
        """Record that the target now has all its variables and sublayers."""
        self.variables.settle(variables)
        self.sublayers.settle()

    def state(self) -> State:
        return self.variables.read()

    def load(self, call: Call, shared: bool = True) -> None:
        """Give the variables the values in the call's state."""
        if call.state is None:
            self.create_variables(call.batch, call.noise)
        elif call.state.variables:
            self.create_variables(call.batch, call.noise, len(call.state.variables))
            if not self.variables.match(call.state):
                raise declaration_error(
                    f"Two builds of {self.target.name!r} have different variables.",
                    "Make `build` return the same architecture each time.",
                )
            self.variables.assign(call.state, call.noise.seed, shared)

    def constrained(self, name: str, values: Array) -> Array:
        """What an optimizer would leave of these values, after the variable's constraint."""
        constraint = getattr(dict(self.variables)[name], "constraint", None)
        if constraint is None:
            return values
        with self.guarded(Noise(self._seed), Stage.OPTIMIZER):
            allowed = for_target(constraint, self.framework.constant(values))
            return self.framework.to_numpy(for_target(self.adapter.to_tensor, allowed))

    @contextmanager
    def guarded(
        self, noise: Noise, stage: Stage, mode: str = EAGER, trace: Trace | None = None
    ) -> Iterator[Observer]:
        observer, path_of = Observer(noise, mode, self.target.identity), self.sublayers.path_of
        recorder = Recorder(trace, observer, path_of) if trace is not None else None
        guard = self.backend.guarded(observer, self.global_policy, stage, path_of, recorder)
        try:
            with restored_after_a_crash(self.library), guard:
                yield observer
        finally:
            self.sublayers.note(observer)

    def invoke(self, batch: Batch, training: bool) -> Any:
        kwargs = {**batch.kwargs, "training": training} if self.takes_training else batch.kwargs
        if self.is_layer:
            clear_losses(self.obj)
        with self.adapter.phase(training):
            if self.target.call is not None:
                return self.framework.apply(self.target.call, (self.obj, *batch.args), kwargs)
            return self.framework.apply(self.obj, batch.args, kwargs)

    def run(self, call: Call, trace: Trace | None = None) -> Run:
        try:
            if call.state is not None or not call.functional:  # or else the model builds it
                self.load(call)
        except TargetRaised:
            if trace is None:
                raise  # when tracing, the call below shows the same crash
        if call.functional:
            with self.guarded(call.noise, Stage.FUNCTIONAL, trace=trace):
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
        """Optimizer steps on the named weights and inputs, loss-scaled under float16.

        There is a call for each of the backend's `replicas`. `known` is the run of a lone,
        unscaled call, which then need not be made again.
        """
        return run_steps(self._replicated(calls[0]), calls, sources, learning_rate, known)

    def fit(self, task: Task, train: Any, held_out: Any, call: Call) -> Fit:
        instance = self._replicated(call, shared=False)  # JAX's `fit()` frees what it starts from
        return run_fit(instance, task, train, held_out, call)

    def on_replicas(self) -> ContextManager[Any]:
        return self.replicas.scope() if self.replicas else ExitStack()

    def _replicated(self, call: Call, shared: bool = True) -> Instance:
        """The loaded instance. With replicas, it is a new build whose variables are mirrored."""
        instance = self
        with self.on_replicas():
            if self.replicas:
                instance = self.backend.build(self.target, self.global_policy, self._seed)
            instance.load(call, shared)
        return instance

    def saved(self, route: str, call: Call, wrap: Wrap | None = None) -> Callable[[str], Instance]:
        """Save to a `CONFIG` or a `KERAS_FILE`. Returns a loader that takes a policy.

        Nothing that is saved holds a workaround, so the loader applies `wrap` again.
        """
        self.load(call)
        return saving.saved(self, route, call, wrap)


def definition_of(function: Any) -> tuple[Frame, ...]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return ()
    return (Frame(code.co_filename, code.co_firstlineno, function.__qualname__),)


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []
