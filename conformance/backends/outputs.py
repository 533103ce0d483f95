"""Find the tensors in whatever a target returns, and name each as Python code would reach it."""

from __future__ import annotations

import dataclasses
import enum
import io
import itertools
import logging
import sys
import types
from collections import abc
from typing import Any, Iterator, NamedTuple

import numpy as np

from conformance.backends.selection import keras_adapter
from conformance.backends.tensors import is_tensor
from conformance.core.errors import ConformanceError, declaration_error

_NUMBERS = (bool, int, float)
_FRAMEWORKS = ("numpy", "scipy", "tensorflow", "jax", "jaxlib", "torch", "keras", "tf_keras")
# These hold no result, and some of them lead to every object in the process.
_PASSED_OVER = (
    *(
        str,
        bytes,
        bytearray,
        memoryview,
        range,
        enum.Enum,
        io.IOBase,
        itertools.count,
        logging.Logger,
    ),
    *(type, types.ModuleType, types.FunctionType, types.MethodType, types.BuiltinFunctionType),
)


class Output(NamedTuple):
    name: str
    value: Any  # a tensor of any kind, an array or a number
    in_object: bool  # it is reached through something that Keras does not take apart


class _Place(NamedTuple):
    name: str
    value: Any
    holders: frozenset[int] = frozenset()  # the ids of all that is around it
    in_object: bool = False
    numbers_count: bool = True  # a number in a plain object is a setting, and not a result
    unordered: Any = None  # the set around it, in which it has no name


def outputs_in(result: Any, name: str = "output", *, strict: bool = False) -> Iterator[Output]:
    """A tensor that cannot be read or named is left out, or with `strict` is an error."""
    pending, is_layer = [_Place(name, result)], keras_adapter().is_layer
    seen: dict[int, Any] = {}  # plain objects, which may refer to each other in many ways
    while pending:
        place = pending.pop()
        value = place.value
        if isinstance(value, _PASSED_OVER) and not isinstance(value, np.generic):
            continue
        if _is_whole(value) or (isinstance(value, _NUMBERS) and place.numbers_count):
            if place.unordered is None:
                is_composite = not is_tensor(value) and not isinstance(value, _NUMBERS)
                yield Output(place.name, value, place.in_object or is_composite)
            elif strict:
                raise _unreadable(place.name, place.unordered)
        elif _is_opaque(value):
            if strict:
                raise _unreadable(place.name, value)
        elif id(value) not in place.holders and id(value) not in seen and not is_layer(value):
            if not isinstance(value, (abc.Collection, *_NUMBERS)) and not _fields(value):
                seen[id(value)] = value
            pending += reversed(list(_inside(place._replace(holders=place.holders | {id(value)}))))


def _is_whole(value: Any) -> bool:
    """Whether the framework knows how to read it. Any object can have a shape and a dtype."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return all(isinstance(item, (str, bytes)) for item in value.flat)
    kinds = [k for k in type(value).__mro__ if k.__module__.partition(".")[0] in _FRAMEWORKS]
    if any(kind.__name__ == "CompositeTensor" for kind in kinds) and hasattr(value, "_type_spec"):
        return True
    # A `tf.Module` is a base for the user's own objects.
    return bool(kinds) and kinds[0].__name__ != "Module" and is_tensor(value)


def _is_opaque(value: Any) -> bool:
    """To read an iterator would run more of the target's code, perhaps without end."""
    return isinstance(value, (abc.Iterator, _tensor_array()))


def _tensor_array() -> Any:
    return getattr(sys.modules.get("tensorflow"), "TensorArray", ())


def _inside(place: _Place) -> Iterator[_Place]:
    name, value = place.name, place.value
    if not isinstance(value, (abc.Mapping, list, tuple)):
        place = place._replace(in_object=True)
    if isinstance(value, abc.Mapping):
        yield from (place._replace(name=f"{name}[{k!r}]", value=x) for k, x in value.items())
    elif isinstance(value, abc.Sequence):
        yield from (place._replace(name=f"{name}[{i}]", value=x) for i, x in enumerate(value))
    elif isinstance(value, np.ndarray):
        for index, item in enumerate(value.flat):
            yield place._replace(name=f"{name}.flat[{index}]", value=item)
    elif isinstance(value, (abc.Set, abc.ValuesView)):
        yield from (place._replace(value=x, numbers_count=False, unordered=value) for x in value)
    else:
        fields = _fields(value)
        for key, item in _attributes(value, fields).items():
            step = f".{key}" if str(key).isidentifier() else f".__dict__[{key!r}]"
            counts = place.numbers_count and key in fields
            yield place._replace(name=name + step, value=item, numbers_count=counts)


def _fields(value: Any) -> list[str]:
    return [f.name for f in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []


def _attributes(value: Any, fields: list[str]) -> dict[str, Any]:
    """With its fields and slots. Properties are code, and are not run."""
    slots = (
        key
        for kind in type(value).__mro__
        for key, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType) and not key.startswith("__")
    )
    named = {key: getattr(value, key, None) for key in (*fields, *slots)}
    return {**named, **getattr(value, "__dict__", {})}


def _unreadable(name: str, holder: Any) -> ConformanceError:
    # TensorFlow hands out a TensorArray under a wrapper's class.
    kind = "TensorArray" if isinstance(holder, _tensor_array()) else type(holder).__name__
    return declaration_error(
        f"The tensors in {name} cannot be compared, because they are in an object of type {kind}.",
        "Use `call=` to return them in a list, a tuple or a dict.",
    )
