"""Run each target under the process-wide switches that a user of its library alone would have.

What a target changes while it runs is kept for that target, and undone for the others. What an
import changed cannot be seen afterwards, so a fresh process imports the target's modules again.
That happens only once some switch has left its default, so most runs never pay for it.
"""

from __future__ import annotations

import ast
import builtins
import functools
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from conformance.backends.backend import Backend
from conformance.backends.faults import acts_for_target
from conformance.backends.patching import patched
from conformance.backends.switches import (
    Values,
    all_switches,
    default_values,
    read_switches,
    switches_after_importing,
    write_switches,
)
from conformance.core.packages import modules_of
from conformance.core.policies import FLOAT32
from conformance.core.processes import Death, in_fresh_process
from conformance.core.settings import Settings
from conformance.core.targets import Target
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE
from conformance.execution.session import TargetSession
from conformance.reproducers.source import CodeOrigins

_IMPORT_SECONDS = 300.0
_STANDARD_LIBRARY = Path(sysconfig.get_paths()["stdlib"])
_SETS_TESTS_UP = ("fixture", "pytest_", "setup")


class _Usage(NamedTuple):
    """What one build and call of a target used and changed."""

    modules: frozenset[str]
    home: str | None  # the module that defines the object
    changes: Values


class TargetSwitches:
    """The switches of one runner's targets.

    A target starts from the process's own switches, as a user's model should, unless it has been
    `separate`d from the other libraries that the process has imported.
    """

    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend, self._settings = backend, settings
        # Each target's values. For a switch that is not among them, it takes the process's.
        self._own: WeakKeyDictionary[Target, Values] = WeakKeyDictionary()
        self._origins: WeakKeyDictionary[Target, CodeOrigins] = WeakKeyDictionary()
        self._separated: WeakSet[Target] = WeakSet()
        self._imports: dict[frozenset[str], tuple[Values, frozenset[str]]] = {}
        # By package: what a target of it set only the first time, so that the next one cannot.
        self._set_once: dict[str, Values] = {}

    def separate(self, target: Target, origins: CodeOrigins, before: Callable[[], None]) -> None:
        """Leave it only what its own modules and tests have set. `before` precedes any build."""
        self._origins[target] = origins
        is_disturbed = bool(self._set_once) or read_switches() != default_values()
        if not is_disturbed or target in self._separated:
            return
        before()
        usage = self._usage_of(target)
        values = self._after_imports(usage, origins)
        for name in _set_by_tests(origins, usage):
            del values[name]
        self._note_changes(target, origins, usage.changes)
        once = self._set_once.get(_package(usage.home), {})
        self._own[target] = {**values, **once, **self._own.get(target, {}), **usage.changes}
        self._separated.add(target)

    @contextmanager
    def of(self, target: Target) -> Iterator[None]:
        """Run the target in here."""
        own = self._own.setdefault(target, {})
        with _switched_to(own) as changes:
            try:
                yield
            finally:
                changed = changes()
                own.update(changed)
        if target in self._origins:
            self._note_changes(target, self._origins[target], changed)

    def script_lines(self, target: Target) -> list[tuple[str, str]]:
        """The import and the statement for each switch that the target's own code will not set."""
        return [
            (switch.imports, switch.source(switch.read()))
            for switch in all_switches()
            if switch.name not in self._own.get(target, ()) and switch.read() != switch.default
        ]

    def _note_changes(self, target: Target, origins: CodeOrigins, changes: Values) -> None:
        """Keep those that neither another build nor an import brings back, as behind a flag."""
        if changes:
            again = self._usage_of(target)
            repeated = {**self._after_imports(again, origins), **again.changes}
            once = self._set_once.setdefault(_package(again.home), {})
            once.update(_differences(repeated, changes))

    def _usage_of(self, target: Target) -> _Usage:
        """Build and call it on the defaults, only to see whose code it runs or imports."""
        session = TargetSession(Builds(target, self._backend, self._settings))
        with self._backend.isolated(), _switched_to(default_values()) as changes:
            # It may need its library's switches, and the checks report whatever else it raises.
            with _modules_in_use() as used, suppress(Exception):
                session.plain_run(FLOAT32, True)
            home = session.builds.module
            if home is not None:
                classes = type(session.instance(REFERENCE).obj).__mro__
                used.update([home, *(cls.__module__ for cls in classes)])
            used.update(modules_of(target.library) if target.library else ())
            return _Usage(frozenset(used & sys.modules.keys()), home, changes())

    def _after_imports(self, usage: _Usage, origins: CodeOrigins) -> Values:
        """Importing the packages mostly loads the modules too, so one process serves a library."""
        loaded_anyway = self._importing(frozenset())[1]
        modules = {
            name
            for name in usage.modules - loaded_anyway
            if _package(name) not in (*self._backend.framework_modules, "conformance", "_pytest")
            and _is_library(getattr(sys.modules[name], "__dict__", {}), origins)
        }
        packages = frozenset(map(_package, modules))
        left = modules - self._importing(packages)[1]
        return dict(self._importing(packages | left)[0])

    def _importing(self, modules: frozenset[str]) -> tuple[Values, frozenset[str]]:
        if modules not in self._imports:
            found = in_fresh_process(_IMPORT_SECONDS, switches_after_importing, sorted(modules))
            # On the defaults, at least no mismatch is hidden.
            self._imports[modules] = (
                (default_values(), modules) if isinstance(found, Death) else found
            )
        return self._imports[modules]


@contextmanager
def _switched_to(values: Values) -> Iterator[Callable[[], Values]]:
    """Yields a function that gives what has been changed since."""
    outside = read_switches()
    write_switches(values)
    try:
        yield lambda: _differences({**outside, **values}, read_switches())
    finally:
        write_switches(outside)


def _differences(before: Values, after: Values) -> Values:
    return {name: value for name, value in after.items() if value != before[name]}


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _is_library(namespace: Mapping[str, Any], origins: CodeOrigins) -> bool:
    file = namespace.get("__file__")
    if not file or origins.is_declaration(namespace):
        return False
    return "site-packages" in file or _STANDARD_LIBRARY not in Path(file).parents


@contextmanager
def _modules_in_use() -> Iterator[set[str]]:
    """The names of those whose code runs in here, and of those that it imports."""
    used: set[Any] = set()
    native_import, profiler = builtins.__import__, sys.getprofile()

    def note_call(frame: FrameType, event: str, argument: object) -> None:
        used.add(frame.f_globals.get("__name__"))

    @acts_for_target
    def note_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = native_import(name, globals, locals, fromlist, level)
        base = module.__name__ if level else name
        used.update([base, *(f"{base}.{member}" for member in fromlist or ())])
        return module

    sys.setprofile(note_call)
    try:
        with patched(builtins, "__import__", note_import):
            yield used
    finally:
        sys.setprofile(profiler)


def _set_by_tests(origins: CodeOrigins, usage: _Usage) -> Iterator[str]:
    """The switches that the target's test code sets itself, at its top level or in a fixture."""
    home = getattr(sys.modules.get(usage.home or ""), "__dict__", {})
    defining = (
        [Path(home["__file__"])] if "__file__" in home and origins.is_declaration(home) else []
    )
    for switch in all_switches():
        files = defining if switch.hides_mismatches else [*defining, *origins.set_up_files()]
        if any(switch.name in _set_up_code(path) for path in files):
            yield switch.name


@functools.lru_cache(maxsize=None)
def _set_up_code(path: Path) -> str:
    """The syntax of all that runs before a test, without the comments."""

    def statements(nodes: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                yield from statements(node.body)
            elif isinstance(node, ast.FunctionDef):
                heading = " ".join([node.name, *map(ast.dump, node.decorator_list)]).lower()
                yield from [node] if any(word in heading for word in _SETS_TESTS_UP) else []
            elif isinstance(node, (ast.Expr, ast.If, ast.Try, ast.With)):
                yield node

    return " ".join(map(ast.dump, statements(ast.parse(path.read_bytes()).body)))
