"""Find the model that a command line names: a file, or `package.module:factory`."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Sequence

from conformance.backends import keras_adapter
from conformance.core.errors import ConformanceError, require_choice
from conformance.core.wording import call_text
from conformance.discovery.importing import import_named
from conformance.model_check.answers import Source
from conformance.model_check.input_data import read_batch
from conformance.model_check.training.data import FileArrays
from conformance.models.loading import load

_FACTORY = re.compile(r"(.+):([A-Za-z_][\w.]*)")


def name_of(model: str) -> str:
    """The row in reports. Raises at once for a name that can be nothing."""
    match = _FACTORY.fullmatch(model)
    if os.path.exists(model):
        return Path(model).resolve().name
    if match is None:
        raise ConformanceError(
            "missing-model",
            f"There is no file {model}.",
            "Name a .keras or .h5 file, a SavedModel, or a function as package.module:factory.",
        )
    return match[2]


def locate(
    model: str, imports: Sequence[str], safe_mode: bool, compiled: bool = False
) -> tuple[Any, Source]:
    modules = [_import(name) for name in imports]
    lines = [f"import {module.__name__}" for module in modules]
    if not os.path.exists(model):
        module, attribute, found = _named(model)
        expression = f"{module.__name__}.{attribute}"
        return found, Source([*lines, f"import {module.__name__}"], "", expression)
    loaded = load(Path(model), modules, safe_mode, compiled)
    arguments = [json.dumps(relative(model), ensure_ascii=False)]
    arguments += [] if compiled else ["compile=False"]
    if loaded.custom_objects:
        pairs = (f'"{name}": {home}.{name}' for name, home in loaded.custom_objects.items())
        arguments.append(f"custom_objects={{{', '.join(pairs)}}}")
    if not safe_mode and loaded.has_safe_mode:
        arguments.append("safe_mode=False")
    return loaded.model, Source(
        lines, call_text(f"model = {keras_adapter().keras_name}.models.load_model", arguments)
    )


def locate_data(data: str) -> Any:
    """The arrays of a file, or a function that is yet to be called."""
    if os.path.exists(data) or not _FACTORY.fullmatch(data):
        return FileArrays(read_batch(Path(data), "Save a sample of the data, or use a function."))
    return _named(data)[2]


def _named(reference: str) -> tuple[ModuleType, str, Any]:
    home, _, attribute = reference.rpartition(":")
    module = _import(home)
    return module, attribute, functools.reduce(_attribute, attribute.split("."), module)


def relative(path: str) -> str:
    """No output holds an absolute path."""
    return Path(os.path.relpath(path)).as_posix() if os.path.isabs(path) else path


def _attribute(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        public = [key for key, value in vars(owner).items() if callable(value) and key[0] != "_"]
        require_choice("factory", name, public)
    return getattr(owner, name)


def _import(name: str) -> ModuleType:
    """As `python -m` would, this finds the modules of the current directory."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    if name.endswith(".py") and os.path.exists(name):
        name = ".".join(Path(relative(name)).with_suffix("").parts)
    return import_named(name)
