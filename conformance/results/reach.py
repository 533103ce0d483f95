"""Estimate how many ordinary users a finding hits, to rank it. The shares are judgements."""

from __future__ import annotations

from collections import defaultdict
from typing import Container, Iterable

from conformance.core.settings import XLA
from conformance.results.cells import WARN, Cell
from conformance.results.classes import class_in_name

# Every training meets what the other checks try. These need float32 or unusual inputs, a saved
# model, or a `dtype=` of the user's own.
_SHARE_OF_CHECK = {"inputs": 0.4, "stress": 0.3, "reload": 0.2, "override": 0.05}
_UNDER_XLA = 0.5
_WITH_AN_OPTION = 0.25


def reach(cells: Iterable[Cell], targets: Container[tuple[str, str]]) -> float:
    """Summed over layers and policies. `targets` has each library and name in the run.

    Variants such as `Dense(relu)` count as one layer, and for less if the plain one is sound.
    """
    shares: dict[tuple[str, str], float] = defaultdict(float)
    cells = list(cells)
    is_warning = all(cell.status == WARN for cell in cells)
    for cell in cells:
        layer = class_in_name(cell.target)
        share = _SHARE_OF_CHECK.get(cell.check, 1.0) * (_UNDER_XLA if cell.mode == XLA else 1.0)
        if layer != cell.target and (cell.library, layer) in targets:
            share *= _WITH_AN_OPTION
        if is_warning or cell.status != WARN:
            shares[layer, cell.policy] = max(shares[layer, cell.policy], share)
    return sum(shares.values())
