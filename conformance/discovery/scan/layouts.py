"""The lists and dicts that a call's first argument may be, from its docs and from its code."""

from __future__ import annotations

import ast
import re
from dataclasses import replace
from typing import Any, Iterator, NamedTuple

from conformance.core.trees import leaves, map_leaves
from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.package import constant_key, function_tree

_OPTIONAL = re.compile(r"\boptional|\bonly (in|if|when|for)\b", re.IGNORECASE)
_MOST_LAYOUTS = 4


class _Use(NamedTuple):
    """One way in which the code takes the argument apart."""

    layout: Any  # a nest of parameters
    is_certain: bool  # it does not depend on a setting or on the argument's type


def layouts(description: Description) -> list[Any]:
    """Nests of parameters, likeliest first. The parameter itself stands for a plain tensor."""
    whole = description.tensors[0]
    in_code = list(_uses(description.cls, description.call_method, whole.name))
    entries = docstrings.items(docstrings.input_section(description.docstring))
    entries = entries if len(entries) > 1 else docstrings.items(whole.doc)
    parts = [Parameter("", doc=entry) for entry in entries]
    required = [part for part in parts if not _OPTIONAL.search(part.doc)]
    lists = [found for found in (required, parts, parts[:-1]) if len(found) > 1]
    documented = [_named(found, [use.layout for use in in_code]) for found in lists]
    is_nest = any(use.is_certain for use in in_code) or (len(required) > 1 and bool(in_code))
    if not in_code and not re.search(r"\b(list|tuple|pair)\b", description.input_doc, re.I):
        documented = []  # the entries are alternatives
    nests = [*documented, *sorted((use.layout for use in in_code), key=len)]
    nests = list({repr(nest): nest for nest in nests}.values())[:_MOST_LAYOUTS]
    return [*nests, whole] if is_nest else [whole, *nests]


def _named(documented: list[Parameter], in_code: list[Any]) -> Any:
    """The docs give the shapes, and the code gives the names and the nesting."""
    layout = next((nest for nest in in_code if len(list(leaves(nest))) == len(documented)), None)
    if layout is None:
        return documented
    docs = iter(documented)
    return map_leaves(lambda _, part: replace(part, doc=next(docs).doc), layout)


def _uses(cls: type, method: Any, name: str, depth: int = 0) -> Iterator[_Use]:
    tree = function_tree(method)
    if tree is None:
        return
    nodes = list(_with_conditions(tree, False, name))
    is_tested = any(_tests_type(node, name) for node, _ in nodes)
    keys: dict[Any, _Use] = {}
    for node, is_conditional in nodes:
        is_certain = not is_conditional and not is_tested
        if isinstance(node, ast.Assign):
            target = node.targets[0]
            if _is_or_starts(node.value, name) and isinstance(target, (ast.Tuple, ast.List)):
                yield _Use(_parts(target), is_certain)
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = list(zip(target.elts, node.value.elts))
            for variable, value in pairs:
                if _key(value, name) is not None:
                    keys.setdefault(_key(value, name), _Use(_parts(variable), is_certain))
        elif _key(node, name) is not None:
            keys.setdefault(_key(node, name), _Use(Parameter(""), is_certain))
        elif isinstance(node, ast.Call) and depth < 2 and node.args and _is(node.args[0], name):
            for use in _uses_in_helper(cls, method, node, depth):
                yield _Use(use.layout, use.is_certain and is_certain)
    yield from _indexed(keys)


def _uses_in_helper(cls: type, method: Any, call: ast.Call, depth: int) -> Iterator[_Use]:
    """For a call such as `self.split(inputs)` or `super().call(inputs)`."""
    owner, attribute = getattr(call.func, "value", None), getattr(call.func, "attr", "")
    if owner is None or not (_is(owner, "self") or _is(getattr(owner, "func", None), "super")):
        return
    helpers = (getattr(base, attribute) for base in cls.__mro__ if attribute in vars(base))
    helper = next((h for h in helpers if hasattr(h, "__code__") and h is not method), None)
    tree = function_tree(helper) if helper else None
    names = [argument.arg for argument in tree.args.args if argument.arg != "self"] if tree else []
    if names:
        yield from _uses(cls, helper, names[0], depth + 1)


def _indexed(keys: dict[Any, _Use]) -> Iterator[_Use]:
    """The layouts for `inputs[1]` and `inputs["name"]`: with the certain parts, and with all."""
    certain = {key: use for key, use in keys.items() if use.is_certain}
    for chosen in (certain, keys):
        words = [key for key in chosen if isinstance(key, str)]
        last = max((key for key in chosen if isinstance(key, int)), default=0)
        if words:
            yield _Use({word: Parameter(word) for word in words}, chosen is certain)
        elif 0 < last < 8:
            parts = [keys[n].layout if n in keys else Parameter("") for n in range(last + 1)]
            yield _Use(parts, chosen is certain)


def _with_conditions(node: ast.AST, is_conditional: bool, name: str) -> Iterator[Any]:
    """Each node, and whether it is in a branch. A test of the argument's length makes none."""
    yield node, is_conditional
    if isinstance(node, (ast.If, ast.IfExp)):
        calls = (call for call in ast.walk(node.test) if isinstance(call, ast.Call))
        is_length = any(_is(call.func, "len") and _is(call.args[0], name) for call in calls)
        is_conditional = is_conditional or not is_length
    for child in ast.iter_child_nodes(node):
        yield from _with_conditions(child, is_conditional, name)


def _tests_type(node: ast.AST, name: str) -> bool:
    if not isinstance(node, ast.Call) or not node.args or not _is(node.args[0], name):
        return False
    function = getattr(node.func, "attr", getattr(node.func, "id", ""))
    return function in ("isinstance", "type") or function.startswith("is_")


def _key(node: ast.AST, name: str) -> str | int | None:
    return constant_key(node) if isinstance(node, ast.Subscript) and _is(node.value, name) else None


def _is_or_starts(node: ast.AST, name: str) -> bool:
    """The argument, or a slice such as `inputs[:4]`."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        return node.slice.lower is None and _is(node.value, name)
    return _is(node, name)


def _parts(target: ast.expr) -> Any:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [_parts(item) for item in target.elts]
    if isinstance(target, ast.Starred):
        return _parts(target.value)
    return Parameter(getattr(target, "id", getattr(target, "attr", "")))


def _is(node: Any, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name
