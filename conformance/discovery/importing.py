"""Import the module that a user names, and find the public code in it that can be a target."""

from __future__ import annotations

import importlib
import importlib.util
import os
import pkgutil
import re
from collections import Counter
from fnmatch import fnmatchcase
from importlib.machinery import ExtensionFileLoader
from types import ModuleType
from typing import Any, Iterator, NamedTuple, Sequence

from conformance.core.errors import ConformanceError
from conformance.core.kinds import KINDS, LAYER
from conformance.core.packages import shortest_path
from conformance.core.wording import describe_cause
from conformance.discovery.kinds import kind_of_export


def import_named(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if name.startswith(".") or (absent and f"{name}.".startswith(f"{absent}.")):
            hint = "Check the spelling, and install it or run this in the directory that holds it."
        elif absent:
            hint = f"Install the package that provides {absent}."
        else:
            hint = f'`python -c "import {name}"` shows the traceback.'
        message = f"{name} does not import: {describe_cause(error)}"
        raise ConformanceError("cannot-import", message, hint) from None


_NOT_PUBLIC = re.compile(r"_.*|src|setup|conftest|tests?|testing|test_.*|.*_tests?|examples?")
# A suite file defines these names itself, so a class with one of them needs a prefix.
RESERVED = {"Target", "TARGETS", "keras", "partial", "floats", "free", "ints", "mask", "ring"}
RESERVED |= {"labels", "boxes"}
_OTHER_KINDS = re.compile("loss|objective|metric|score|optimi[sz]")


class LayerClass(NamedTuple):
    """For a loss or a metric, it may be a function."""

    name: str  # unique in the scan: the suite imports the class as this
    module: str
    attribute: str
    kind: str = LAYER


class ModuleContents(NamedTuple):
    classes: list[LayerClass]
    unreadable: dict[str, str]  # why each submodule or name did not import
    excluded: list[str]  # the classes and submodules that a pattern left out
    paths: dict[str, str]  # the import path of each class by its name, even of an excluded one


class _Exclusions:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self.unused = list(patterns)
        self.found: list[str] = []

    def leave_out(self, name: str, *other_names: str) -> bool:
        """A pattern for a module also stands for everything in it."""
        matching = [
            pattern
            for pattern in self._patterns
            if any(
                fnmatchcase(n, p) for n in (name, *other_names) for p in (pattern, f"{pattern}.*")
            )
        ]
        self.unused = [pattern for pattern in self.unused if pattern not in matching]
        self.found += [name] * bool(matching)
        return bool(matching)


def find_layer_classes(name: str, base: type, excluded: Sequence[str] = ()) -> ModuleContents:
    """List each class once, in the first module that exports it, preferring its own name."""
    root = import_named(name)
    # A module can be an alias of another package, as tensorflow.keras is.
    packages = {name.partition(".")[0], root.__name__.partition(".")[0]}
    unreadable: dict[str, str] = {}
    locations: dict[Any, tuple[str, str]] = {}
    exclusions = _Exclusions(excluded)
    for module, attribute, cls in _walk(name, root, base, packages, unreadable, exclusions):
        is_better_name = (
            cls in locations and locations[cls][0] == module and attribute == cls.__name__
        )
        if cls not in locations or is_better_name:
            locations[cls] = (module, attribute)
    if not locations and not exclusions.found:
        raise _nothing_to_scan(name, root, base, unreadable)
    counts = Counter(attribute for _, attribute in locations.values())
    classes, public = [], {}
    for cls, (module, attribute) in locations.items():
        is_ambiguous = counts[attribute] > 1 or attribute in RESERVED
        prefix = (module[len(name) + 1 :] or module).replace(".", "_") + "_" if is_ambiguous else ""
        paths = (f"{module}.{attribute}", f"{cls.__module__}.{cls.__name__}")
        # The path that a declared target of this class has, unless nobody should import from it.
        shortest = shortest_path(cls) or paths[0]
        is_private = any(map(_NOT_PUBLIC.fullmatch, shortest.split(".")))
        public[prefix + attribute] = paths[0] if is_private else shortest
        if not exclusions.leave_out(prefix + attribute, attribute, *paths):
            kind = kind_of_export(cls) or LAYER
            classes.append(LayerClass(prefix + attribute, module, attribute, kind))
    if exclusions.unused or not classes:
        pattern = exclusions.unused[:1]
        problem = f"{pattern[0]!r} matches nothing" if pattern else "leaves no class"
        raise ConformanceError(
            "bad-exclude",
            f"--exclude {problem} in {name}.",
            f"Name a class, or a module in full, such as {name}.extras. * matches any text.",
        )
    return ModuleContents(sorted(classes), unreadable, sorted(exclusions.found), public)


def require_present(name: str) -> None:
    """Catch a misspelt package before any framework is imported."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        import_named(name)


def _walk(
    name: str,
    module: ModuleType,
    base: type,
    packages: set[str],
    unreadable: dict[str, str],
    exclusions: _Exclusions,
    kinds: frozenset[str] = frozenset(KINDS),
) -> Iterator[tuple[str, str, Any]]:
    exported = set()
    for attribute, cls, kind in _exports(name, module, unreadable):
        is_usable = kind in kinds and (kind != LAYER or issubclass(cls, base))
        if is_usable and str(cls.__module__).partition(".")[0] in packages:
            is_model = any(parent.__name__ == "Model" for parent in getattr(cls, "__mro__", ()))
            exported |= set() if is_model else {kind}  # its models say nothing of its layers
            yield name, attribute, cls
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        # A package that exports some of a kind has chosen which of its files' ones are public.
        wanted = frozenset(KINDS) - (set() if child.ispkg else exported)
        is_worth_importing = LAYER in wanted or _OTHER_KINDS.search(child.name)
        if _NOT_PUBLIC.fullmatch(child.name) or not is_worth_importing:
            continue
        child_name = f"{name}.{child.name}"
        if not child.name.isidentifier() or exclusions.leave_out(child_name):
            continue
        if _is_compiled(child_name):
            continue
        try:
            imported = importlib.import_module(child_name)
        except (Exception, SystemExit) as error:
            unreadable[child_name] = describe_cause(error)
        else:
            yield from _walk(child_name, imported, base, packages, unreadable, exclusions, wanted)


def _is_compiled(module: str) -> bool:
    """A library of custom ops looks like a module, and loading it twice can end the process."""
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return False
    return spec is not None and isinstance(spec.loader, ExtensionFileLoader)


def _exports(
    name: str, module: ModuleType, unreadable: dict[str, str]
) -> Iterator[tuple[str, Any, str]]:
    for attribute in sorted(getattr(module, "__all__", None) or dir(module)):
        if attribute.startswith("_"):
            continue
        try:
            value = getattr(module, attribute)
        except Exception as error:  # a lazy module imports here
            unreadable[f"{name}.{attribute}"] = describe_cause(error)
            continue
        kind = kind_of_export(value)
        if kind is not None:
            yield attribute, value, kind


def _nothing_to_scan(
    name: str, root: ModuleType, base: type, unreadable: dict[str, str]
) -> ConformanceError:
    exported = [cls for _, cls, kind in _exports(name, root, {}) if kind == LAYER]
    borrowed = [cls for cls in exported if issubclass(cls, base) and cls is not base]
    hint = "Name the module or package that defines them."
    if any(c.__name__ == "Layer" and c is not base for cls in exported for c in cls.__mro__):
        change = "Unset" if "TF_USE_LEGACY_KERAS" in os.environ else "For tf-keras layers, set"
        hint = f"Its layers belong to another Keras than the one in use. {change} "
        hint += "TF_USE_LEGACY_KERAS=1; `conformance doctor` shows which is in use."
    elif unreadable:
        hint = "Mend its imports first. {} does not import: {}".format(*min(unreadable.items()))
    elif borrowed:
        hint = f"It only imports some, such as {borrowed[0].__name__}. {hint}"
    return ConformanceError(
        "no-layers", f"{name} defines no public layer class, loss, metric or optimizer.", hint
    )
