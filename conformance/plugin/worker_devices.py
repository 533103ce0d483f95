"""Give each local xdist worker an accelerator of its own."""

from __future__ import annotations

from typing import Any, Sequence

import pytest

from conformance.backends.sharing import VISIBLE_GPUS, Accelerators, accelerators
from conformance.core.errors import ConformanceError


def accelerators_for(config: pytest.Config) -> Accelerators | None:
    return accelerators(*map(config.getoption, ("--conformance-device", "--conformance-replicas")))


def assign_devices(config: pytest.Config, specs: Sequence[Any]) -> None:
    """A worker that replaces a dead one has the same spec, and so the same device."""
    is_by_count = bool(config.getoption("numprocesses"))  # with --tx, the user places each worker
    found = accelerators_for(config) if is_by_count and len(specs) > 1 else None
    if found is None:
        return
    try:
        found.require_room_for(len(specs))
    except ConformanceError as error:
        raise pytest.UsageError(str(error)) from None
    for index, spec in enumerate(specs if found.workers > 1 else ()):
        spec.env[VISIBLE_GPUS] = found.gpus_of(index)
