"""Turn a recorded call of a layer into a target, for `conformance check` and for capture."""

from __future__ import annotations

import functools
from typing import Any, Callable, Mapping

import numpy as np

from conformance.backends.tensors import as_tensors
from conformance.core.policies import FLOAT32
from conformance.core.specs import floats, ints, mask
from conformance.core.targets import Target
from conformance.core.trees import map_leaves
from conformance.models import calls
from conformance.models.calls import Arguments, Placeholder, Unrecordable
from conformance.numerics import Array

_UNKNOWN_SIZE = 8
_AS_SUPPLIED = (FLOAT32, "that is how they reach it in the model")


def target_of(
    name: str,
    build: Callable[..., Any],
    arguments: Arguments,
    *,
    library: str | None = None,
    casts: Mapping[str, str] | None = None,
    in_float32: bool = False,
) -> Target:
    """`casts` gives the dtype of some tensors; with `in_float32` the other floats are float32."""
    casts = casts or {}

    def declared(path: str, leaf: Any) -> Any:
        if isinstance(leaf, Placeholder):
            return _spec(leaf)
        # As integers, ids are neither rounded nor perturbed. `replay` makes them floats again.
        return leaf.astype("int32") if path in casts and are_ids(leaf) else leaf

    args, kwargs = map_leaves(declared, [arguments.args, arguments.kwargs])
    if arguments.training is not None:
        kwargs["training"] = arguments.training
    contract = _AS_SUPPLIED if in_float32 else None
    target = functools.partial(Target, name, build, library=library, input_contract=contract)
    if not casts and not arguments.masks:
        return target(args, kwargs=kwargs)
    masks = map_leaves(lambda _, leaf: declared("", leaf), arguments.masks)
    return target([args, kwargs, masks], call=functools.partial(calls.replay, dict(casts)))


def call_again(layer: Any, arguments: Arguments) -> Any:
    """Repeat a recorded call, in inference unless the call set `training` itself."""
    args, kwargs, masks = as_tensors(arguments.nests)
    return calls.replay({}, layer, args, kwargs, masks, bool(arguments.training))


def are_ids(values: Any) -> bool:
    """Whole numbers in a float tensor, such as a float `Input` hands to an embedding."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f" or not values.size:
        return False
    is_whole = bool(np.all(values == np.round(values)))
    return is_whole and values.min() >= 0 and 1 < values.max() < 2**24


def peak(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def _spec(tensor: Placeholder) -> Any:
    shape = tuple(_UNKNOWN_SIZE if size is None else size for size in tensor.shape)
    if 0 in shape:
        raise Unrecordable("It is called with an empty symbolic tensor.")
    if tensor.dtype == FLOAT32:
        return floats(*shape)
    if tensor.dtype == "bool":
        return mask(*shape) if shape else np.array(True)
    if tensor.dtype in ("int32", "int64", "uint8"):
        return ints(*shape, high=2, dtype=tensor.dtype)  # within any vocabulary
    raise Unrecordable(f"It is called with a symbolic {tensor.dtype} tensor.")
