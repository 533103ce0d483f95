"""The Keras 3 zoo as targets: each faulty layer, its sound twin, and those that only look wrong."""

from __future__ import annotations

import copy
import sys
from importlib import import_module
from types import ModuleType

import keras_conformance as conformance
from accelerator import ROOT

# Some installed packages ship a `tests` of their own, which would hide this repository's.
sys.modules.setdefault("tests", ModuleType("tests")).__path__ = [str(ROOT / "tests")]
zoo = import_module("tests.zoo.keras3")

_PAIRED = [target for entry in zoo.ENTRIES for target in (entry.faulty, entry.twin)]
TARGETS = [copy.copy(target) for target in (*_PAIRED, *zoo.SOUND)]
for target in TARGETS:
    target.name = f"zoo.{target.name}"  # the suites have a Dropout too


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: conformance.Case) -> None:
    case.run()
