"""Record the calls that a library's tests make to its code, one of each kind."""

from __future__ import annotations

import functools
import hashlib
import math
import re
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np

from conformance.backends.listening import watching_calls
from conformance.backends.tensors import is_tensor
from conformance.core.kinds import OPTIMIZER
from conformance.core.packages import distribution_of
from conformance.core.targets import Target
from conformance.core.trees import map_leaves
from conformance.core.wording import describe_error
from conformance.discovery.capture_kinds import Use, Uses
from conformance.discovery.naming import label_of, label_of_use
from conformance.discovery.recordings import peak, target_of
from conformance.models import calls
from conformance.models.calls import Arguments, Placeholder, Unrecordable
from conformance.models.constructors import Constructions, constructor_of
from conformance.models.copying import copy_of
from conformance.models.fingerprints import fingerprint
from conformance.models.layers import is_stock_module

_TEST_MODULE = re.compile(r"(^|\.)(test_\w*|\w*_test|conftest|tests?|__main__)($|\.)")
_MAGNITUDE_STEP = 16.0


@dataclass(frozen=True, eq=False)
class Recording:
    name: str  # the same in every run and every process
    family: str  # shared by calls that differ only in sizes and values
    test: str
    kind: type
    build: Callable[..., Any]
    arguments: Arguments
    is_symbolic: bool
    use: Use | None = None  # for a loss, a metric or an optimizer

    def target(self) -> Target:
        library = distribution_of(self.kind.__module__)
        if self.use is not None:
            return self.use.target(self.name, self.arguments.args, library)
        return target_of(self.name, self.build, self.arguments, library=library)


class Capture:
    def __init__(self) -> None:
        self._constructions = Constructions()
        self._recordings: dict[str, Recording] = {}
        self._uses = Uses(_is_a_library)
        self.left_out: dict[str, str] = {}  # the reason, by class name

    @property
    def recordings(self) -> list[Recording]:
        """A symbolic call is dropped if its family also has a call with real values."""
        found = [self._recordings[name] for name in sorted(self._recordings)]
        real = {recording.family for recording in found if not recording.is_symbolic}
        return [r for r in found if not r.is_symbolic or r.family not in real]

    @contextmanager
    def watching(self, test: str) -> Iterator[None]:
        def listen(layer: Any, args: Any, kwargs: Any) -> Callable[[Any], None] | None:
            if not _is_a_library(type(layer).__module__):
                return None
            # A call is recorded only after it returns, since a test may expect it to raise.
            return lambda outputs: record(layer, args, kwargs)

        def record(layer: Any, args: Any, kwargs: Any) -> None:
            with self._safely(type(layer).__name__):
                self._record(test, layer, calls.normalize(layer, args, kwargs))

        def record_use(use: Use, inputs: list[Any]) -> None:
            with self._safely(use.subject.__name__):
                self._record_use(test, use, inputs)

        with self._constructions.watching(), watching_calls(listen), self._uses.watching(
            record_use
        ):
            yield

    @contextmanager
    def _safely(self, name: str) -> Iterator[None]:
        """Whatever goes wrong in here must not reach the test."""
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                yield
        except Exception as error:
            is_expected = isinstance(error, Unrecordable)
            reason = str(error) if is_expected else f"Recording it raised {describe_error(error)}"
            self.left_out.setdefault(name, reason)

    def _record(self, test: str, layer: Any, arguments: Arguments) -> None:
        made = self._constructions
        call = self._new_call(test, layer, arguments, functools.partial(label_of, layer, made))
        if call is not None:
            build = constructor_of(layer, made) or functools.partial(copy_of, layer, made)
            self._recordings[call.name] = call.recording(test, type(layer), build)

    def _record_use(self, test: str, use: Use, inputs: list[Any]) -> None:
        if use.kind != OPTIMIZER and len(inputs) < 2:
            raise Unrecordable("It is not called with labels and predictions.")
        tensors = Arguments([x if is_tensor(x) else np.asarray(x) for x in inputs], {}, {}, None)
        config = [use.subject.__module__, use.subject.__name__, use.args, use.kwargs]
        call = self._new_call(test, config, tensors, functools.partial(label_of_use, use))
        if call is not None:
            self._recordings[call.name] = call.recording(test, use.subject, use.build, use)

    def _new_call(
        self, test: str, made: Any, arguments: Arguments, label: Callable[[Arguments], str]
    ) -> _Call | None:
        outline = calls.as_placeholders(arguments)
        is_symbolic = not calls.is_concrete(arguments)
        plain = outline if is_symbolic else calls.as_arrays(arguments)._replace(training=None)
        config = fingerprint(made, self._constructions)
        family = _digest(config, map_leaves(_without_sizes, outline.nests))
        magnitudes = [_magnitude(leaf) for _, leaf in plain.leaves()]
        name = f"{label(outline)}.{_digest(config, outline, magnitudes, is_symbolic)}"
        # The test whose id sorts first wins, so that the order of tests cannot change the inputs.
        if name in self._recordings and self._recordings[name].test <= test:
            return None
        return _Call(name, family, plain, is_symbolic)


class _Call(NamedTuple):
    name: str
    family: str
    arguments: Arguments
    is_symbolic: bool

    def recording(self, test: str, kind: Any, build: Any, use: Use | None = None) -> Recording:
        name, family, arguments, is_symbolic = self
        return Recording(name, family, test, kind, build, arguments, is_symbolic, use)


def _is_a_library(module: str) -> bool:
    return not is_stock_module(module) and not _TEST_MODULE.search(module)


def _without_sizes(_: str, leaf: Any) -> Any:
    return (len(leaf.shape), leaf.dtype) if isinstance(leaf, Placeholder) else leaf


def _magnitude(leaf: Any) -> int:
    """The largest value's power of 16. Calls that differ in it are all kept: one may overflow."""
    is_float = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
    largest = peak(leaf) if is_float else 0.0
    return int(math.log(largest, _MAGNITUDE_STEP)) if largest else 0


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode("utf-8", "replace")).hexdigest()[:8]
