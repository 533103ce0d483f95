"""Watch the model run under a mixed policy: which layers take it, and which dtypes reach them."""

from __future__ import annotations

from collections import defaultdict
from contextlib import contextmanager
from typing import Any, Iterator

from conformance.backends.listening import watching_calls
from conformance.models import calls
from conformance.models.copying import Copier
from conformance.models.layers import policy_of, sublayers

_MOST_CALLS = 64  # of one layer, such as a recurrent cell


class MixedRun:
    """A crash hides what comes after it, and such layers are taken to get 16-bit inputs."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.policies: dict[str, str] = {}
        self.last_called = ""  # where a crash happened, even one while the model was being made
        self._dtypes: dict[tuple[str, bool], list[dict[str, str]]] = defaultdict(list)
        self._copier: Copier | None = None

    def note_build(self, copier: Copier) -> None:
        self._copier = copier

    def dtypes(self, path: str, call: int) -> dict[str, str]:
        seen = self._dtypes[path, True] or self._dtypes[path, False] or [{}]
        return seen[min(call, len(seen) - 1)]

    @contextmanager
    def watching(self) -> Iterator[None]:
        heard: list[tuple[Any, bool, dict[str, str]]] = []

        def listen(layer: Any, args: Any, kwargs: Any) -> None:
            arguments = calls.normalize(layer, args, kwargs)
            heard.append((layer, calls.is_concrete(arguments), calls.float_dtypes(arguments)))

        self._copier = None
        with watching_calls(listen):
            yield
        paths = self._paths()
        for layer, is_concrete, dtypes in heard:
            path = paths.get(id(layer))
            if path is not None:
                self.policies[path], self.last_called = policy_of(layer), path
                if len(self._dtypes[path, is_concrete]) < _MOST_CALLS:
                    self._dtypes[path, is_concrete].append(dtypes)
        self._copier = None

    def _paths(self) -> dict[int, str]:
        """From the copies, since the model that would hold them may never have been finished."""
        copies = self._copier.copies if self._copier else {}
        paths: dict[int, str] = {}
        for path, layer in sublayers(self._model).items():
            if id(layer) in copies and id(copies[id(layer)]) not in paths:
                for rest, part in sublayers(copies[id(layer)]).items():
                    paths.setdefault(id(part), f"{path}.{rest}".strip("."))
        return paths
