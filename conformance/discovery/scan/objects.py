"""Choose the classes whose objects a constructor's parameter may take."""

from __future__ import annotations

import inspect
import re
from typing import Iterator, Sequence

from conformance.discovery.scan.description import Description, Parameter, describe_argument
from conformance.discovery.scan.usual_values import WIDTHS, by_name

_COMMON_WORDS = {"the", "and", "for", "that", "with", "layer", "model", "keras", "instance"}
_LEAST_SHARED_WORDS = 2


def named_in(text: str, description: Description, parameter: str = "") -> Iterator[str]:
    """The package's classes that the text names. A subclass stands for an abstract one."""
    classes = description.package.classes
    declared = getattr(description.cls, f"{parameter}_class", None)
    names = [*re.findall(r"\b[A-Z]\w+", text), getattr(declared, "__name__", "")]
    names += [f"{description.class_name}Config"] * (parameter == "config")
    for name in filter(classes.__contains__, names):
        kin = (other for other in sorted(classes) if issubclass(classes[other], classes[name]))
        yield from filter(lambda other: _is_usable(other, description), (name, *kin))


def having(attributes: Sequence[str], description: Description) -> Iterator[str]:
    """The package's classes that have these as methods, or as their constructor's parameters."""
    package = description.package
    wanted = {name for name in attributes if not hasattr(package.layer_base, name)}
    for name in sorted(package.classes) if wanted else ():
        if _is_usable(name, description):
            settings = describe_argument(name, package).settings
            if all(a in settings or hasattr(package.classes[name], a) for a in wanted):
                yield name


def layers_like(parameter: Parameter, description: Description) -> list[str]:
    """Source for the layer that the package uses most, of those whose inputs are described alike.

    It is given in several widths, since the result may be features, groups or one score.
    """
    package, wanted = description.package, _words(f"{parameter.name} {parameter.doc}")
    ranked = []
    for name, cls in sorted(package.classes.items()):
        shared = wanted & _words(getattr(getattr(cls, "call", None), "__doc__", None) or "")
        is_alike = issubclass(cls, package.layer_base) and len(shared) >= _LEAST_SHARED_WORDS
        if is_alike and _is_usable(name, description):
            required = [p for p in describe_argument(name, package).constructor if p.is_required]
            if len(required) == 1 and required[0].is_named(WIDTHS):
                ranked.append((package.mentions(name), name, required[0].name))
    if not ranked:
        return []
    _, name, width = max(ranked)
    layer = describe_argument(name, package)
    return [layer.construction({width: text}) for text in (by_name(width)[0], "2", "1")]


def _is_usable(name: str, description: Description) -> bool:
    cls = description.package.classes[name]
    return cls is not description.cls and not inspect.isabstract(cls)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]{3,}", text.lower())) - _COMMON_WORDS
