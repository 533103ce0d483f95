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
from typing import Any, Callable

import numpy as np

from conformance.numerics.batches import Input
from conformance.reproducers.scripting import ScriptWriter, Unwritable, call_source
from conformance.reproducers.source.arrays import array_expression, input_expression
from conformance.reproducers.source.origins import CodeOrigins, public_name
from conformance.reproducers.source.transcribing import Transcriber

_OWN_IMPORTS = ("sys", "base64", "zlib")  # of the heading and of packed arrays
_DOTTED_NAME = re.compile(r"[\w.]+")


class SourceWriter:
    def __init__(
        self,
        script_writer: ScriptWriter,
        origins: CodeOrigins,
        heading: Callable[[SourceWriter], str],
    ) -> None:
        self._script_writer, self.origins, self._heading = script_writer, origins, heading
        self._taken = {*script_writer.reserved_names, *script_writer.aliases, "np", *_OWN_IMPORTS}
        self._imported = {(module, None): name for name, module in script_writer.aliases.items()}
        self._imported["numpy", None] = "np"
        self._transcriber = Transcriber(self)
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

    def imported(self, module: str, member: str | None = None, wish: str | None = None) -> str:
        """Import a module, or one of its members, and give the name that it then has."""
        self.origins.require_importable(module)
        key: Any = (module, member)
        own_name = member or module
        if key not in self._imported:
            is_ours = member is None and module in _OWN_IMPORTS
            self._imported[key] = module if is_ours else self.new_name(wish or own_name)
        name = self._imported[key]
        statement = f"from {module} import {member}" if member else f"import {module}"
        self.require(statement if name == own_name else f"{statement} as {name}")
        self.search_paths.update(filter(None, [self.origins.search_path(module)]))
        return name

    def values_of(self, tensor: Input) -> str:
        self.imported("numpy")
        try:
            return input_expression(tensor, self.require)
        except Unwritable:
            text = self._transcriber.declared_array(tensor.draw.spec if tensor.draw else None)
            if text is None:
                raise
            return text

    def application(self, function: Any, /, *args: str, **kwargs: str) -> str:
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
            return self._script_writer.expression(value, self) or self.imported(value.__name__)
        return (
            self._transcriber.copy(value)
            or self._script_writer.expression(value, self)
            or self._object(value)
        )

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
        what = getattr(value, "__qualname__", None) or f"a {kind.__name__} object"
        raise Unwritable(f"it uses {what}, which can be neither imported nor written out")

    @property
    def imports(self) -> list[str]:
        return sorted(self._imports, key=lambda text: (text.startswith("from"), text))

    def preamble(self) -> str:
        """The imports, the standard library's first, and then the definitions."""

        def is_standard(statement: str) -> bool:
            file = getattr(sys.modules.get(statement.split()[1]), "__file__", None) or ""
            is_loaded = statement.split()[1] in sys.modules
            return is_loaded and file.startswith(sys.base_prefix) and "-packages" not in file

        groups = ([s for s in self.imports if is_standard(s) is wanted] for wanted in (True, False))
        text = "\n\n".join("\n".join(group) for group in groups if group)
        was_block = None
        for definition in self.definitions:
            is_block = definition.startswith(("def ", "class ", "@"))
            gap = 3 if is_block or was_block else 2 if was_block is None else 1
            text, was_block = text + "\n" * gap + definition, is_block
        return text.lstrip("\n") + ("\n" if was_block else "")

    def script(self, body: str) -> str:
        preamble = self.preamble()
        gap = "\n" * (3 if body.startswith("def ") and not preamble.endswith("\n") else 2)
        return f"{self._heading(self)}\n\n{preamble}{gap}{body}"
