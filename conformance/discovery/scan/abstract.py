"""Tell a class that is meant to be subclassed from one that the scan could not call."""

from __future__ import annotations

import ast
import inspect
import traceback
from typing import Any

from conformance.backends.probing import Probe
from conformance.discovery.scan.package import dotted, function_tree

NO_CALL = "It defines no `call`."


class Abstract(Exception):
    """The class cannot be used as it is. The text is the reason."""


def working_call(cls: Any, probe: Probe) -> Any:
    """The method that does the class's work. Raises if its code shows that there is none."""
    if inspect.isabstract(cls):
        raise Abstract("It has abstract methods.")
    call = probe.call_method(cls)
    if call is None and issubclass(cls, probe.keras.Model) and "__init__" in vars(cls):
        return cls.call  # its constructor may make it a Functional model
    if call is None:
        raise Abstract(NO_CALL)
    if _is_stub(call):
        raise Abstract("Its `call` only raises NotImplementedError.")
    is_alone = sum("call" in vars(base) for base in cls.__mro__) == 2 and "call" in vars(cls)
    if is_alone and cls.__subclasses__() and _calls_its_base(call):
        raise Abstract("It is a mixin, whose `call` wraps that of another class.")
    return call


def unimplemented_method(cls: type, error: BaseException) -> str | None:
    """The name of the method that raised, if it does nothing else and so is left to subclasses."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not isinstance(error, NotImplementedError) or not frames:
        return None
    code = frames[-1].f_code
    return code.co_name if hasattr(cls, code.co_name) and _is_stub(code) else None


def empty_method(cls: type) -> str | None:
    """The name of a method whose result the class uses, and whose body is only `pass`."""
    methods = {name: m for name, m in vars(cls).items() if inspect.isfunction(m)}
    trees = filter(None, map(function_tree, methods.values()))
    used = {
        dotted(node.value.func)
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, (ast.Assign, ast.Return)) and isinstance(node.value, ast.Call)
    }
    empty = (name for name, m in methods.items() if isinstance(_sole_statement(m), ast.Pass))
    return next((name for name in empty if f"self.{name}" in used), None)


def _sole_statement(function: Any) -> ast.stmt | None:
    tree = function_tree(function)
    body = [] if tree is None else tree.body[ast.get_docstring(tree) is not None :]
    return body[0] if len(body) == 1 else None


def _is_stub(function: Any) -> bool:
    statement = _sole_statement(function)
    return isinstance(statement, ast.Raise) and "NotImplementedError" in ast.dump(statement)


def _calls_its_base(call: Any) -> bool:
    tree = function_tree(call)
    return tree is not None and any(
        isinstance(node, ast.Attribute) and node.attr == "call" and "'super'" in ast.dump(node)
        for node in ast.walk(tree)
    )
