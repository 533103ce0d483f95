"""How to make one layer again on its own."""

from __future__ import annotations

import functools
import importlib.util
import inspect
from typing import Any, Callable

from conformance.core.trees import leaves
from conformance.models import configs, portable
from conformance.models.copying import Copier, has_symbolic, holds_state
from conformance.models.tensors import converter
from conformance.models.watching import Constructions

PLAIN = (bool, int, float, complex, str, bytes, type(None))


def arguments_of(layer: Any, made: Constructions) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """The constructor's, if they were seen, without the policy, the name and the defaults."""
    seen = made.of(layer)
    if seen is None or has_symbolic(seen):
        return None
    args, kwargs = configs.by_keyword(type(layer), seen.args, seen.kwargs)
    defaults = {n: p.default for n, p in inspect.signature(layer.__init__).parameters.items()}

    def is_needed(name: str, value: Any) -> bool:
        default = defaults.get(name, True if name == "trainable" else None)
        if default is inspect.Parameter.empty:
            return True
        if name == "name" or (name == "dtype" and configs.policy_name(value) in configs.FLOATS):
            return False
        is_known = name in defaults or name == "trainable"
        is_plain = type(value) in PLAIN and type(value) is type(default)
        return not (is_known and is_plain and value == default)

    return args, {name: value for name, value in kwargs.items() if is_needed(name, value)}


def constructor_of(layer: Any, made: Constructions) -> Callable[..., Any] | None:
    """A plain call, which a reproducer can write out. None if it would share a layer."""
    arguments = arguments_of(layer, made)
    if arguments is None or any(holds_state(leaf) for _, leaf in leaves(arguments)):
        return None
    kind: Callable[..., Any] = type(layer)
    return functools.partial(kind, *arguments[0], **arguments[1])


def copy_of(layer: Any, made: Constructions, /, **options: Any) -> Any:
    return Copier(layer, made, alone=True).copy(layer, **options)


def with_weights(build: Callable[..., Any], layer: Any, args: Any, kwargs: Any) -> Any:
    weights = layer.get_weights()
    if not weights:
        return build
    return functools.partial(_portable().trained, build, weights, converter(), args, kwargs)


@functools.lru_cache(maxsize=None)
def _portable() -> Any:
    """A reproducer imports what has a name in `sys.modules`, and copies what has none."""
    spec = importlib.util.spec_from_file_location("portable", portable.__file__)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
