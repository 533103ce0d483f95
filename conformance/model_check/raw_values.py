"""Find the columns of raw data that a 16-bit format cannot hold: prices, years, ids."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from conformance.core.trees import leaves, map_leaves
from conformance.numerics import Array
from conformance.numerics.formats import Format, format_of

_COARSE = 0.1  # a rounding error, as a share of the feature's standard deviation
_MOST_FEATURES = 16  # of one array. More are taken together
_MOST_VALUES = 2**22


class Feature(NamedTuple):
    array: str
    columns: tuple[int, ...]  # along the last axis. Empty for all of them
    values: Array
    format: Format

    @property
    def overflows(self) -> bool:
        return bool(np.abs(self.values).max() > self.format.largest)

    @property
    def error(self) -> float:
        """That of rounding, as a share of what the values vary by."""
        lost = self.format.round(self.values) - self.values
        return float(np.sqrt(np.mean(lost**2)) / (self.values.std() or np.inf))

    @property
    def merges_integers(self) -> bool:
        is_whole = np.array_equal(self.values, np.round(self.values))
        return is_whole and self.error > 0

    @property
    def is_coarse(self) -> bool:
        return self.overflows or self.error > _COARSE

    def __str__(self) -> str:
        return f"column {self.columns[0]} of {self.array}" if self.columns else self.array

    def describe(self) -> str:
        low, high, name = self.values.min(), self.values.max(), self.format.name
        if self.overflows:
            largest = np.abs(self.values).max()
            return f"{self} reaches {largest:.6g}, and {name} ends at {self.format.largest:g}"
        kept, given = (len(np.unique(v)) for v in (self.format.round(self.values), self.values))
        return (
            f"{self} has {given} values from {low:.9g} to {high:.9g}, of which {name} keeps {kept}"
        )

    def within(self, inputs: Any) -> Array:
        values: Array = dict(leaves(inputs, self.array[0]))[self.array]
        return values[..., list(self.columns)] if self.columns else values

    def is_among(self, inputs: Any, argument: Array) -> bool:
        """Whether its raw values, as these inputs have them, reach a layer in this argument."""
        return bool(np.isin(np.unique(self.within(inputs).astype("float32")), argument).all())

    def changed(self, inputs: Any, change: Any) -> Any:
        def apply(name: str, values: Any) -> Any:
            if name != self.array:
                return values
            values, where = values.copy(), (..., list(self.columns)) if self.columns else ...
            values[where] = change(values[where])
            return values

        return map_leaves(apply, inputs, self.array[0])


def lossy_features(batches: Sequence[Any], policy: str, root: str = "x") -> list[Feature]:
    """`root` is the letter that their names start with."""
    pieces: dict[str, list[Array]] = {}
    for batch in batches:
        for name, values in leaves(batch, root):
            if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and values.size:
                own, width = pieces.setdefault(name, []), values.shape[-1] if values.ndim > 1 else 1
                if not own or (own[0].shape[1] == width and len(own) * values.size < _MOST_VALUES):
                    own.append(values.reshape(-1, width))
    found: list[Feature] = []
    for name, own in pieces.items():
        table = np.concatenate(own).astype("float32").astype("float64")
        table = table[np.isfinite(table).all(1)]
        whole = Feature(name, (), table, format_of(policy))
        columns = [whole._replace(columns=(n,), values=c) for n, c in enumerate(table.T) if c.size]
        lossy = [feature for feature in columns if feature.is_coarse or feature.merges_integers]
        found += [whole] if lossy and (len(columns) == 1 or len(lossy) > _MOST_FEATURES) else lossy
    return found
