"""Keep a project's pytest settings from changing what `conformance run` does.

The command loads this plugin in each of its processes. The project's settings are parsed with the
plugins that they were written for, and only then are plugins switched on or off.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from importlib import import_module
from typing import Generator

import pytest

_NEEDED = {"xdist": "xdist.plugin", "timeout": "pytest_timeout"}  # by their names in `-p`
# These reorder or drop tests, keep a record for the project's next run, or print on a crash.
_UNWANTED = ("randomly", "pytest_randomly", "lfplugin", "nfplugin", "stepwise", "faulthandler")
# By each option's `dest`. They suit a run of the project's tests, and this is not one.
_OVERRIDDEN: dict[str, object] = {
    "cacheclear": False,
    "cov_source": [],
    "distload": False,
    "doctestmodules": False,
    "lf": False,
    "looponfail": False,
    "maxfail": 0,
    "maxprocesses": None,
    "maxworkerrestart": None,
    "reruns": 0,
    "trace": False,
    "usepdb": False,
}


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    vars(early_config.known_args_namespace).update(_OVERRIDDEN)  # pytest-cov starts this early
    yield
    # A conftest.py may have loaded them by now, under either name.
    manager = early_config.pluginmanager
    for name, module in _NEEDED.items():
        if not manager.is_registered(import_module(module)):
            manager.consider_pluginarg(name)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    vars(config.option).update(_OVERRIDDEN)
    for name in _UNWANTED:
        config.pluginmanager.set_blocked(name)
    # `addopts` may name paths of its own. A remote worker has all its arguments from there.
    given = [path for path in config.args if path in config.invocation_params.args]
    config.args = given or config.args
    config.addinivalue_line("python_functions", "test_mixed_precision")  # as a scan names it
    yield
