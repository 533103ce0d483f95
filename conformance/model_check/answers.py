"""One policy's answer: which layers must stay in float32, and the code that keeps them so."""

from __future__ import annotations

import json
from typing import Any, Mapping, NamedTuple, Sequence

from conformance.backends import keras_adapter
from conformance.backends.paths import is_within, outermost
from conformance.backends.tensors import dtype_of, shape_of
from conformance.core.shadowing import import_statement
from conformance.core.wording import call_text, first_of
from conformance.model_check.cells import DECISIVE, ModelRunner, breaks
from conformance.model_check.mixed_run import MixedRun
from conformance.model_check.subject import Subject
from conformance.models.layers import NARROW, sublayers
from conformance.results.cells import Cell
from conformance.results.summary import (
    NO_VERDICT,
    NOT_SAFE,
    SAFE,
    SAFE_WITH_FLOAT32,
    Answer,
    answer_from_cells,
)
from conformance.runner.process_crashes import did_not_finish
from conformance.workarounds.sublayers import SublayerSearch

_MOST_ATTEMPTS = 12


class AnswerSearch:
    def __init__(
        self, subject: Subject, runner: ModelRunner, mixed_run: MixedRun, policy: str
    ) -> None:
        self._subject, self._runner = subject, runner
        self._mixed_run, self._policy = mixed_run, policy
        self._layers = sublayers(subject.original.model)
        self._tried: dict[tuple[str, ...], list[Cell]] = {}

    def answer(
        self, whole: list[Cell], faulty: Sequence[str], out_of_range: Sequence[str]
    ) -> Answer:
        whole = [cell for cell in whole if cell.policy == self._policy and cell.check in DECISIVE]
        self._tried[()] = whole
        broken = next(filter(breaks, whole), None)
        unknown = None if broken else _missing_verdict(whole)
        if unknown is None and not broken and not self._takes_policy(()):
            unknown = "No layer takes the policy: the model's code asks for float32 throughout."
        # The model may lack a verdict only because a layer hangs, and does not in float32.
        is_mended = any(map(did_not_finish, whole)) and faulty and self._works(faulty)
        if unknown is not None and not (is_mended and self._takes_policy(self._ordered(faulty))):
            return Answer(self._policy, NO_VERDICT, reason=unknown)
        if not broken and not faulty:
            return Answer(self._policy, SAFE, matmul_share_16bit=_share(whole))
        kept = self._needed(list(faulty), out_of_range, broken)
        if kept is None or not self._takes_policy(kept):
            cause = broken.message if broken else f"{', '.join(faulty)} fails."
            reason = f"{cause} No set of layers in float32 was found that mends it, short of all."
            return Answer(self._policy, NOT_SAFE, reason=reason)
        share = _share(self._tried[tuple(kept)])
        return Answer(self._policy, SAFE_WITH_FLOAT32, tuple(kept), matmul_share_16bit=share)

    def _needed(
        self, faulty: list[str], out_of_range: Sequence[str], broken: Cell | None
    ) -> list[str] | None:
        """The faulty layers, and any more that the whole model needs."""
        if self._works(faulty):
            return self._ordered(faulty)
        free = [p for p in self._layers if p and not any(is_within(p, own) for own in faulty)]
        seen_in = broken.location.sublayer if broken and broken.location else None
        suspects = [path for path in out_of_range if path in free]
        if suspects and self._works([*faulty, *suspects]):
            free = [path for path in free if any(is_within(path, other) for other in suspects)]
        search = SublayerSearch(free, lambda more: self._works([*faulty, *more]), _MOST_ATTEMPTS)
        more = search.run(seen_in or self._mixed_run.last_called)
        return None if more is None else self._ordered([*faulty, *more])

    def _works(self, paths: Sequence[str]) -> bool:
        kept = tuple(self._ordered(paths))
        if kept not in self._tried:
            self._runner.plan.progress(f"Trying {self._policy} with {first_of(kept, 3)} in float32")
            self._runner.free_memory()
            self._tried[kept] = self._runner.decisive_cells(
                self._subject.target(kept), self._policy, kept
            )
        return (
            not any(map(breaks, self._tried[kept])) and _missing_verdict(self._tried[kept]) is None
        )

    def _ordered(self, paths: Sequence[str]) -> list[str]:
        """In the model's order, and without those that another one holds."""
        return outermost([path for path in self._layers if path in paths])

    def _takes_policy(self, kept: Sequence[str]) -> bool:
        """Whether any work is left in 16 bits: a matrix product, or an innermost layer's."""
        if _share(self._tried[tuple(kept)]):
            return True
        holders = {path.rsplit(".", n)[0] for path in self._layers for n in (1, 2) if "." in path}
        return any(
            self._mixed_run.policies.get(path, self._policy) in NARROW
            for path in self._layers
            if path not in holders
            and (path or len(self._layers) == 1)
            and not any(is_within(path, other) for other in kept)
        )


def _missing_verdict(cells: Sequence[Cell]) -> str | None:
    return answer_from_cells(cells[0].policy, cells).reason


def _share(cells: Sequence[Cell]) -> float | None:
    shares = (cell.measurements.get("matmul_share_16bit") for cell in cells)
    return next((share for share in shares if share is not None), None)


class Source(NamedTuple):
    """How the user's own code gets the model."""

    imports: Sequence[str] = ()
    statement: str = ""
    expression: str = "model"


def rebuilding_lines(source: Source, inputs: Any, policy: str, kept: Sequence[str]) -> list[str]:
    """`inputs` is for a model whose copy must be called before it has its weights."""
    imports = {import_statement(), keras_adapter().keras_import}
    arguments = [source.expression]
    if inputs is not None:
        imports.add("import numpy as np")
        arguments.append(f"inputs={_zeros(inputs)}")
    if kept:
        arguments.append(f"keep_float32={json.dumps(list(kept))}")
    return [
        *sorted({*imports, *source.imports}),
        "",
        *filter(None, [source.statement]),
        f'{keras_adapter().keras_name}.mixed_precision.set_global_policy("{policy}")',
        call_text("model = conformance.rebuild", arguments),
    ]


def _zeros(batch: Any) -> str:
    """The call only makes the weights, so any values do."""
    if isinstance(batch, Mapping):
        return f"{{{', '.join(f'{json.dumps(k)}: {_zeros(v)}' for k, v in batch.items())}}}"
    if isinstance(batch, (list, tuple)):
        items = ", ".join(map(_zeros, batch))
        return f"[{items}]" if isinstance(batch, list) else f"({items},)"
    dtype = dtype_of(batch).replace("string", "str")
    return f'np.zeros({shape_of(batch)}, "{dtype}")'
