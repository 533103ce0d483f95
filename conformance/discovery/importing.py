"""Import the module that a user names, and say what to do if it does not import."""

from __future__ import annotations

import importlib
from types import ModuleType

from conformance.core.errors import ConformanceError
from conformance.core.wording import summary


def import_named(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if name.startswith(".") or (absent and f"{name}.".startswith(f"{absent}.")):
            hint = "Check the spelling, and install it or run this in the directory that holds it."
        elif absent:
            hint = f"Install the package that provides {absent}."
        else:
            hint = f'`python -c "import {name}"` shows the traceback.'
        message = f"{name} does not import: {summary(error)}"
        raise ConformanceError("cannot-import", message, hint) from None
