"""How to make one layer again on its own, and a text that is the same for layers made alike."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import zlib
from contextlib import suppress
from typing import Any, Callable, Mapping

from conformance.backends.models import configs, portable
from conformance.backends.models.anatomy import is_graph, is_layer
from conformance.backends.models.copying import Copier, has_symbolic, holds_state
from conformance.backends.models.tensors import converter, has_values, is_tensor, shape_of, to_numpy
from conformance.backends.models.watching import Constructions
from conformance.trees import leaves

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_INCIDENTAL = ("name", "seed")  # they do not change what a layer does
_DEEPEST = 12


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
        is_plain = type(value) in _PLAIN and type(value) is type(default)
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


def describe(value: Any, made: Constructions, depth: int = 0) -> str:
    """Holds no address and no counter, so that it is the same in every process."""

    def inner(item: Any) -> str:
        return describe(item, made, depth + 1)

    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    if isinstance(value, _PLAIN):
        return repr(value)
    if depth > _DEEPEST:
        return kind
    if isinstance(value, Mapping):
        named = (f"{key}={inner(item)}" for key, item in value.items() if key not in _INCIDENTAL)
        return f"{{{', '.join(sorted(named))}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.isclass(value) or inspect.isroutine(value):
        line = getattr(getattr(value, "__code__", None), "co_firstlineno", "")
        name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', kind)}"
        return f"{name}{line}{_shallow(_closure(value))}"
    if is_tensor(value):
        values = to_numpy(value).tobytes() if has_values(value) else b""
        return f"tensor{shape_of(value)}{zlib.crc32(values)}"
    if is_layer(value):
        arguments = arguments_of(value, made)
        if arguments is not None or is_graph(value):
            return kind + inner(value.layers if is_graph(value) else arguments)
    try:
        return kind + inner(configs.without_policies(value.get_config(), configs.FLOATS))
    except Exception:
        return kind + _shallow(getattr(value, "__dict__", {}))


def _closure(function: Any) -> dict[int, Any]:
    held = {}
    for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):  # never filled
            held[index] = cell.cell_contents
    return held


def _shallow(attributes: Mapping[Any, Any]) -> str:
    plain = {
        str(name): value
        for name, value in attributes.items()
        if type(value) in _PLAIN and not str(name).startswith("_") and name not in _INCIDENTAL
    }
    return repr(sorted(plain.items()))
