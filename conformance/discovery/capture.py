"""Record the calls that a library's tests make to its layers, one of each kind."""

from __future__ import annotations

import functools
import hashlib
import math
import re
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator

import numpy as np

from conformance.backends.listening import watching_calls
from conformance.core.packages import distribution_of
from conformance.core.targets import Target
from conformance.core.trees import map_leaves
from conformance.core.wording import describe_error
from conformance.discovery.naming import label_of
from conformance.discovery.recordings import peak, target_of
from conformance.models import calls
from conformance.models.calls import Arguments, Placeholder, Unrecordable
from conformance.models.constructors import Constructions, constructor_of
from conformance.models.copying import copy_of
from conformance.models.fingerprints import fingerprint
from conformance.models.layers import is_stock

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

    def target(self) -> Target:
        library = distribution_of(self.kind.__module__)
        return target_of(self.name, self.build, self.arguments, library=library)


class Capture:
    def __init__(self) -> None:
        self._constructions = Constructions()
        self._recordings: dict[str, Recording] = {}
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
            kind = type(layer)
            if is_stock(kind) or _TEST_MODULE.search(kind.__module__):
                return None
            # A call is recorded only after it returns, since a test may expect it to raise.
            return lambda outputs: self._record_safely(test, layer, args, kwargs)

        with self._constructions.watching(), watching_calls(listen):
            yield

    def _record_safely(self, test: str, layer: Any, args: Any, kwargs: Any) -> None:
        """Whatever goes wrong in here must not reach the test."""
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                self._record(test, layer, calls.normalize(layer, args, kwargs))
        except Exception as error:
            is_expected = isinstance(error, Unrecordable)
            reason = str(error) if is_expected else f"Recording it raised {describe_error(error)}"
            self.left_out.setdefault(type(layer).__name__, reason)

    def _record(self, test: str, layer: Any, arguments: Arguments) -> None:
        outline = calls.as_placeholders(arguments)
        is_symbolic = not calls.is_concrete(arguments)
        plain = outline if is_symbolic else calls.as_arrays(arguments)._replace(training=None)
        config = fingerprint(layer, self._constructions)
        family = _digest(config, map_leaves(_without_sizes, outline.nests))
        magnitudes = [_magnitude(leaf) for _, leaf in plain.leaves()]
        digest = _digest(config, outline, magnitudes, is_symbolic)
        name = f"{label_of(layer, self._constructions, outline)}.{digest}"
        # The test whose id sorts first wins, so that the order of tests cannot change the inputs.
        if name in self._recordings and self._recordings[name].test <= test:
            return
        build = constructor_of(layer, self._constructions) or functools.partial(
            copy_of, layer, self._constructions
        )
        self._recordings[name] = Recording(
            name, family, test, type(layer), build, plain, is_symbolic
        )


def _without_sizes(_: str, leaf: Any) -> Any:
    return (len(leaf.shape), leaf.dtype) if isinstance(leaf, Placeholder) else leaf


def _magnitude(leaf: Any) -> int:
    """The largest value's power of 16. Calls that differ in it are all kept: one may overflow."""
    is_float = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
    largest = peak(leaf) if is_float else 0.0
    return int(math.log(largest, _MAGNITUDE_STEP)) if largest else 0


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode("utf-8", "replace")).hexdigest()[:8]
