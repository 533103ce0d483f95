"""JAX's side of `backends.live`."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import jax
import jax.extend
import jax.numpy as jnp
import keras

from conformance.backends import tapping
from conformance.backends.jax import hooks
from conformance.backends.live import Program

compiles = True


def scope() -> Any:
    return jax.extend.core.get_opaque_trace_state()


def stateless(function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
    variables = list(model.variables)

    def pure(values: list[Any], arguments: Any) -> Any:
        with keras.StatelessScope(list(zip(variables, values)), collect_losses=True):
            return jnp.array(function(arguments))

    compiled = jax.jit(pure).lower([v.value for v in variables], example).compile()
    return lambda arguments: compiled([v.value for v in variables], arguments)


def summary(tensor: Any, tiny: float) -> Any:
    sizes = jnp.abs(jnp.asarray(tensor, "float32"))
    largest = jnp.max(sizes, where=jnp.isfinite(sizes), initial=0.0)
    return jnp.array([largest, jnp.sum(sizes > 0), jnp.sum((sizes > 0) & (sizes < tiny))])


def gradients(loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
    def of(values: list[Any]) -> Any:
        for variable, value in zip(variables, values):
            variable.assign(value)  # only within the stateless scope
        return loss()

    found: list[Any] = jax.grad(of)([v.value for v in variables])
    return found


class Tap(tapping.Tap):
    """The state is an argument of the train function, and the variables are empty meanwhile."""

    lag = 4  # to wait for each step would keep the next one from being dispatched meanwhile

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._state: Any = None  # only during an execution
        self._returned: Any = None
        self._listed: list[Any] = []  # the variables, as the state groups them
        self._single_step = jax.jit(model.train_step) if model.jit_compile else model.train_step
        self._is_stacked = model.steps_per_execution > 1 and hooks.stacks_batches()

    def begin(self, native: tapping.TrainFunction, arguments: tuple[Any, ...]) -> None:
        self._native, (self._state, self._batches) = native, arguments
        if self.was_interrupted:  # a callback may have frozen a layer
            self._listed = []

    def execute(self) -> Any:
        logs, self._state = self._native(self._state, map(self._keep, self._batches))
        return logs

    def _keep(self, data: Any) -> Any:
        if not self._is_stacked:
            places = [(data, None)]
        elif isinstance(data, list):  # batches that could not be stacked
            places = [(batch, None) for batch in data]
        else:
            places = [(data, row) for row in range(len(jax.tree.leaves(data)[0]))]  # type: ignore[misc]
        self._kept += places
        self.steps += len(places)
        return data

    def end(self, logs: Any) -> Any:
        self._returned, self._state, self._batches = self._state, None, None
        return logs, self._returned

    @property
    def was_interrupted(self) -> bool:
        return self._state is not self._returned

    @contextmanager
    def variables_in_place(self) -> Iterator[None]:
        if self._state is None:  # between epochs, Keras has put them back itself
            yield
            return
        self._assign(self._state)
        try:
            yield
        finally:
            self._state = self._read()

    @contextmanager
    def readable(self, variables: Sequence[Any]) -> Iterator[None]:
        wanted = set(map(id, variables))
        for group, values in zip(self._groups(), self._state or ()):
            for variable, value in zip(group, values):
                if id(variable) in wanted:
                    variable.assign(value)
        yield

    def __getitem__(self, index: int) -> Any:
        data, row = self._kept[index]
        return data if row is None else jax.tree.map(lambda stack: stack[row], data)

    def repeat(self, batch: Any) -> Any:
        if self.model.steps_per_execution == 1:
            logs, state = self._native(self._read(), iter([batch]))
        else:
            logs, state = self._single_step(self._read(), batch)
        self._assign(state)
        return logs

    def _groups(self) -> list[Any]:
        if not self._listed or self._state is None:
            model = self.model
            own = [model.trainable_variables, model.non_trainable_variables]
            self._listed = [*own, model.optimizer.variables, model.metrics_variables]
        return self._listed

    def _read(self) -> Any:
        return tuple([variable.value for variable in group] for group in self._groups())

    def _assign(self, state: Any) -> None:
        for group, values in zip(self._groups(), state):
            for variable, value in zip(group, values):
                variable.assign(value)
