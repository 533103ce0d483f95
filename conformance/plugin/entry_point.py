"""What pytest loads as the plugin `conformance`.

It registers the plugin under its module's name, so a project may also ask for `conformance.plugin`.
"""

from __future__ import annotations

import pytest

from conformance import plugin


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    # pytest would rewrite the assertions of a project's own `conformance`, taking it for a plugin.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("conformance")
    if not pluginmanager.is_registered(plugin):
        pluginmanager.register(plugin, "conformance.plugin")
