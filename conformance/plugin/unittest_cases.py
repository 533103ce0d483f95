"""Make a test for each case of a `unittest.TestCase` method, which pytest cannot parametrize."""

from __future__ import annotations

import inspect
import unittest

import pytest

from conformance.core.targets import CURRENT_CASE, Case


def is_unittest(item: pytest.Function) -> bool:
    return item.cls is not None and issubclass(item.cls, unittest.TestCase)


def is_for_one_case(item: pytest.Function) -> bool:
    """Whether `item_for` made this method. A subclass inherits those of its base."""
    return "[" in item.name


def takes_case(item: pytest.Function) -> bool:
    return "case" in inspect.signature(item.function).parameters


def item_for(method: pytest.Function, case: Case) -> pytest.Function:
    """unittest finds a test by its name, so the class gets the method under that name too."""
    assert method.parent is not None
    name = f"{method.name}[{case.id}]"
    patches = pytest.MonkeyPatch()
    patches.setattr(method.cls, name, method.function, raising=False)
    method.config.add_cleanup(patches.undo)
    item: pytest.Function = type(method).from_parent(method.parent, name=name)
    for marker in case.target.marks:
        item.add_marker(marker)
    return item


def hand_over(item: pytest.Function, case: Case) -> None:
    setattr(item.instance, CURRENT_CASE, case)
