"""What a layer class says about itself: its parameters, their annotations and their docs."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.guesses import OPTIONS
from conformance.discovery.scan.package import Package

REQUIRED = inspect.Parameter.empty
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_GENERIC_DOCS = ("Layer", "Model", "Module", "Operation", "object")


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any = REQUIRED
    annotation: str = ""
    doc: str = ""
    keyword_only: bool = False

    @property
    def is_required(self) -> bool:
        return self.default is REQUIRED

    def is_named(self, pattern: str) -> bool:
        return re.fullmatch(pattern, self.name.lower()) is not None


@dataclass(frozen=True)
class Description:
    name: str
    cls: type
    package: Package
    docstring: str
    constructor: Sequence[Parameter]
    inherited: Sequence[Parameter]  # what `**kwargs` may hand to a base class
    call: Sequence[Parameter]
    call_method: Any
    takes_options: bool  # its constructor has `**kwargs`

    @property
    def class_name(self) -> str:
        return self.cls.__name__

    @property
    def takes_training(self) -> bool:
        return any(p.name == "training" for p in self.call)

    @property
    def settings(self) -> dict[str, Parameter]:
        return {p.name: p for p in (*reversed(self.inherited), *self.constructor)}

    @property
    def prose(self) -> str:
        return docstrings.prose(self.docstring)

    @property
    def tensors(self) -> list[Parameter]:
        """The call's parameters that must be given: the first, and those without a default."""
        given = [p for p in self.call if p.name != "training"]
        return given[:1] + [p for p in given[1:] if p.is_required]

    @property
    def input_doc(self) -> str:
        shape = " ".join(docstrings.input_section(self.docstring).split())
        # "Arbitrary" goes on to describe the `input_shape` keyword, which is not the input.
        return f"{self.tensors[0].doc} {shape.partition('Arbitrary')[0]}".strip()

    def construction(self, arguments: Mapping[str, str]) -> str:
        """The source that makes one of these as an argument of another class."""
        is_layer = issubclass(self.cls, self.package.layer_base)
        texts = [f"{name}={text}" for name, text in arguments.items()]
        return f"{self.name}({', '.join(texts + [OPTIONS] * (is_layer and self.takes_options))})"


def describe_argument(name: str, package: Package) -> Description:
    """One of the package's classes, which is to be built and never called."""
    return describe(name, package.classes[name], None, package)


def describe(name: str, cls: type, call_method: Any, package: Package) -> Description:
    base = package.layer_base if issubclass(cls, package.layer_base) else object
    ancestors = [c for c in cls.__mro__ if issubclass(c, base) and c is not base]
    documented = [c for c in ancestors if c is cls or c.__name__ not in _GENERIC_DOCS]
    docstring = next((inspect.cleandoc(c.__doc__) for c in documented if c.__doc__), "")
    initializers = [vars(c)["__init__"] for c in ancestors if "__init__" in vars(c)]
    chain: list[list[Parameter]] = []
    for initializer in initializers:
        chain.append(_parameters(initializer, docstring))
        if not _takes_options(initializer):
            break
    call = _parameters(call_method, docstring)
    if any(p.kind in _VARIADIC for p in _signature(call_method)[:1]):
        call.insert(0, Parameter("inputs"))
    inherited = [p for parameters in chain[1:] for p in parameters]
    own, takes_options = chain[0] if chain else [], all(map(_takes_options, initializers[:1]))
    return Description(
        name, cls, package, docstring, own, inherited, call, call_method, takes_options
    )


def describe_function(name: str, function: Any, package: Package, skipped: int) -> Description:
    """Its settings, which follow its first `skipped` parameters, stand for a constructor's."""
    docstring = inspect.cleandoc(function.__doc__ or "")
    settings = _parameters(function, docstring, skipped)
    return Description(name, function, package, docstring, settings, (), (), None, False)


def _takes_options(method: Any) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in _signature(method))


def _signature(method: Any, skipped: int = 1) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(method).parameters.values())[skipped:]
    except (TypeError, ValueError):
        return []


def _parameters(method: Any, class_docstring: str, skipped: int = 1) -> list[Parameter]:
    own = inspect.cleandoc(method.__doc__ or "") if method else ""
    return [
        Parameter(
            p.name,
            p.default,
            _annotation(p),
            docstrings.entry(own, p.name) or docstrings.entry(class_docstring, p.name),
            p.kind is p.KEYWORD_ONLY,
        )
        for p in _signature(method, skipped)
        if p.kind not in _VARIADIC
    ]


def _annotation(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return ""
    return annotation.__name__ if type(annotation) is type else str(annotation)
