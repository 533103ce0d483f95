"""What a scan found, for each class and in all."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Mapping, NamedTuple, Sequence

from conformance.core.kinds import LAYER
from conformance.discovery.importing import LayerClass

_NAME = re.compile(r'\ATarget\(\s*"(\\.|[^"\\])*')  # up to its closing quote


class TargetText(NamedTuple):
    source: str
    definitions: Sequence[str] = ()  # the sizes and the functions that it names
    imports: Sequence[LayerClass] = ()  # the classes that it builds as arguments


@dataclass
class ClassResult:
    layer: LayerClass
    targets: list[TargetText] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # why the class or an argument has no target
    draft: TargetText | None = None  # to be completed by hand, if there is no target
    is_abstract: bool = False

    @property
    def reasons(self) -> list[str]:
        """The gaps, each starting with the class's name."""
        name = self.layer.name
        return [g if g.startswith((f"{name}(", f"{name}:")) else f"{name}: {g}" for g in self.gaps]


@dataclass(frozen=True)
class Scan:
    module: str
    keras_import: str
    results: list[ClassResult]
    unreadable: dict[str, str]
    unsearched: Sequence[str] = ()  # the classes that an interruption left out
    excluded: Sequence[str] = ()  # the classes and modules that the user left out
    paths: Mapping[str, str] = field(default_factory=dict)  # of the classes, by name

    @property
    def public(self) -> dict[str, str]:
        """The classes that coverage is counted against. Excluding one does not raise it."""
        abstract = {result.layer.name for result in self.abstract}
        return {name: path for name, path in sorted(self.paths.items()) if name not in abstract}

    def qualified(self) -> Scan:
        """With the module after each target's name, as in `Dense[keras.layers]`."""

        def renamed(target: TargetText) -> TargetText:
            return target._replace(source=_NAME.sub(rf"\g<0>[{self.module}]", target.source))

        results = [replace(one, targets=[*map(renamed, one.targets)]) for one in self.results]
        return replace(self, results=results)

    @property
    def covered(self) -> list[ClassResult]:
        return [result for result in self.results if result.targets]

    @property
    def uncovered(self) -> list[ClassResult]:
        return [result for result in self.results if not result.targets and not result.is_abstract]

    @property
    def abstract(self) -> list[ClassResult]:
        return [result for result in self.results if result.is_abstract]

    @property
    def coverage(self) -> str:
        shares = []
        for are_layers, noun in (
            (True, "layer classes"),
            (False, "losses, metrics and optimizers"),
        ):
            covered, missed = (
                sum((result.layer.kind == LAYER) == are_layers for result in results)
                for results in (self.covered, self.uncovered)
            )
            total = covered + missed + are_layers * len(self.unsearched)
            shares += [f"{covered} of {total} {noun} ({100 * covered // total}%)"] if total else []
        share = " and ".join(shares) or "nothing"
        return f"{share} before the search was interrupted" if self.unsearched else share
