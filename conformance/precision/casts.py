"""Casts of nested arguments and results, which keep Keras's masks."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from conformance.backends.adapter import KerasAdapter
from conformance.backends.patching import unconverted
from conformance.backends.tensors import rank_of
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT


@unconverted
def cast_floats(adapter: KerasAdapter, nest: Any, dtype: str) -> Any:
    return _cast(adapter, nest, dtype, lambda leaf: True)


@unconverted
def widen(adapter: KerasAdapter, nest: Any) -> Any:
    """Cast whatever is 16-bit to float32."""
    return _cast(adapter, nest, FLOAT32, lambda leaf: adapter.float_dtype(leaf) in SIXTEEN_BIT)


@unconverted
def narrow(adapter: KerasAdapter, nest: Any, dtype: str) -> Any:
    """Cast float32 tensors back. A scalar is left alone: it is a loss or another total."""

    def is_chosen(leaf: Any) -> bool:
        is_computed = not isinstance(leaf, (np.ndarray, *adapter.variable_types))
        return is_computed and adapter.float_dtype(leaf) == FLOAT32 and rank_of(leaf) != 0

    return _cast(adapter, nest, dtype, is_chosen)


@unconverted
def with_masks_of(adapter: KerasAdapter, before: Any, after: Any) -> Any:
    _copy_masks(adapter, adapter.tree.flatten(before), adapter.tree.flatten(after))
    return after


def _copy_masks(adapter: KerasAdapter, before: Sequence[Any], after: Sequence[Any]) -> None:
    for old, new in zip(before, after):
        mask = None if new is old else adapter.mask_of(old)
        if mask is not None:
            adapter.attach_mask(new, mask)


def _cast(adapter: KerasAdapter, nest: Any, dtype: str, is_chosen: Callable[[Any], bool]) -> Any:
    old = adapter.tree.flatten(nest)
    chosen = [adapter.float_dtype(leaf) not in (None, dtype) and is_chosen(leaf) for leaf in old]
    if not any(chosen):
        return nest
    new = [adapter.cast(leaf, dtype) if change else leaf for leaf, change in zip(old, chosen)]
    _copy_masks(adapter, old, new)
    return adapter.tree.pack_sequence_as(nest, new)
