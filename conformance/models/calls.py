"""Write down one call of a layer as plain values, and make it again."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, NamedTuple

from conformance.backends.selection import generation, keras_module
from conformance.core.trees import leaves, map_leaves
from conformance.models import anatomy, tensors
from conformance.models.tensors import has_values, is_dense, is_tensor, to_numpy

COMPUTE = "compute"


class Unrecordable(Exception):
    """Why a call cannot become a target, as a sentence."""


@dataclass(frozen=True)
class Placeholder:
    """A symbolic or traced tensor."""

    shape: tuple[int | None, ...]
    dtype: str


class Arguments(NamedTuple):
    """Tensors come first, by position. `masks` rode on tensors, and are held by their names."""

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


def arranged(layer: Any, args: Any, kwargs: Any) -> Arguments:
    """The same for equal calls, whichever arguments were passed by keyword."""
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
    attached = ((name, tensors.mask_of(x)) for name, x in leaves([args, named]))
    rest = {name: mask for name, mask in attached if mask is not None} if masks else {}
    return Arguments(args, named, rest, training)


def _move_masks(layer: Any, given: Any, named: dict[str, Any], parameters: set[str]) -> bool:
    """Pass masks as Keras would. Returns whether the layer may also read them from its tensors."""
    for index, (name, value) in enumerate([*given.items(), *named.items()]):
        masks = map_leaves(lambda _, x: tensors.mask_of(x), value)
        is_only = generation() == 2 or len(given) == 1
        keyword = "mask" if index == 0 and is_only else f"{name}_mask" * (generation() == 3)
        if keyword in parameters and any(mask is not None for _, mask in leaves(masks)):
            named.setdefault(keyword, masks)
    has_parts = len(anatomy.sublayers(layer)) > 1 if "mask" not in named else False
    return has_parts or not anatomy.is_stock(type(layer))


def outline(arguments: Arguments) -> Arguments:
    """With a placeholder for each tensor, which costs no copy."""

    def outlined(_: str, leaf: Any) -> Any:
        if not is_tensor(leaf):
            if not isinstance(leaf, (bool, int, float, str, bytes, type(None))):
                raise Unrecordable(f"It is called with a {type(leaf).__name__}.")
            return leaf
        if not is_dense(leaf):
            raise Unrecordable("It is called with a sparse or ragged tensor.")
        shape, dtype = tensors.shape_of(leaf), tensors.dtype_of(leaf)
        if shape is None:
            raise Unrecordable("It is called with a tensor of unknown rank.")
        return Placeholder(shape, "float32" if "float" in dtype else dtype)

    return Arguments._make([*map_leaves(outlined, arguments.nests), None])


def is_concrete(arguments: Arguments) -> bool:
    return all(has_values(x) for _, x in leaves(arguments.nests) if is_tensor(x))


def written_down(arguments: Arguments) -> Arguments:
    plain = map_leaves(lambda _, x: to_numpy(x) if is_tensor(x) else x, arguments.nests)
    training = arguments.training if isinstance(arguments.training, bool) else None
    return Arguments._make([*plain, training])


def float_dtypes(arguments: Arguments) -> dict[str, str]:
    found = ((name, tensors.dtype_of(x)) for name, x in arguments.leaves() if is_tensor(x))
    return {name: dtype for name, dtype in found if "float" in dtype}


def is_cast_by(layer: Any, name: str) -> bool:
    """Whether the layer casts the argument of this name to its compute dtype by itself."""
    return anatomy.casts_inputs(layer) and (generation() == 3 or name.startswith("[0][0]"))


def replay(
    casts: Mapping[str, str], layer: Any, args: Any, kwargs: Any, masks: Any, training: bool = False
) -> Any:
    """For a call that a plain target cannot describe: with attached masks, or mixed dtypes."""
    compute = keras_module().mixed_precision.global_policy().compute_dtype

    def restore(name: str, leaf: Any) -> Any:
        if name in casts:
            leaf = tensors.caster()(leaf, compute if casts[name] == COMPUTE else casts[name])
        if name in masks:
            tensors.attach_mask(leaf, masks[name])
        return leaf

    args, kwargs = map_leaves(restore, [args, kwargs])
    return layer(*args, **{"training": training, **kwargs})
