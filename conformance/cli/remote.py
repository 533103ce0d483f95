"""Let a remote worker run the files that it has at the same paths as this machine."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Any, Sequence

import pytest

_XDIST_DEFAULT_DIRECTORY = "pyexecnetcache"


class SamePaths:
    """xdist refuses a path that it has not copied to the worker, and copying is deprecated."""

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        session: Any = config.pluginmanager.getplugin("dsession")
        session.nodemanager.roots = []
        arguments = shlex.join(config.invocation_params.args)
        config.invocation_params = replace(config.invocation_params, args=(), plugins=None)
        for spec in specs:
            spec.env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {arguments}"
            if spec.chdir == _XDIST_DEFAULT_DIRECTORY:
                spec.chdir = os.getcwd()
