"""Run changed source in this process, by giving the functions that are loaded new code.

That takes milliseconds, where a new process would import the framework again.
"""

from __future__ import annotations

import ast
import functools
import gc
import linecache
import os
import sys
from collections import Counter
from contextlib import suppress
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FunctionType
from typing import Any, Iterator, Mapping, Tuple

from conformance.core.errors import ignoring_warnings
from conformance.fixing.changes import Changes, Source, lines_of

# A function's name and its number among those of that name, for it and each one around it.
_Address = Tuple[Tuple[str, int], ...]
_texts: dict[str, str] = {}
_imported = Changes()
_lines_on_disk = linecache.updatecache


def _lines_that_run(filename: str, module_globals: Any = None) -> list[str]:
    """Tracebacks show these. AutoGraph compiles them, and first has the file read again."""
    if filename not in _texts:
        return _lines_on_disk(filename, module_globals)
    lines = lines_of(_texts[filename])
    linecache.cache[filename] = (len(_texts[filename]), None, lines, filename)
    return lines


def import_changed(changes: Changes) -> None:
    """From now on, an import of one of these files reads its changed copy."""
    global _imported
    _imported, native = changes, SourceFileLoader.get_code
    contents = {source.path: changes.content(source) for source in changes.files}
    names = {os.path.basename(path) for path in contents}

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_likely = os.path.basename(loader.path) in names or os.path.islink(loader.path)
        content = contents.get(os.path.realpath(loader.path)) if is_likely else None
        if content is None:
            return native(loader, name)
        _texts[loader.path] = decode_source(content)
        return compile(content, loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    linecache.updatecache = _lines_that_run


class LoadedFile:
    def __init__(self, source: Source) -> None:
        self.module = sys.modules.get(source.module) or import_module(source.module)
        self.file, self.imported_names = str(self.module.__file__), dict(vars(self.module))
        self.text = self._imported_text = _imported.text(source)
        self._shown_text = _texts.get(self.file, self.text)  # with any import that was added
        addresses = {
            (code.co_name, code.co_firstlineno): address
            for address, code in _codes(self._compile(self._shown_text))
            if code.co_name != "<lambda>"  # several may share a line
        }
        self._functions = [
            (found, found.__code__, addresses[place])
            for found in gc.get_objects()
            if type(found) is FunctionType and found.__globals__ is vars(self.module)
            if (place := (found.__code__.co_name, found.__code__.co_firstlineno)) in addresses
        ]

    def _compile(self, text: str) -> CodeType:
        with ignoring_warnings():
            code: CodeType = compile(text, self.file, "exec", dont_inherit=True)
        return code

    def run(self, text: str) -> None:
        """It raises SyntaxError, and then changes nothing."""
        if text == self.text:
            return
        codes = dict(_codes(self._compile(text)))
        for function, imported, address in self._functions:
            with suppress(ValueError):  # a closure cannot take other variables
                function.__code__ = imported if text == self._imported_text else codes[address]
        self._swap_defaults(text)
        self.text = text
        _texts[self.file] = self._shown_text if text == self._imported_text else text
        linecache.updatecache = _lines_that_run
        linecache.cache.pop(self.file, None)
        for value in list(vars(self.module).values()):
            for method in ("cache_clear", "clear_cache"):  # of `lru_cache` and of `jax.jit`
                if hasattr(type(value), method):
                    getattr(value, method)()

    def _swap_defaults(self, text: str) -> None:
        """A default is no part of a function's code. The only one that gets edited is `dtype`'s."""
        old, new = _dtype_defaults(self.text), _dtype_defaults(text)
        for function, _, address in self._functions:
            path = tuple(name for name, _ in address)
            if path in new and new[path] != old.get(path):
                value, code = eval(new[path], vars(self.module)), function.__code__
                if "dtype" in (function.__kwdefaults__ or {}):
                    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "dtype": value}
                else:
                    values = list(function.__defaults__ or ())
                    values[code.co_varnames.index("dtype") - code.co_argcount] = value
                    function.__defaults__ = tuple(values)


@functools.lru_cache(maxsize=8)
def _dtype_defaults(text: str) -> dict[tuple[str, ...], str]:
    """The source of each constructor's default `dtype`, by the names of its class and itself."""
    found: dict[tuple[str, ...], str] = {}
    with ignoring_warnings():
        classes = [node for node in ast.parse(text).body if isinstance(node, ast.ClassDef)]
    for owner, method in ((one, member) for one in classes for member in one.body):
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            given = method.args
            pairs = [
                *zip(given.args[::-1], given.defaults[::-1]),
                *zip(given.kwonlyargs, given.kw_defaults),
            ]
            for default in (value for name, value in pairs if name.arg == "dtype" and value):
                found[owner.name, method.name] = ast.get_source_segment(text, default) or ""
    return found


def _codes(code: CodeType, address: _Address = ()) -> Iterator[tuple[_Address, CodeType]]:
    counts: Counter[str] = Counter()
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            counts[inner.co_name] += 1
            own = (*address, (inner.co_name, counts[inner.co_name]))
            yield own, inner
            yield from _codes(inner, own)


class Swapper:
    def __init__(self) -> None:
        self._files: dict[Source, LoadedFile] = {}

    def file(self, source: Source) -> LoadedFile:
        if source not in self._files:
            self._files[source] = LoadedFile(source)
        return self._files[source]

    def globals_of(self, source: Source) -> dict[str, Any]:
        return vars(self.file(source).module)

    def load(self, changes: Changes, instead: Mapping[Source, str] | None = None) -> None:
        """From now on the process runs the sources with these changes, or the texts `instead`."""
        if changes.key == _imported.key and not self._files and not instead:
            return
        for source in {*self._files, *changes.files, *_imported.files, *(instead or ())}:
            self.file(source).run((instead or {}).get(source) or changes.text(source))
        for hunk in changes.hunks:
            for statement in filter(None, {edit.needs_import for edit in hunk.edits}):
                exec(statement, self.globals_of(hunk.source))
