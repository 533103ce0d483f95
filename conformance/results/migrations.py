"""What release 0.1.0 left unsaid in its cells. Only here does `results` know a check by name."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Collection, Mapping, Sequence

from conformance.results.cells import NOT_COMPARED, NOT_SEARCHED, PASS, SKIP, Cell


def migrated(cells: Sequence[Cell]) -> tuple[Cell, ...]:
    """The cells of a later release come back as they are."""
    # A mode in which nothing at all ran is one that the framework lacks.
    modes = {cell.mode for cell in cells if cell.status != SKIP}
    return tuple(_migrated(cell, modes) for cell in cells)


def untried_checks(mended: str) -> list[str]:
    """Those that a workaround for the check `mended` was not held to."""
    others = ("inputs", "dtypes", "training", "override", "reload", "stress")
    return [check for check in others if check != mended]


def _migrated(cell: Cell, modes: Collection[str]) -> Cell:
    if cell.check == "parity" and cell.status == SKIP and cell.mode in modes:
        return replace(cell, measurements=NOT_COMPARED)
    if cell.check == "parity" and _left_out_gradients(cell.measurements):
        return replace(cell, measurements={**cell.measurements, "gradient_compared": False})
    if cell.check == "stress" and cell.status == PASS and _stays_within_declared(cell):
        message = "Not searched: the run kept to the declared inputs, and those hold."
        return replace(cell, status=SKIP, message=message, measurements=NOT_SEARCHED)
    return cell


def _left_out_gradients(measured: Mapping[str, Any]) -> bool:
    """`null` stood for that too. A gradient that was not finite is among the worst tensors."""
    if "gradient_compared" in measured or measured.get("gradient_error", 0) is not None:
        return False
    try:
        return not any(one["name"].startswith("gradient") for one in measured["tensors"])
    except (TypeError, LookupError, AttributeError):
        return False


def _stays_within_declared(cell: Cell) -> bool:
    """As the quick profile did. Sizes alone may have no room to grow under any profile."""
    if "searched" in cell.measurements:
        return False
    ranges: Any = cell.measurements.get("ranges")
    try:
        return any(entry["axis"] == "std" for entry in ranges) and all(
            entry["tested"][0] >= entry["declared"][0]
            and entry["tested"][1] <= entry["declared"][1]
            for entry in ranges
        )
    except (TypeError, LookupError):
        return False  # measurements are free in form
