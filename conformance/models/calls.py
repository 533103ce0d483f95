"""Record a call of a layer as plain values, and make it again."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, NamedTuple

import numpy as np

from conformance.backends import keras_adapter
from conformance.backends.outputs import outputs_in
from conformance.backends.tensors import (
    dtype_of,
    has_values,
    is_dense,
    is_tensor,
    shape_of,
    to_numpy,
)
from conformance.core.trees import leaves, map_leaves
from conformance.models.layers import is_stock, sublayers
from conformance.numerics import Array

COMPUTE = "compute"  # in `replay`, stands for the compute dtype of the global policy
_SAMPLE_SIZE = 256


class Unrecordable(Exception):
    """Why a call cannot become a target, as a sentence."""


@dataclass(frozen=True)
class Placeholder:
    """A symbolic or traced tensor."""

    shape: tuple[int | None, ...]
    dtype: str


class Arguments(NamedTuple):
    """Tensors come first, by position. `masks` holds the masks attached to them, by leaf name."""

    args: list[Any]
    kwargs: dict[str, Any]
    masks: dict[str, Any]
    training: Any

    @property
    def nests(self) -> list[Any]:
        """All that can hold tensors."""
        return [self.args, self.kwargs, self.masks]

    def leaves(self) -> Iterator[tuple[str, Any]]:
        return leaves([self.args, self.kwargs])


def normalize(layer: Any, args: Any, kwargs: Any) -> Arguments:
    """The arguments in one form, so that equal calls look equal however they were written."""
    parameters = inspect.signature(layer.call).parameters
    names = [name for name, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    named, args = dict(kwargs), list(args)
    if len(args) <= len(names):
        named, args = {**dict(zip(names, args)), **named}, []
        for name in names:
            is_data = name in named and any(is_tensor(x) for _, x in leaves(named[name]))
            if name not in named or name == "mask" or (args and not is_data):
                break
            args.append(named.pop(name))
    training = named.pop("training", None)
    for name in [name for name in named if name in parameters]:
        if named[name] is parameters[name].default:
            del named[name]
    masks = _move_masks(layer, dict(zip(names, args)), named, set(parameters))
    attached = ((name, _mask_of(x)) for name, x in leaves([args, named]))
    rest = {name: mask for name, mask in attached if mask is not None} if masks else {}
    return Arguments(args, named, rest, training)


def _move_masks(layer: Any, given: Any, named: dict[str, Any], parameters: set[str]) -> bool:
    """Pass masks as Keras would. Returns whether the layer may also read them from its tensors."""
    for index, (name, value) in enumerate([*given.items(), *named.items()]):
        masks = map_leaves(lambda _, x: _mask_of(x), value)
        keyword = keras_adapter().mask_keyword(name, index, len(given))
        if keyword in parameters and any(mask is not None for _, mask in leaves(masks)):
            named.setdefault(keyword, masks)
    has_parts = len(sublayers(layer)) > 1 if "mask" not in named else False
    return has_parts or not is_stock(type(layer))


def _mask_of(value: Any) -> Any:
    return keras_adapter().mask_of(value) if is_tensor(value) else None


def as_placeholders(arguments: Arguments) -> Arguments:
    """With a placeholder for each tensor, which costs no copy."""

    def outlined(_: str, leaf: Any) -> Any:
        if not is_tensor(leaf):
            if not isinstance(leaf, (bool, int, float, str, bytes, type(None))):
                raise Unrecordable(f"It is called with a {type(leaf).__name__}.")
            return leaf
        if not is_dense(leaf):
            raise Unrecordable("It is called with a sparse or ragged tensor.")
        shape, dtype = shape_of(leaf), dtype_of(leaf)
        if shape is None:
            raise Unrecordable("It is called with a tensor of unknown rank.")
        return Placeholder(shape, "float32" if "float" in dtype else dtype)

    return Arguments._make([*map_leaves(outlined, arguments.nests), None])


def is_concrete(arguments: Arguments) -> bool:
    return all(has_values(x) for _, x in leaves(arguments.nests) if is_tensor(x))


def as_arrays(arguments: Arguments) -> Arguments:
    plain = map_leaves(lambda _, x: to_numpy(x) if is_tensor(x) else x, arguments.nests)
    training = arguments.training if isinstance(arguments.training, bool) else None
    return Arguments._make([*plain, training])


def float_dtypes(arguments: Arguments) -> dict[str, str]:
    found = ((name, dtype_of(x)) for name, x in arguments.leaves() if is_tensor(x))
    return {name: dtype for name, dtype in found if "float" in dtype}


def is_cast_by(layer: Any, name: str) -> bool:
    """Whether the layer casts the argument of this name to its compute dtype by itself."""
    adapter, is_first = keras_adapter(), name.startswith("[0][0]")
    return adapter.casts_inputs(layer) and (adapter.casts_every_argument or is_first)


def replay(
    casts: Mapping[str, str], layer: Any, args: Any, kwargs: Any, masks: Any, training: bool = False
) -> Any:
    """For a call that a plain target cannot describe: with attached masks, or mixed dtypes."""
    adapter = keras_adapter()
    compute = adapter.keras.mixed_precision.global_policy().compute_dtype

    def restore(name: str, leaf: Any) -> Any:
        if name in casts:
            leaf = adapter.cast(leaf, compute if casts[name] == COMPUTE else casts[name])
        if name in masks:
            adapter.attach_mask(leaf, masks[name])
        return leaf

    args, kwargs = map_leaves(restore, [args, kwargs])
    return layer(*args, **{"training": training, **kwargs})


def sample_of(outputs: Any) -> list[Array]:
    """Evenly spaced values of each output: enough to tell whether two calls gave the same."""
    found = (x for _, x, _ in outputs_in(outputs) if is_tensor(x) and is_dense(x) and has_values(x))
    flat = (to_numpy(tensor).ravel() for tensor in found)
    return [values[:: values.size // _SAMPLE_SIZE + 1].copy() for values in flat]


def agree(first: list[Array], second: list[Array]) -> bool:
    def close(a: Array, b: Array) -> bool:
        if a.shape != b.shape or a.dtype.kind != "f":
            return np.array_equal(a, b)
        size = float(np.abs(a[np.isfinite(a)]).mean()) if np.isfinite(a).any() else 0.0
        return bool(np.allclose(a, b, rtol=1e-3, atol=1e-3 * min(size, 1.0), equal_nan=True))

    return len(first) == len(second) and all(map(close, first, second))
