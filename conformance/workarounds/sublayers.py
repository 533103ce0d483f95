"""Find the sublayers to keep in float32: none that can be dropped, and as deep as works."""

from __future__ import annotations

from typing import Callable, Iterable, Sequence

from conformance.backends.paths import is_within, outermost

Paths = Sequence[str]


class SublayerSearch:
    """After `most_attempts` it looks no deeper, but still drops the sublayers that are spare."""

    def __init__(
        self, paths: Iterable[str], works: Callable[[Paths], bool], most_attempts: int
    ) -> None:
        self._most_attempts = most_attempts
        self._paths = list(dict.fromkeys(paths))
        self._try = works
        self._tried: dict[tuple[str, ...], bool] = {(): False}

    def run(self, suspect: str) -> list[str] | None:
        """`suspect` is the sublayer in which the fault was seen, or "" for the root."""
        around = sorted((p for p in self._paths if is_within(suspect, p)), key=len, reverse=True)
        starts = (*([path] for path in around), self._children(""))
        kept = next((start for start in starts if self._works(start)), None)
        if kept is None:
            return None
        kept = self._reduced(kept, [])
        pending = list(kept)
        while pending and len(self._tried) < self._most_attempts:
            parent = pending.pop(0)
            others, children = [path for path in kept if path != parent], self._children(parent)
            if children and self._works(others + children):
                needed = self._reduced(children, others)
                kept, pending = others + needed, pending + needed
        return self._ordered(self._without_spares(kept))

    def _works(self, paths: Paths) -> bool:
        key = tuple(self._ordered(paths))
        if key not in self._tried:
            self._tried[key] = self._try(key)
        return self._tried[key]

    def _ordered(self, paths: Paths) -> list[str]:
        return [path for path in self._paths if path in paths]

    def _children(self, parent: str) -> list[str]:
        return outermost([p for p in self._paths if p != parent and is_within(p, parent)])

    def _reduced(self, candidates: list[str], fixed: list[str]) -> list[str]:
        """Drop halves, then quarters: most sublayers are blameless."""
        size = len(candidates)
        while size > 1:
            size = (size + 1) // 2
            for chunk in [candidates[i : i + size] for i in range(0, len(candidates), size)]:
                rest = [path for path in candidates if path not in chunk]
                candidates = rest if self._works(fixed + rest) else candidates
        return candidates

    def _without_spares(self, kept: list[str]) -> list[str]:
        """Dropping one can make another spare, since each brings casts of its own."""
        for path in kept:
            rest = [other for other in kept if other != path]
            if self._works(rest):
                return self._without_spares(rest)
        return kept
