"""End a worker whose case hangs in native code that holds the interpreter's lock.

pytest-timeout's thread needs that lock, and faulthandler's does not.
"""

from __future__ import annotations

import faulthandler
import os
from importlib import import_module
from typing import Any

import pytest

_GRACE_SECONDS = 2  # pytest-timeout goes first, if it can


class Watchdog:
    def __init__(self) -> None:
        self._nowhere = os.open(os.devnull, os.O_WRONLY)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        is_debugging = import_module("pytest_timeout").is_debugging()
        if _is_a_case(item) and settings.method == "thread" and not is_debugging:
            seconds = settings.timeout + _GRACE_SECONDS
            faulthandler.dump_traceback_later(seconds, file=self._nowhere, exit=True)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self, item: pytest.Item) -> None:
        if _is_a_case(item):
            faulthandler.cancel_dump_traceback_later()


def _is_a_case(item: pytest.Item) -> bool:
    return item.get_closest_marker("conformance_targets") is not None
