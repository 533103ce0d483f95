"""The variables of one built target: find them, read them, and give them another build's values."""

from __future__ import annotations

from typing import Any, Iterator
from weakref import WeakKeyDictionary

from conformance.backends.adapter import KerasAdapter
from conformance.backends.interfaces import Framework
from conformance.backends.observer import Observer
from conformance.backends.protocol import State, Variable
from conformance.numerics.distance import is_float

# A state's floats become tensors once. Assigning those then copies nothing, except on torch.
_tensors: WeakKeyDictionary[State, list[Any]] = WeakKeyDictionary()


class Variables:
    """Iterates over each name and variable, once they are settled."""

    def __init__(
        self, adapter: KerasAdapter, framework: Framework, root: Any, builder: Observer
    ) -> None:
        self._adapter, self._framework, self._root = adapter, framework, root
        self._created = dict(builder.variables)
        self._named: list[tuple[str, Any]] = []

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._named)

    def note(self, observer: Observer) -> None:
        self._created.update(observer.variables)

    def so_far(self) -> list[tuple[str, Any]]:
        return self._adapter.named_variables(
            self._root, [made for made, _ in self._created.values()]
        )

    def settle(self, named: list[tuple[str, Any]]) -> None:
        self._named = named

    def read(self) -> State:
        states = self._adapter.recurrent_states(self._root)

        def read(name: str, variable: Any) -> Variable:
            tensor = self._adapter.value_of(variable)
            values, dtype = self._framework.to_numpy(tensor), self._framework.dtype_of(tensor)
            ids = {id(variable), id(tensor)}  # Keras 2 wraps the variable that was made
            made_at = next((self._created[i][1] for i in ids if i in self._created), ())
            trainable = variable.trainable and not ids & states
            return Variable(name, values, str(dtype), trainable, made_at)

        return State(tuple(read(name, variable) for name, variable in self))

    def match(self, state: State) -> bool:
        return len(self._named) == len(state.variables) and all(
            _fits(own.shape, given.values.shape) for (_, own), given in zip(self, state.variables)
        )

    def assign(self, state: State, seed: int, shared: bool) -> None:
        """With `shared`, they may hold the very tensors that other builds' variables do."""
        self._named = [(given.name, own) for (_, own), given in zip(self, state.variables)]
        arrays = [variable.values for variable in state.variables]
        if shared and state not in _tensors:
            _tensors[state] = [self._framework.constant(a) if is_float(a) else a for a in arrays]
        for (_, variable), values in zip(self, _tensors[state] if shared else arrays):
            self._adapter.assign(variable, values, seed)


def _fits(declared: Any, shape: tuple[int, ...]) -> bool:
    if hasattr(declared, "is_compatible_with"):  # TensorFlow's may leave sizes open
        return bool(declared.is_compatible_with(shape))
    return tuple(declared) == shape
