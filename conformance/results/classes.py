"""Which class a target is a variant of. Only its declaration decides, and never how it ran."""

from __future__ import annotations

import re
from collections import Counter
from typing import Collection, Iterable, Mapping

# What follows the class in a target's name: its arguments, a test's parameters, a capture's digest.
_VARIANT = re.compile(r"(?<=.)([(\[].*|\.[0-9a-f]{8})\Z", re.DOTALL)


def class_in_name(target: str) -> str:
    return _VARIANT.sub("", target)


def class_names(paths: Mapping[str, str | None]) -> dict[str, str]:
    """From each target's import path, if any, to its class. Namesakes go by their whole paths."""
    shared = _shared_names(filter(None, paths.values()))

    def name(path: str) -> str:
        return path if _last(path) in shared else _last(path)

    return {target: name(path) if path else class_in_name(target) for target, path in paths.items()}


def unchecked(public: Collection[str], checked: Mapping[str, str | None]) -> list[str]:
    """The public import paths that no target stands for. `checked` has each target's own path."""
    paths, names = set(checked.values()), set(class_names(checked).values()) - _shared_names(public)
    return sorted(path for path in public if path not in paths and _last(path) not in names)


def _shared_names(paths: Iterable[str]) -> set[str]:
    return {name for name, count in Counter(map(_last, set(paths))).items() if count > 1}


def _last(path: str) -> str:
    return path.rpartition(".")[2]
