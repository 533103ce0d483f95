"""Tell apart the variants of one test, each of which may change the layer in its own way."""

from __future__ import annotations

import inspect
import unittest
from typing import Any

import pytest

from conformance.core.settings import case_id
from conformance.core.targets import Case


def parameter_ids(item: pytest.Function, case: Case) -> tuple[str, ...]:
    """The ids of the test's other parameters, whether they come from markers or from fixtures."""
    ending = case_id("", case.policy, case.check, case.mode)
    ids = list(getattr(getattr(item, "callspec", None), "_idlist", ()))
    # pytest escapes the target's name in an id, so only the ending can be compared.
    own = next((text for text in ids if text.endswith(ending)), None)
    if own is not None:
        ids.remove(own)
    return tuple(ids)


def class_ids(item: pytest.Function) -> tuple[str, ...]:
    """The class that inherits the test, and the suffix that absl gave a parameterized method."""
    if item.cls is None:
        return ()
    ids = [item.cls.__name__] if _is_shared(item) else []
    name, written_as = item.originalname, getattr(inspect.unwrap(item.function), "__name__", "")
    if issubclass(item.cls, unittest.TestCase) and name.startswith(written_as):
        ids.append(name[len(written_as) :].lstrip("_"))
    return tuple(filter(None, ids))


def _is_shared(item: pytest.Function) -> bool:
    """Whether another class may run this test too.

    The answer must not depend on which other files the run imports, or a target's name would.
    """
    owner = next((cls for cls in item.cls.__mro__ if item.originalname in vars(cls)), item.cls)
    if owner is item.cls:
        return False
    module = item.getparent(pytest.Module)
    if module is None or vars(module.obj).get(item.cls.__name__) is not item.cls:
        return True
    return owner.__module__ != module.obj.__name__ or any(
        value is not item.cls
        and inspect.isclass(value)
        and issubclass(value, owner)
        and getattr(value, "__test__", True)
        and (issubclass(value, unittest.TestCase) or module.istestclass(value, name))
        for name, value in vars(module.obj).items()
    )


def fixtures_asked_for(item: pytest.Function) -> set[str]:
    used = (name for marker in item.iter_markers("usefixtures") for name in marker.args)
    return {*item._fixtureinfo.argnames, *used} - {"case"}


def has_short_lived_fixture(item: pytest.Function) -> bool:
    """Whether the test asks for a fixture that is torn down after each case.

    A build may hold on to what such a fixture made, so it must not outlive the case.
    """
    info, asked = item._fixtureinfo, fixtures_asked_for(item)
    return "request" in asked or any(
        _is_short_lived(info.name2fixturedefs[name][-1])
        for name in asked
        if info.name2fixturedefs.get(name)
    )


def _is_short_lived(fixture: Any) -> bool:
    is_a_plain_parameter = getattr(fixture.func, "__module__", None) == "_pytest.python"
    return fixture.scope == "function" and not is_a_plain_parameter
