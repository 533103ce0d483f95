"""Find the public layer classes that a module or a package defines."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import pkgutil
import re
from collections import Counter
from importlib.machinery import ExtensionFileLoader
from types import ModuleType
from typing import Iterator, NamedTuple

from conformance.core.errors import ConformanceError
from conformance.core.wording import summary
from conformance.discovery.importing import import_named

_NOT_PUBLIC = re.compile(r"_.*|src|setup|conftest|tests?|testing|test_.*|.*_tests?|examples?")
# What a suite file defines besides the classes.
_RESERVED = {"Target", "TARGETS", "keras", "partial", "floats", "free", "ints", "length", "mask"}


class LayerClass(NamedTuple):
    name: str  # unique in the scan: the suite imports the class as this
    module: str
    attribute: str


class Census(NamedTuple):
    classes: list[LayerClass]
    unreadable: dict[str, str]  # why each submodule or name did not import


def take_census(name: str, base: type) -> Census:
    """Each class once, under the first public name that it has, which is its own if possible."""
    root = import_named(name)
    # A module such as tensorflow.keras stands for another package.
    packages = {name.partition(".")[0], root.__name__.partition(".")[0]}
    unreadable: dict[str, str] = {}
    homes: dict[type, tuple[str, str]] = {}
    for module, attribute, cls in _walk(name, root, base, packages, unreadable):
        is_better_name = cls in homes and homes[cls][0] == module and attribute == cls.__name__
        if cls not in homes or is_better_name:
            homes[cls] = (module, attribute)
    if not homes:
        raise _nothing_to_scan(name, root, base, unreadable)
    counts = Counter(attribute for _, attribute in homes.values())
    classes = []
    for module, attribute in homes.values():
        is_ambiguous = counts[attribute] > 1 or attribute in _RESERVED
        prefix = (module[len(name) + 1 :] or module).replace(".", "_") + "_" if is_ambiguous else ""
        classes.append(LayerClass(prefix + attribute, module, attribute))
    return Census(sorted(classes), unreadable)


def require_present(name: str) -> None:
    """Catch a misspelt package before any framework is imported."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        import_named(name)


def _walk(
    name: str, module: ModuleType, base: type, packages: set[str], unreadable: dict[str, str]
) -> Iterator[tuple[str, str, type]]:
    exports_layers = False
    for attribute, cls in _public_classes(name, module, unreadable):
        if issubclass(cls, base) and cls.__module__.partition(".")[0] in packages:
            exports_layers = True
            yield name, attribute, cls
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        # A package that exports layers has chosen which of its files' classes are public.
        if _NOT_PUBLIC.fullmatch(child.name) or (exports_layers and not child.ispkg):
            continue
        child_name = f"{name}.{child.name}"
        if not child.name.isidentifier() or _is_compiled(child_name):
            continue
        try:
            imported = importlib.import_module(child_name)
        except (Exception, SystemExit) as error:
            unreadable[child_name] = summary(error)
        else:
            yield from _walk(child_name, imported, base, packages, unreadable)


def _is_compiled(module: str) -> bool:
    """A library of custom ops looks like a module, and loading it twice can end the process."""
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return False
    return spec is not None and isinstance(spec.loader, ExtensionFileLoader)


def _public_classes(
    name: str, module: ModuleType, unreadable: dict[str, str]
) -> Iterator[tuple[str, type]]:
    for attribute in sorted(getattr(module, "__all__", None) or dir(module)):
        if attribute.startswith("_"):
            continue
        try:
            value = getattr(module, attribute)
        except Exception as error:  # a lazy module imports here
            unreadable[f"{name}.{attribute}"] = summary(error)
            continue
        if inspect.isclass(value) and hasattr(value, "call"):
            yield attribute, value


def _nothing_to_scan(
    name: str, root: ModuleType, base: type, unreadable: dict[str, str]
) -> ConformanceError:
    exported = [cls for _, cls in _public_classes(name, root, {})]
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
    return ConformanceError("no-layers", f"{name} defines no public layer class.", hint)
