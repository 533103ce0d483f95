"""The variables and the sublayers of one built target, named by attribute path."""

from __future__ import annotations

from typing import Any, Iterator, Sequence
from weakref import WeakKeyDictionary

from conformance.backends.adapter import KerasAdapter
from conformance.backends.interfaces import Framework
from conformance.backends.observer import Observer
from conformance.backends.protocol import LayerCall, State, Variable
from conformance.numerics.distance import is_float

# A state's floats become tensors once. Assigning those then copies nothing, except on torch.
_tensors: WeakKeyDictionary[State, list[Any]] = WeakKeyDictionary()


class Variables:
    """Finds them, reads them, and gives them another build's values. Iterates over the pairs
    of name and variable, once `settle` has been called.
    """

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


class Sublayers:
    """The path of each layer, and the line that made it."""

    def __init__(self, adapter: KerasAdapter, root: Any, builder: Observer) -> None:
        self._adapter, self._root, self._made = adapter, root, dict(builder.made)
        self._paths: dict[int, str] = {}
        self.is_settled = False

    def note(self, observer: Observer) -> None:
        if not self.is_settled:
            self._made.update(observer.made)

    def settle(self) -> None:
        """Layers that later calls make are thrown away, and are not worth holding on to."""
        self.is_settled, self._paths = True, {}

    def path_of(self, layers: Sequence[Any]) -> str:
        """The innermost layer's attribute path. One made during the call shows as its class."""
        is_new = any(id(layer) not in self._paths for layer in layers)
        if is_new and not (self.is_settled and self._paths):
            self._paths = {id(obj): path for path, obj in self._adapter.walk(self._root)}
        path = ""
        for layer in layers:
            path = self._paths.get(id(layer), f"{path}.{type(layer).__name__}()".lstrip("."))
        return path

    def called(self, observer: Observer) -> list[LayerCall]:
        made = {**self._made, **observer.made}
        order = list(made)
        start = order.index(id(self._root)) if id(self._root) in made else 0
        own = set(order[start:])
        return [
            LayerCall(
                self.path_of([layer]),
                type(layer).__name__,
                layer.dtype_policy.name,
                key in own,
                made[key].frames if key in made else (),
                key in made and made[key].by_keras,
            )
            for key, layer in observer.called.items()
            if self._adapter.is_layer(layer)
        ]
