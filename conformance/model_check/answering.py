"""Decide one policy's answer, by trying the whole model with layers in float32."""

from __future__ import annotations

from typing import Sequence

from conformance.backends.paths import is_within, outermost
from conformance.core.wording import first_of
from conformance.model_check.arrivals import Arrivals
from conformance.model_check.judging import Judge, breaks
from conformance.model_check.plan import DECISIVE
from conformance.model_check.subject import Subject
from conformance.models.layers import NARROW, sublayers
from conformance.results.cells import ERROR, SKIP, Cell
from conformance.results.summary import NO_VERDICT, NOT_SAFE, SAFE, SAFE_WITH_FLOAT32, Answer
from conformance.workarounds.sublayers import SublayerSearch

_MOST_ATTEMPTS = 12


class Answerer:
    def __init__(self, subject: Subject, judge: Judge, arrivals: Arrivals, policy: str) -> None:
        self._subject, self._judge, self._arrivals, self._policy = subject, judge, arrivals, policy
        self._layers = sublayers(subject.original.model)
        self._tried: dict[tuple[str, ...], list[Cell]] = {}

    def answer(self, whole: list[Cell], faulty: Sequence[str], strained: Sequence[str]) -> Answer:
        whole = [cell for cell in whole if cell.policy == self._policy and cell.check in DECISIVE]
        self._tried[()] = whole
        broken = next(filter(breaks, whole), None)
        doubt = None if broken else _doubt(whole)
        if doubt is None and not broken and not self._takes_policy(()):
            doubt = "No layer takes the policy: the model's code asks for float32 throughout."
        if doubt is not None:
            return Answer(self._policy, NO_VERDICT, reason=doubt)
        if not broken and not faulty:
            return Answer(self._policy, SAFE, matmul_share_16bit=_share(whole))
        kept = self._needed(list(faulty), strained, broken)
        if kept is None or not self._takes_policy(kept):
            cause = broken.message if broken else f"{', '.join(faulty)} fails."
            reason = f"{cause} No set of layers in float32 was found that mends it, short of all."
            return Answer(self._policy, NOT_SAFE, reason=reason)
        share = _share(self._tried[tuple(kept)])
        return Answer(self._policy, SAFE_WITH_FLOAT32, tuple(kept), matmul_share_16bit=share)

    def _needed(
        self, faulty: list[str], strained: Sequence[str], broken: Cell | None
    ) -> list[str] | None:
        """The faulty layers, and any more that the whole model needs."""
        if self._works(faulty):
            return self._ordered(faulty)
        free = [p for p in self._layers if p and not any(is_within(p, own) for own in faulty)]
        seen_in = broken.location.sublayer if broken and broken.location else None
        suspects = [path for path in strained if path in free]
        if suspects and self._works([*faulty, *suspects]):
            free = [path for path in free if any(is_within(path, other) for other in suspects)]
        search = SublayerSearch(free, lambda more: self._works([*faulty, *more]), _MOST_ATTEMPTS)
        more = search.run(seen_in or self._arrivals.last_called)
        return None if more is None else self._ordered([*faulty, *more])

    def _works(self, paths: Sequence[str]) -> bool:
        kept = tuple(self._ordered(paths))
        if kept not in self._tried:
            self._judge.plan.progress(f"Trying {self._policy} with {first_of(kept, 3)} in float32")
            self._judge.forget()
            self._tried[kept] = self._judge.trial(self._subject.target(kept), self._policy)
        return not any(map(breaks, self._tried[kept])) and _doubt(self._tried[kept]) is None

    def _ordered(self, paths: Sequence[str]) -> list[str]:
        """In the model's order, and without those that another one holds."""
        return outermost([path for path in self._layers if path in paths])

    def _takes_policy(self, kept: Sequence[str]) -> bool:
        """Whether any work is left in 16 bits: a matrix product, or an innermost layer's."""
        if _share(self._tried[tuple(kept)]):
            return True
        holders = {path.rsplit(".", n)[0] for path in self._layers for n in (1, 2) if "." in path}
        return any(
            self._arrivals.policies.get(path, self._policy) in NARROW
            for path in self._layers
            if path not in holders
            and (path or len(self._layers) == 1)
            and not any(is_within(path, other) for other in kept)
        )


def _doubt(cells: Sequence[Cell]) -> str | None:
    """Only `gradient` may be skipped, as it is for a model that has none in float32 either."""
    for cell in cells:
        if cell.status == ERROR or (cell.status == SKIP and cell.check != "gradient"):
            return f"{cell.check}: {cell.message}"
    return None


def _share(cells: Sequence[Cell]) -> float | None:
    shares = (cell.measurements.get("matmul_share_16bit") for cell in cells)
    return next((share for share in shares if share is not None), None)
