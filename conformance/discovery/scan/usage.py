"""Find the arguments that a package's own code and examples give a class. Nothing is run."""

from __future__ import annotations

import ast
import operator
import re
from contextlib import suppress
from typing import Any, Iterator, Mapping

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Description, describe_argument
from conformance.discovery.scan.guesses import OPTIONS, Code, source_of
from conformance.discovery.scan.package import Package, dotted, function_tree
from conformance.discovery.scan.usual_values import NEVER_SET, by_name, is_location

UNKNOWN = ...
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_NUMPY_FUNCTIONS = ("linspace", "arange", "array", "ones", "zeros", "eye")
_MATH_FUNCTION = re.compile(r"tf\.((nn|math)\.[a-z]|reduce_)\w+|keras\.(ops|activations)\.\w+")
_COPIES = ("copy", "deepcopy", "list")
_DEEPEST = 10
_LONGEST_TEXT = 4000

Scope = Mapping[str, ast.expr]


def uses(description: Description) -> Iterator[dict[str, str]]:
    """The arguments of each call that can be read, as source text. Its own examples come first."""
    package, name, seen = description.package, description.class_name, []
    sources = (
        (docstrings.examples(description.docstring), name),
        (package.code_that_calls(name), name),
        (_constructors_of_subclasses(description), "__init__"),
    )
    for trees, callee in sources:
        for call, scope in (found for tree in trees for found in _calls(tree, {}, callee)):
            arguments = _Reader(package, scope).arguments(call, description)
            if arguments and arguments not in seen:
                seen.append(arguments)
                yield arguments


def _constructors_of_subclasses(description: Description) -> Iterator[ast.AST]:
    heirs = (cls for _, cls in sorted(description.package.classes.items()))
    own = (vars(cls).get("__init__") for cls in heirs if cls.__bases__[0] is description.cls)
    return filter(None, map(function_tree, own))


def _calls(node: ast.AST, scope: dict[str, ast.expr], name: str) -> Iterator[Any]:
    """Each call, with the latest assignment or the default of every name that it can see."""
    if isinstance(node, ast.FunctionDef):
        given = [*node.args.args][len(node.args.args) - len(node.args.defaults) :]
        pairs = (*zip(given, node.args.defaults), *zip(node.args.kwonlyargs, node.args.kw_defaults))
        outer = {k: v for k, v in scope.items() if k not in {a.arg for a in node.args.args}}
        scope = {**outer, **{argument.arg: value for argument, value in pairs if value}}
    if isinstance(node, ast.Call) and _last_name(node.func) == name:
        yield node, dict(scope)
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, scope, name)
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        scope[node.targets[0].id] = node.value


def _last_name(node: ast.expr) -> str:
    return str(getattr(node, "attr", getattr(node, "id", "")))


class _Reader:
    def __init__(self, package: Package, scope: Scope) -> None:
        self._package, self._scope = package, scope

    def arguments(self, call: ast.Call, callee: Description, depth: int = 0) -> dict[str, str]:
        """It leaves out those that it cannot read."""
        names, settings = [p.name for p in callee.constructor], callee.settings
        args = [node for node in call.args if getattr(node, "id", "") != "self"]
        nodes = [*zip(names, args), *((k.arg, k.value) for k in call.keywords)]
        given: dict[str, Any] = {}
        for name, node in nodes:
            value = self.value(node, depth + 1)
            given.update({name: value} if name else value if isinstance(value, dict) else {})
        texts = {
            name: source_of(value)
            for name, value in given.items()
            if name in settings and value is not UNKNOWN and not is_location(name)
            if name not in NEVER_SET or settings[name].is_required
        }
        return {name: text for name, text in texts.items() if len(text) < _LONGEST_TEXT}

    def value(self, node: ast.expr, depth: int) -> Any:
        """A literal, with `Code` for the objects in it, or UNKNOWN."""
        if depth > _DEEPEST:
            return UNKNOWN
        if isinstance(node, ast.Name):
            is_known = node.id in self._scope
            return self.value(self._scope[node.id], depth + 1) if is_known else UNKNOWN
        if isinstance(node, (ast.List, ast.Tuple)):
            items = [self.value(item, depth + 1) for item in node.elts]
            kind = list if isinstance(node, ast.List) else tuple
            return UNKNOWN if UNKNOWN in items else kind(items)
        if isinstance(node, ast.Dict):
            keys = [key and self.value(key, depth + 1) for key in node.keys]
            return self._dict(keys, node.values, depth)
        if isinstance(node, ast.BinOp):
            return self._arithmetic(node, depth)
        if isinstance(node, ast.Call):
            return self._call(node, depth)
        if isinstance(node, ast.Attribute):
            return Code(dotted(node)) if _MATH_FUNCTION.fullmatch(dotted(node)) else UNKNOWN
        with suppress(ValueError, TypeError, SyntaxError):
            literal = ast.literal_eval(node)
            return UNKNOWN if "/" in repr(literal) else literal  # it may be a path or a URL
        return UNKNOWN

    def _dict(self, keys: list[Any], nodes: list[ast.expr], depth: int) -> dict[Any, Any]:
        found = {}
        for key, node in zip(keys, nodes):
            if isinstance(key, (str, int)) and not is_location(str(key)):
                value = self.value(node, depth + 1)
                usual = next(map(Code, by_name(str(key))), UNKNOWN)
                found[key] = usual if value is UNKNOWN else value
        return {key: value for key, value in found.items() if value is not UNKNOWN}

    def _arithmetic(self, node: ast.BinOp, depth: int) -> Any:
        sides = [self.value(side, depth + 1) for side in (node.left, node.right)]
        is_small = all(type(s) is list or (type(s) in (int, float) and s < 1e5) for s in sides)
        if is_small and type(node.op) in _ARITHMETIC:
            with suppress(TypeError, ZeroDivisionError):
                return _ARITHMETIC[type(node.op)](*sides)
        return UNKNOWN

    def _call(self, call: ast.Call, depth: int) -> Any:
        name, owner = _last_name(call.func), _last_name(getattr(call.func, "value", call))
        if name in _COPIES and len(call.args) == 1:
            return self.value(call.args[0], depth + 1)
        if name == "dict":
            keys = [keyword.arg for keyword in call.keywords]
            return self._dict(keys, [keyword.value for keyword in call.keywords], depth)
        if name in self._package.classes:
            callee = describe_argument(name, self._package)
            required = (p.name for p in callee.constructor if p.is_required)
            usual = {name: by_name(name)[0] for name in required if by_name(name)}
            return Code(callee.construction({**usual, **self.arguments(call, callee, depth)}))
        is_numpy = owner in ("np", "numpy") and name in _NUMPY_FUNCTIONS
        if not is_numpy and (owner != "layers" or not name[:1].isupper()):
            return UNKNOWN
        args = [self.value(node, depth + 1) for node in call.args]
        named = {k.arg: self.value(k.value, depth + 1) for k in call.keywords if k.arg}
        kept = {k: v for k, v in named.items() if k not in NEVER_SET and not is_location(k)}
        if UNKNOWN in (*args, *kept.values()):
            return UNKNOWN
        texts = [*map(source_of, args), *(f"{k}={source_of(v)}" for k, v in kept.items())]
        if is_numpy:
            return Code(f"np.{name}({', '.join(texts)})")
        return Code(f"keras.layers.{name}({', '.join([*texts, OPTIONS])})")
