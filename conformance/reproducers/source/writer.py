"""Turn values into expressions, and keep the imports and definitions that those need."""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import inspect
import json
import keyword
import math
import re
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, Iterable, Sequence

import numpy as np

from conformance.backends import framework_class, keras_adapter
from conformance.core.kinds import Given
from conformance.core.shadowing import is_ours
from conformance.numerics.batches import Input
from conformance.reproducers.source.arrays import array_expression, input_expression
from conformance.reproducers.source.declarations import DeclarationCopier
from conformance.reproducers.source.origins import CodeOrigins, public_name
from conformance.reproducers.source.runtime import load_runtime
from conformance.reproducers.source.syntax import Unwritable, call_source

_OWN_IMPORTS = ("sys", "base64", "zlib")  # of the heading and of packed arrays
# The private names of modules that users know as `tf.keras.layers` or `tf.math`.
_TENSORFLOW_API = re.compile(r"(tf_)?keras\.api\._v2\.keras|tensorflow\._api\.v2")
# The variables of the lines that are written for each bug.
_OWN_VARIABLES = """actual before bug dtype expected gradient held_out inputs layer layer_policy
    loading_policy loss loss_scale model output policy run scale seen step train_data untrained
    values variables weights"""
_DOTTED_NAME = re.compile(r"[\w.]+")


class SourceWriter:
    """Its methods raise `Unwritable`. It gives none of the `reserved` names to a definition."""

    def __init__(self, origins: CodeOrigins, reserved: Iterable[str] = ()) -> None:
        self.origins = origins
        self._imported = {home: name for name, home in load_runtime().imports.items()}
        self._imported.update({(name, None): name for name in _OWN_IMPORTS})
        self._taken = {*reserved, *self._imported.values(), *_OWN_VARIABLES.split()}
        self._copier = DeclarationCopier(self)
        self._imports: set[str] = set()
        self.search_paths: set[str] = set()
        self.definitions: list[str] = []

    def new_name(self, wish: str) -> str:
        stem = re.sub(r"\W+", "_", wish).strip("_") if not wish.isidentifier() else wish
        stem = stem if stem.isidentifier() else "value"
        name, count = stem, 1
        while name in self._taken or keyword.iskeyword(name) or hasattr(builtins, name):
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name

    def require(self, statement: str) -> None:
        self._imports.add(statement)

    def make_importable(self, module: str) -> None:
        self.origins.require_importable(module)
        self.search_paths.update(filter(None, [self.origins.search_path(module)]))

    def imported(self, module: str, member: str | None = None, wish: str | None = None) -> str:
        """Import a module, or one of its members, and give the name that it then has."""
        self.make_importable(module)
        key, own_name = (module, member), member or module
        if key not in self._imported:
            self._imported[key] = self.new_name(wish or own_name)
        name = self._imported[key]
        statement = f"from {module} import {member}" if member else f"import {module}"
        self.require(statement if name == own_name else f"{statement} as {name}")
        return name

    def values_of(self, tensor: Input) -> str:
        """A NumPy expression."""
        self.imported("numpy")
        try:
            return input_expression(tensor, self.require)
        except Unwritable:
            text = self._copier.declared_array(tensor.draw.spec if tensor.draw else None)
            if text is None:
                raise
            return text

    def application(self, function: Any, /, *args: str, **kwargs: str) -> str:
        """The source of a call of `function` on arguments that are source already."""
        if isinstance(function, Given):
            return self.expression(function.function)
        while type(function) is functools.partial:
            args = (*map(self.expression, function.args), *args)
            bound = {k: self.expression(v) for k, v in function.keywords.items() if k not in kwargs}
            function, kwargs = function.func, {**bound, **kwargs}
        callee = self.expression(function)
        if callee.startswith("lambda: ") and not args and not kwargs:
            return callee[len("lambda: ") :]
        callee = callee if _DOTTED_NAME.fullmatch(callee) else f"({callee})"
        return call_source(callee, args, kwargs)

    def expression(self, value: Any) -> str:
        kind = type(value)
        if value is None or value is Ellipsis or kind in (bool, int, bytes, range):
            return repr(value)
        if kind is str:
            return json.dumps(value) if value.isascii() else ascii(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f'float("{value}")'
        if kind is complex:
            return f'complex("{value}")'
        if kind in (list, tuple, set, frozenset, dict, slice):
            return self._container(value)
        if isinstance(value, (np.ndarray, np.generic, np.dtype)):
            return self._numpy(value)
        if kind is functools.partial:
            kwargs = {key: self.expression(item) for key, item in value.keywords.items()}
            args = map(self.expression, (value.func, *value.args))
            return self.application(functools.partial, *args, **kwargs)
        if isinstance(value, ModuleType):
            return self._keras_module(value) or self.imported(value.__name__)
        return self._copier.copy(value) or self._of_keras(value) or self._object(value)

    def dtype_argument(self, policy: str, name: str | None = None) -> str:
        """Source for a layer's `dtype=`. `name` is that of a variable that holds the policy."""
        argument, text = keras_adapter().dtype_argument(policy), name or self.expression(policy)
        return text if isinstance(argument, str) else self.application(type(argument), text)

    def _keras_module(self, module: ModuleType) -> str | None:
        inner = _TENSORFLOW_API.match(module.__name__)
        if inner:
            is_keras = "keras" in inner[0]
            return (
                self.imported("tensorflow") + ".keras" * is_keras + module.__name__[inner.end() :]
            )
        is_of_keras = keras_adapter().generation == 3 and module.__name__.startswith("keras.")
        return self._exported(module, module.__name__) if is_of_keras else None

    def _exported(self, value: Any, name: str | None) -> str | None:
        """A dotted name such as "tensorflow.float32", if it does lead to the value."""
        top, *steps = (name or "").split(".")
        found = functools.reduce(
            lambda x, step: getattr(x, step, None), steps, sys.modules.get(top)
        )
        return ".".join([self.imported(top), *steps]) if name and found is value else None

    def _of_keras(self, value: Any) -> str | None:
        """Source for a value of Keras or its framework, and None for any other."""
        framework = framework_class()
        constructor = framework.constructor_of(value)
        if constructor is not None:
            return self.application(constructor[0], *map(self.expression, constructor[1:]))
        name = framework.exported_name(value) or keras_adapter().exported_name(value)
        text = self._exported(value, name)
        if text is not None:
            return text
        # A layer has state, which its config would not carry.
        is_stateless = not isinstance(value, type) and not lists_variables(value)
        if is_stateless and hasattr(value, "get_config") and hasattr(value, "from_config"):
            kind, config = self.expression(type(value)), self.expression(value.get_config())
            return f"{kind}.from_config({config})"
        return None

    def _container(self, value: Any) -> str:
        if isinstance(value, slice):
            return f"slice{self.expression((value.start, value.stop, value.step))}"
        if isinstance(value, dict):
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        items = list(map(self.expression, value))
        if isinstance(value, (set, frozenset)):
            return f"{type(value).__name__}([{', '.join(sorted(items))}])"
        if isinstance(value, tuple):
            return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
        return f"[{', '.join(items)}]"

    def _numpy(self, value: Any) -> str:
        self.imported("numpy")
        if isinstance(value, np.dtype):
            return f'np.dtype("{value.name}")'
        text = array_expression(np.asarray(value), self.require)
        return f"{text}[()]" if isinstance(value, np.generic) else text

    def _object(self, value: Any) -> str:
        kind, found = type(value), public_name(value)
        if found is not None:
            module, name = found
            if module in ("builtins", "numpy"):
                return name if module == "builtins" else f"{self.imported(module)}.{name}"
            top, dot, rest = name.partition(".")
            return self.imported(module, top) + dot + rest
        if inspect.ismethod(value):
            return f"{self.expression(value.__self__)}.{value.__name__}"
        if isinstance(value, enum.Enum):
            return f"{self.expression(kind)}.{value.name}"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self.application(kind, *map(self.expression, value))
        if kind is SimpleNamespace or dataclasses.is_dataclass(kind):
            fields = vars(value) if kind is SimpleNamespace else inspect.signature(kind).parameters
            return self.application(kind, **{f: self.expression(getattr(value, f)) for f in fields})
        name = getattr(value, "__qualname__", None) or ""
        is_harness = is_ours(str(getattr(value, "__module__", None)))
        what = name or f"a {kind.__name__} object"
        reason = f"it uses {what}, which can be neither imported nor written out"
        raise Unwritable(reason, needs_live_objects=is_harness or not name)

    @property
    def imports(self) -> list[str]:
        return sorted(self._imports, key=lambda text: (text.startswith("from"), text))

    def preamble(self, omitted: Sequence[str] = ()) -> str:
        """The imports, the standard library's first, and then the definitions."""

        def is_standard(statement: str) -> bool:
            file = getattr(sys.modules.get(statement.split()[1]), "__file__", None) or ""
            is_loaded = statement.split()[1] in sys.modules
            return is_loaded and file.startswith(sys.base_prefix) and "-packages" not in file

        imports = [statement for statement in self.imports if statement not in omitted]
        groups = ([s for s in imports if is_standard(s) is wanted] for wanted in (True, False))
        text = "\n\n".join("\n".join(group) for group in groups if group)
        was_block = None
        for definition in self.definitions:
            is_block = definition.startswith(("def ", "class ", "@"))
            gap = 3 if is_block or was_block else 2 if was_block is None else 1
            text, was_block = text + "\n" * gap + definition, is_block
        return text.lstrip("\n") + ("\n" if was_block else "")


def lists_variables(obj: Any) -> bool:
    """Whether it has `variables` and `trainable_variables`, as a layer or a `tf.Module` does."""
    return hasattr(type(obj), "trainable_variables")
