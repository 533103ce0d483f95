"""Tell when checking one call of a layer says enough about another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from conformance.backends.outputs import outputs_in
from conformance.backends.tensors import dtype_of, has_values, is_dense, is_tensor, to_numpy
from conformance.core.trees import leaves
from conformance.discovery.recordings import peak
from conformance.models.calls import Arguments
from conformance.models.layers import weights_of
from conformance.numerics import Array

# Magnitudes within this factor of 1 neither overflow nor underflow, even squared or in exp().
_ORDINARY = 4.0
_SLACK = 2.0
_TINY = 1e-30


@dataclass(frozen=True)
class Similarity:
    """`kind` must be equal. Each of `risks` grows with the total_risk on 16 bits."""

    kind: str
    risks: tuple[float, ...]

    def covers(self, other: Similarity) -> bool:
        pairs = zip(self.risks, other.risks)
        is_alike = self.kind == other.kind and len(self.risks) == len(other.risks)
        return is_alike and all(theirs <= _SLACK * ours for ours, theirs in pairs)

    @property
    def total_risk(self) -> float:
        return float(np.sum(np.log(self.risks)))


def similarity_of(kind: Any, arguments: Arguments, layer: Any, outputs: Any) -> Similarity:
    activations = _floats([arguments.args, arguments.kwargs, outputs])
    risks = [risk for values in activations for risk in _risks(values)]
    for size in map(peak, _floats(weights_of(layer))):
        risks += [max(size, _ORDINARY), _inverse(size, 100)]
    masks = [x for _, x in leaves(arguments.nests) if is_tensor(x) and x.dtype == bool and x.ndim]
    has_empty_row = any(not values.any(axis=-1).all() for values in masks)
    return Similarity(repr((kind, has_empty_row)), tuple(risks))


def _floats(nest: Any) -> Iterator[Array]:
    for _, leaf, _ in outputs_in(nest):
        if is_tensor(leaf) and is_dense(leaf) and "float" in dtype_of(leaf) and has_values(leaf):
            yield to_numpy(leaf)


def _risks(values: Array) -> tuple[float, float, float]:
    """Overflow; underflow in the smallest row; and cancellation, in rows far from zero."""
    rows = np.nan_to_num(np.atleast_1d(values), posinf=0, neginf=0)
    if not rows.size:
        return 1.0, 1.0, 1.0
    smallest = float(np.abs(rows).max(axis=-1).min())
    spread = np.maximum(rows.std(axis=-1), _TINY)
    offset = float((np.abs(rows.mean(axis=-1)) / spread).max()) if rows.shape[-1] > 1 else 0.0
    return max(peak(rows), _ORDINARY), _inverse(smallest, _ORDINARY), max(offset, _ORDINARY)


def _inverse(size: float, least: float) -> float:
    return max(1 / max(size, _TINY), least)
