"""Which distribution holds a module, and which versions are installed."""

from __future__ import annotations

import functools
import inspect
import sys
from contextlib import suppress
from itertools import accumulate
from typing import Any, Iterable, Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from conformance.core.shadowing import NAME
from conformance.core.targets import Target, unwrap

if sys.version_info >= (3, 11):
    from importlib import metadata
else:
    import importlib_metadata as metadata


@functools.lru_cache(maxsize=None)
def _distributions() -> Mapping[str, list[str]]:
    found: Mapping[str, list[str]] = metadata.packages_distributions()
    return found


def distribution_of(module: str) -> str:
    """The distribution's name, or the top-level module's for code that is not installed."""
    top = module.partition(".")[0]
    if top == NAME:  # a project's own, since our classes are in keras_conformance
        return top
    names = sorted(filter(None, _distributions().get(top, ())), key=len)
    return canonicalize_name(names[0]) if names else top


def modules_of(library: str) -> list[str]:
    wanted = canonicalize_name(library)
    installed = [top for top in _distributions() if distribution_of(top) == wanted]
    return installed or [library.replace("-", "_")]


def declared_library(target: Target) -> str | None:
    """The target's library, where that is known without building it."""
    maker = unwrap(target.build)
    if target.library is None and inspect.isclass(maker):
        return distribution_of(maker.__module__)
    return target.library


def import_path(target: Target) -> str | None:
    """The shortest one, if the target is declared with a class of its own library."""
    cls = unwrap(target.build)
    if not inspect.isclass(cls) or declared_library(target) != distribution_of(cls.__module__):
        return None
    return shortest_path(cls)


def shortest_path(cls: Any) -> str | None:
    """That of a class or a function, among the modules that hold its own."""
    name, steps = cls.__name__, str(cls.__module__).split(".")
    # Libraries export what they keep under these from packages of the same layout.
    public = [step for step in steps if step not in ("src", "_src", "python")]
    for parts in (public, steps):
        for module in accumulate(parts, "{}.{}".format):
            with suppress(Exception):  # a lazy module imports here
                if getattr(sys.modules.get(module), name, None) is cls:
                    return f"{module}.{name}"
    return None


def likely_library(target: Target) -> str:
    """For a target that could not be built, the home of its build function has to do."""
    module = getattr(unwrap(target.build), "__module__", None) or "unknown"
    return declared_library(target) or distribution_of(module)


@functools.lru_cache(maxsize=None)
def version_of(distribution: str) -> str | None:
    try:
        return str(metadata.version(distribution))
    except (metadata.PackageNotFoundError, ValueError):
        return None


def versions_of(distributions: Iterable[str]) -> dict[str, str]:
    versions = {name: version_of(name) for name in sorted(set(distributions))}
    return {name: version for name, version in versions.items() if version}


def unmet(requirements: Iterable[Requirement]) -> str | None:
    """Why the first requirement that is not met is not."""
    for requirement in requirements:
        if requirement.marker is not None and not requirement.marker.evaluate():
            continue
        version = version_of(requirement.name)
        if version is None:
            return f"Needs {requirement}, which is not installed."
        if not requirement.specifier.contains(version, prereleases=True):
            return f"Needs {requirement}; {version} is installed."
    return None
