"""Find what a saved config names that is not known to be harmless, before Keras loads it.

A config can hold bytecode, and can name any importable function. Keras 2 guards against neither in
an `.h5` file or a SavedModel. So each name is looked up as the loader could look it up, but only
among the modules that are imported already, and all that it could mean must be allowed.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from typing import Any, Iterator, Mapping, NamedTuple

from conformance.backends import keras_adapter

# These stand for plain values. What they hold is walked like anything else.
_VALUES = (
    *("__bytes__", "__ellipsis__", "__keras_tensor__", "__numpy__", "__slice__", "__tensor__"),
    *("__tuple__", "CompositeTensor", "TensorShape", "TypeSpec"),
)
# Where Keras looks for a name that comes without a module.
_NAMESPACES = (
    *("activations", "constraints", "initializers", "layers", "losses", "metrics"),
    *("mixed_precision", "models", "optimizers", "optimizers.schedules", "regularizers"),
)
_KERAS = r"(keras|tf_keras|tensorflow\.python\.keras)"
# The modules whose public functions only compute.
_COMPUTING = re.compile(
    rf"{_KERAS}(\.src)?\.(activations|losses|metrics|ops)(\.|$)|"
    r"tensorflow\.python\.ops\.(\w+\.)?(gen_)?(array|bitwise|clip|fft|image|linalg|manip|math|nn|"
    r"random|sort|special_math|spectral|tensor_getitem|tensor_math_operator)"
    r"(_ops|_impl|_ops_impl|_ops_stack|_override|_overrides)$"
)
# TensorFlow's generated modules also hold a few ops that read or write a file.
_TOUCHES_FILES = re.compile("debug|immutable", re.IGNORECASE)
# Keras's own layers whose config is a program: a pickle, another model, or any op or method.
_PROGRAMS = (
    *("ClassMethod", "InstanceProperty", "JaxLayer", "TFSMLayer", "TensorFlowOpLayer"),
    "TorchModuleWrapper",
)


class Objection(NamedTuple):
    name: str
    is_code: bool  # if not, it is only a name that nothing here defines


def objections(config: Any, given: Mapping[str, Any]) -> Iterator[Objection]:
    """`given` holds the classes and functions of the modules that the user asked to import."""
    custom = {**given, **keras_adapter().keras.utils.get_custom_objects()}
    waiting = [config]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from _objections_to(value, custom)
        if isinstance(value, (dict, list)):
            waiting += value.values() if isinstance(value, dict) else value


def _objections_to(entry: dict[str, Any], custom: Mapping[str, Any]) -> Iterator[Objection]:
    name = entry.get("class_name")
    kinds_of_function = (value for key, value in entry.items() if key.endswith("_type"))
    is_bytecode = isinstance(entry.get("function"), list)  # as an `.h5` file holds it
    if name == "__lambda__" or "lambda" in kinds_of_function or is_bytecode:
        yield Objection("a Python lambda", is_code=True)
    elif name == "function":
        yield from _function(entry, custom)
    elif name == "__typespec__":
        found = _meanings(str(entry.get("spec_name")), entry)
        if not found or not all(inspect.isclass(x) and hasattr(x, "value_type") for x in found):
            yield Objection(str(entry.get("spec_name")), is_code=bool(found))
    elif name is not None and name not in _VALUES:
        yield from _class(str(name), entry, custom)


def _function(entry: Mapping[str, Any], custom: Mapping[str, Any]) -> Iterator[Objection]:
    name = str(entry.get("config"))
    is_plain_name = entry.get("module") in (None, "builtins")
    if name in custom or (is_plain_name and any(key.endswith(f">{name}") for key in custom)):
        return
    # Keras looks in its own namespaces before it looks among Python's built-in functions.
    found = _in_keras(name) if is_plain_name else []
    found = found or _meanings(name, entry)
    if not found or not all(map(_only_computes, found)):
        yield Objection(_full_name(name, entry), is_code=bool(found))


def _class(name: str, entry: Mapping[str, Any], custom: Mapping[str, Any]) -> Iterator[Objection]:
    registered = str(entry.get("registered_name", name))
    own = [custom[key] for key in (name, registered) if key in custom]
    is_own = registered in custom or (name in custom and not entry.get("module"))
    stock = [] if is_own else _meanings(name, entry)
    if not all(map(_is_keras_object, stock)) or any(_runs_code(x, entry) for x in (*own, *stock)):
        yield Objection(_full_name(name, entry), is_code=True)
    elif not (is_own or any(map(_is_stock, stock)) or _is_vetted_by_keras(entry)):
        yield Objection(name, is_code=False)


def _is_vetted_by_keras(entry: Mapping[str, Any]) -> bool:
    """Keras 3 imports only its own sister packages, and takes only its own kinds of object."""
    return keras_adapter().vets_modules and str(entry.get("module")).startswith("keras_")


def _meanings(name: str, entry: Mapping[str, Any]) -> list[Any]:
    """Empty if the loader would have to import a module, or would find nothing."""
    module = entry.get("module")
    if not module:
        return [*_in_keras(name), *(x for x in _layer_classes() if x.__name__ == name)]
    top, _, rest = str(module).partition(".")
    owners = [sys.modules.get(str(module))]
    if top == "keras":  # which the loader takes to mean the Keras in use
        owners += [_attribute(keras_adapter().keras, rest), sys.modules.get(f"tf_{module}")]
    names = (name, entry.get("registered_name"))
    found = (_attribute(owner, str(n)) for owner in owners if owner for n in names if n)
    stock = _in_keras(name) if top == "keras" else []
    return [value for value in (*found, *stock) if value is not None]


def _in_keras(name: str) -> list[Any]:
    keras = keras_adapter().keras
    found = (getattr(_attribute(keras, namespace), name, None) for namespace in _NAMESPACES)
    return [value for value in found if value is not None]


def _layer_classes() -> list[type]:
    """Some that Keras saves, such as that of a Functional model, have no public name."""
    found = [keras_adapter().keras.layers.Layer]
    for kind in found:
        found += kind.__subclasses__()
    return [kind for kind in found if _is_stock(kind)]


def _is_stock(value: Any) -> bool:
    return bool(re.match(rf"{_KERAS}\.", value.__module__))


def _is_keras_object(value: Any) -> bool:
    """Whether it is a layer, an initializer or the like, of Keras or of an imported library."""
    if not inspect.isclass(value) or not hasattr(value, "from_config"):
        return _only_computes(value)
    return any(map(_is_stock, value.__mro__))


def _runs_code(kind: Any, entry: Mapping[str, Any]) -> bool:
    layer = keras_adapter().keras.layers.Layer
    bases = {base.__name__ for base in getattr(kind, "__mro__", ()) if issubclass(base, layer)}
    config = entry.get("config")
    function = config.get("function") if isinstance(config, dict) else None
    if "TFOpLambda" in bases:  # it names any function of TensorFlow
        symbol = _attribute(sys.modules["tensorflow"], str(function))
        return "raw_ops" in str(function) or not _only_computes(symbol)
    return bool(bases.intersection(_PROGRAMS))


def _only_computes(value: Any) -> bool:
    if not inspect.isfunction(value) or not _COMPUTING.match(value.__module__):
        return False
    return not _TOUCHES_FILES.search(value.__name__)


def _attribute(owner: Any, path: str) -> Any:
    steps = filter(None, path.split("."))
    return functools.reduce(lambda found, step: getattr(found, step, None), steps, owner)


def _full_name(name: str, entry: Mapping[str, Any]) -> str:
    module = entry.get("module")
    return name if module in (None, "builtins") else f"{module}.{name}"
