"""Casts of nested arguments and results, which keep Keras's masks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable, Sequence

from conformance.backends.patching import unconverted
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT


class Casts(ABC):
    tree: Any  # has `flatten` and `pack_sequence_as`
    hooks: Any  # the generation's module of that name

    @abstractmethod
    def float_dtype(self, leaf: Any) -> str | None:
        """None for anything but a tensor, a variable or an array of floats."""

    @abstractmethod
    def is_computed(self, leaf: Any) -> bool:
        """Whether it is a tensor, and neither a variable nor an array."""

    @abstractmethod
    def cast_leaf(self, leaf: Any, dtype: str) -> Any: ...

    @unconverted
    def cast(self, nest: Any, dtype: str) -> Any:
        return self._cast(nest, dtype, lambda leaf: True)

    @unconverted
    def widen(self, nest: Any) -> Any:
        return self._cast(nest, FLOAT32, lambda leaf: self.float_dtype(leaf) in SIXTEEN_BIT)

    @unconverted
    def narrow(self, nest: Any, dtype: str) -> Any:
        """A scalar is a loss or another total, which is safer in float32."""

        def wanted(leaf: Any) -> bool:
            is_wide = self.is_computed(leaf) and self.float_dtype(leaf) == FLOAT32
            return is_wide and _rank(leaf.shape) != 0

        return self._cast(nest, dtype, wanted)

    @unconverted
    def with_masks_of(self, before: Any, after: Any) -> Any:
        self._copy_masks(self.tree.flatten(before), self.tree.flatten(after))
        return after

    def _copy_masks(self, before: Sequence[Any], after: Sequence[Any]) -> None:
        for old, new in zip(before, after):
            mask = None if new is old else self.hooks.mask_of(old)
            if mask is not None:
                self.hooks.attach_mask(new, mask)

    def _cast(self, nest: Any, dtype: str, wanted: Callable[[Any], bool]) -> Any:
        old = self.tree.flatten(nest)
        chosen = [self.float_dtype(leaf) not in (None, dtype) and wanted(leaf) for leaf in old]
        if not any(chosen):
            return nest
        new = [self.cast_leaf(leaf, dtype) if change else leaf for leaf, change in zip(old, chosen)]
        self._copy_masks(old, new)
        return self.tree.pack_sequence_as(nest, new)


def _rank(shape: Any) -> int | None:
    """TensorFlow's may be unknown."""
    rank: int | None = shape.rank if hasattr(shape, "rank") else len(shape)
    return rank
