"""Compare a policy's results with float32's, measuring only as much budget as it takes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Mapping

import numpy as np

from conformance.backends.protocol import Call, Run
from conformance.batches import AS_DECLARED, Variation
from conformance.engine.bench import Bench, in_float32, perturbed
from conformance.engine.outcome import Crash, Setup, Trial
from conformance.numerics import Array
from conformance.numerics.budget import MULTIPLE, Budget
from conformance.numerics.distance import Part, gradient_parts, newly_non_finite, output_parts
from conformance.numerics.formats import format_of
from conformance.vocabulary import MIXED_FLOAT16

INITIAL_LOSS_SCALE = 2.0**15
_LARGEST_LOSS_SCALE = 2.0**24
# A flipped tie is luck. A fault exceeds the budget on three draws out of four.
_DRAWS, _NEEDED = 4, 3
_FIRST_DRAW_RUNS = (1.0, 1.0, 1.0, MULTIPLE, MULTIPLE)
_LATER_DRAW_RUNS = (1.0, MULTIPLE)


@dataclass(frozen=True, eq=False)
class Deviation:
    name: str
    tensor: str
    kind: str
    error: float
    budget: float
    is_gradient: bool
    trial: Trial
    confirmed: bool  # beyond the budget, and not by luck

    @property
    def ratio(self) -> float:
        return self.error / self.budget if self.budget else math.inf if self.error else 0.0


@dataclass(frozen=True, eq=False)
class _Draw:
    trial: Trial
    parts: Mapping[str, Part]
    errors: Mapping[str, float]


class Comparison:
    """Outputs in one phase and, if asked, gradients. Outputs are cheaper, and so come first."""

    def __init__(
        self,
        bench: Bench,
        setup: Setup,
        training: bool,
        *,
        gradients: bool,
        variation: Variation = AS_DECLARED,
        draw: int = 0,
    ) -> None:
        self._bench, self._setup, self._policy = bench, setup, setup.policy
        self._training, self._variation, self._first_draw = training, variation, draw * _DRAWS
        self.trial, self.reference, self.result = self._pair(0, gradients)

    def deviations(self) -> list[Deviation]:
        outputs = self._judge(gradients=False)
        if any(deviation.confirmed for deviation in outputs) or not self.trial.call.loss_scale:
            return outputs
        return outputs + self._judge(gradients=True)

    def _pair(self, draw: int, gradients: bool) -> tuple[Trial, Run, Run]:
        bench = self._bench
        call = bench.rounded_call(
            self._policy, self._training, self._variation, self._first_draw + draw
        )
        call = replace(call, loss_scale=1.0 if gradients else None)
        reference = bench.run(in_float32(call))
        if not gradients or self._policy != MIXED_FLOAT16:
            trial = Trial(self._setup, call)
            return trial, reference, bench.run(trial)
        scale = _largest_useful_scale(reference)
        while True:
            trial = Trial(self._setup, replace(call, loss_scale=scale))
            result = bench.run(trial)
            if scale == 1 or not _overflowed(result.gradients, reference.gradients):
                return trial, reference, result
            scale = max(scale / 8, 1.0)

    def _draw(self, index: int, gradients: bool) -> _Draw:
        first = (self.trial, self.reference, self.result)
        trial, reference, result = self._pair(index, gradients) if index else first
        if gradients:
            parts = gradient_parts(reference.weight_gradients, reference.input_gradients)
        else:
            parts = output_parts(reference.outputs, format_of(self._policy))
            trial = Trial(trial.setup, replace(trial.call, loss_scale=None))
        values = result.gradients if gradients else result.outputs
        return _Draw(trial, {p.name: p for p in parts}, {p.name: p.distance(values) for p in parts})

    def _judge(self, gradients: bool) -> list[Deviation]:
        budget = Budget(format_of(self._policy))
        first = self._draw(0, gradients)
        draws = [first]

        def exceeds(name: str) -> int:
            allowed = budget.of(first.parts[name])
            return sum(draw.errors.get(name, 0.0) > allowed for draw in draws)

        def suspects() -> list[str]:
            draws_left = _DRAWS - len(draws)
            return [
                name
                for name, error in first.errors.items()
                if error > budget.of(first.parts[name]) and exceeds(name) + draws_left >= _NEEDED
            ]

        confirmed = [name for name, error in first.errors.items() if self._is_broken(name, error)]
        runs = _FIRST_DRAW_RUNS
        while not confirmed:
            measuring = bool(suspects())
            for index, multiple in enumerate(runs):
                # One perturbed run is too rough a measure to excuse an error.
                if suspects() or (measuring and len(draws) == 1 and multiple == 1):
                    self._measure(draws[-1], f"{len(draws)}/{index}", multiple, budget)
            confirmed = [name for name in suspects() if exceeds(name) >= _NEEDED]
            if confirmed or not suspects():
                break
            draws.append(self._draw(len(draws), gradients))
            runs = _LATER_DRAW_RUNS
        return [
            Deviation(
                name,
                part.tensor,
                part.kind,
                first.errors[name],
                budget.of(part),
                gradients,
                first.trial,
                name in confirmed,
            )
            for name, part in first.parts.items()
        ]

    def _is_broken(self, name: str, error: float) -> bool:
        """inf or NaN needs no budget. A shape that differs may still be a flipped tie."""
        wanted = {**self.reference.outputs, **self.reference.gradients}.get(name)
        found = {**self.result.outputs, **self.result.gradients}.get(name)
        reshaped = wanted is not None and found is not None and wanted.shape != found.shape
        return math.isinf(error) and not reshaped

    def _measure(self, draw: _Draw, label: str, multiple: float, budget: Budget) -> None:
        call: Call = draw.trial.call
        seed = self._bench.seed(f"perturbation {label}")
        try:
            run = self._bench.run(perturbed(call, self._policy, seed, multiple))
        except Crash:
            return  # the perturbation left the target's domain
        values = run.gradients if call.loss_scale else run.outputs
        for part in draw.parts.values():
            budget.record(part, part.distance(values), amplified=multiple > 1)


def _largest_useful_scale(reference: Run) -> float:
    """Where dynamic scaling would settle, as far as the float32 gradients tell."""
    finite = (np.abs(g[np.isfinite(g)]) for g in reference.gradients.values())
    largest = max((float(g.max()) for g in finite if g.size), default=0.0)
    fitting = 2.0 ** math.floor(math.log2(2.0**14 / largest)) if largest else math.inf
    # The scale grows, in time, while gradients leave room.
    ceiling = min(max(INITIAL_LOSS_SCALE, fitting / 2**8), _LARGEST_LOSS_SCALE)
    return min(max(fitting, 1.0), ceiling)


def _overflowed(values: Mapping[str, Array], reference: Mapping[str, Array]) -> bool:
    return any(newly_non_finite(values[n], r).any() for n, r in reference.items() if n in values)
