"""What a class's own code does with a parameter, which tells the kind of value that it needs."""

from __future__ import annotations

import ast
import inspect
from typing import Any, Iterator, NamedTuple

from conformance.discovery.scan.description import Description
from conformance.discovery.scan.package import constant_key, dotted, function_tree


class Role(NamedTuple):
    length: int  # the least number of items that it must have, or 0 if it need not be a sequence
    keys: list[str]
    attributes: list[str]
    choices: list[str]  # the strings that it is compared with
    is_called: bool

    @property
    def is_dict(self) -> bool:
        return bool({"items", "keys"}.intersection(self.attributes))


def role_in_constructor(description: Description, name: str) -> Role:
    """It follows the parameter into any attribute that keeps it."""
    subject = description.cls
    if not inspect.isclass(subject):
        return _role(list(_uses(subject, {name})))
    kept = {
        f"self.{node.targets[0].attr}"
        for _, node in _uses(subject.__init__, {name})
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Attribute)
    }
    bases = (base for base in subject.__mro__ if description.package.has_module(base.__module__))
    methods = (
        value for base in bases for value in vars(base).values() if inspect.isfunction(value)
    )
    uses = (use for method in methods for use in _uses(method, kept))
    return _role([*_uses(subject.__init__, {name}), *uses])


def role_in_call(description: Description, name: str) -> Role:
    return _role(list(_uses(description.call_method, {name})))


def _uses(function: Any, names: set[str]) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each node that reads one of the names, with the node around it."""
    tree = function_tree(function)
    for parent in ast.walk(tree) if tree and names else ():
        for node in ast.iter_child_nodes(parent):
            if isinstance(getattr(node, "ctx", None), ast.Load) and dotted(node) in names:
                yield node, parent


def _role(uses: list[tuple[ast.AST, ast.AST]]) -> Role:
    lengths, keys, attributes, choices = [0], [], [], []
    is_called = is_tested = False
    for node, parent in uses:
        if isinstance(parent, ast.Call):
            function = dotted(parent.func)
            is_called |= node is parent.func
            is_tested |= function in ("isinstance", "type")
            lengths.append(function in ("len", "zip", "enumerate", "list", "tuple", "sum"))
        elif isinstance(parent, ast.Subscript) and node is parent.value:
            key = constant_key(parent)
            keys += [key] if isinstance(key, str) else []
            lengths.append(key + 1 if isinstance(key, int) else 1)
        elif isinstance(parent, ast.Assign):
            lengths.append(len(getattr(parent.targets[0], "elts", ())))
        elif isinstance(parent, (ast.For, ast.comprehension, ast.Starred)):
            lengths.append(1)
        elif isinstance(parent, ast.Attribute):
            attributes.append(parent.attr)
        elif isinstance(parent, ast.Compare) and node is parent.left:
            values = (getattr(n, "value", None) for n in ast.walk(parent.comparators[0]))
            choices += [value for value in values if isinstance(value, str)]
    # Code that tests the type takes more than one.
    length = 0 if is_tested or keys or attributes else int(max(lengths))
    return Role(length, keys, attributes, list(dict.fromkeys(choices)), is_called)
