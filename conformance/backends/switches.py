"""The process-wide settings that a library can change, and that can change a verdict.

The global policy is not among them, because the harness sets it before each build and each call.
"""

from __future__ import annotations

import functools
import importlib
import sys
from contextlib import suppress
from typing import Any, Callable, Dict, NamedTuple, Sequence

from conformance.backends import devices, framework_class, keras_adapter

Values = Dict[str, Any]  # by the name of the switch


class Switch(NamedTuple):
    name: str  # the word by which code sets it
    default: Any
    read: Callable[[], Any]
    write: Callable[[Any], object]
    imports: str
    source: Callable[[Any], str]  # the statement with which a script sets it to a value
    hides_mismatches: bool = False  # so a test's own choice must not stand in for the library's


@functools.lru_cache(maxsize=None)
def all_switches() -> Sequence[Switch]:
    defaults = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last"}
    return (*map(_of_keras, defaults, defaults.values()), *framework_class().switches)


def _of_keras(setting: str, default: Any) -> Switch:
    adapter, setter = keras_adapter(), f"set_{setting}"
    return Switch(
        setter,
        default,
        getattr(adapter.keras.backend, setting),
        getattr(adapter.keras.backend, setter),
        adapter.keras_import,
        lambda value: f"{adapter.keras_name}.backend.{setter}({value!r})",
    )


def default_values() -> Values:
    return {switch.name: switch.default for switch in all_switches()}


def read_switches() -> Values:
    return {switch.name: switch.read() for switch in all_switches()}


def write_switches(values: Values) -> None:
    for switch in all_switches():
        if switch.name in values and switch.read() != values[switch.name]:
            switch.write(values[switch.name])


def switches_after_importing(modules: Sequence[str]) -> tuple[Values, frozenset[str]]:
    """For a new process. It also gives the names of all the modules that were loaded."""
    devices.claim_only("cpu")
    all_switches()
    for name in modules:
        with suppress(Exception):  # such as a module that only a conftest can make
            importlib.import_module(name)
    return read_switches(), frozenset(sys.modules)
