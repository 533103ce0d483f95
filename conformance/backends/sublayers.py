"""The layers of one built target: the path of each, and who made it."""

from __future__ import annotations

from typing import Any, Sequence

from conformance.backends.adapter import KerasAdapter
from conformance.backends.observer import Observer
from conformance.backends.protocol import LayerCall


class Sublayers:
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
                made[key][1] if key in made else (),
            )
            for key, layer in observer.called.items()
            if self._adapter.is_layer(layer)
        ]
