"""Compare a policy's results with float32's, measuring only as much budget as it takes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Callable, Iterable, Mapping

from conformance.backends.protocol import Run
from conformance.core.policies import FLOAT32, POLICY
from conformance.execution.invocations import Crash, Invocation, Setup, in_float32, perturbed
from conformance.execution.session import TargetSession
from conformance.numerics.batches import AS_DECLARED, Variation
from conformance.numerics.budget import MULTIPLE, Budget, gradient_parts
from conformance.numerics.distance import (
    Part,
    finite_entries,
    first_overflow,
    largest_magnitude,
    output_parts,
)
from conformance.numerics.formats import format_of

INITIAL_LOSS_SCALE = 2.0**15
_LARGEST_LOSS_SCALE = 2.0**24
# A flipped tie is luck. A fault exceeds the budget on three draws out of four.
_DRAWS, _NEEDED = 4, 3
_FIRST_DRAW_RUNS: tuple[float, ...] = (1.0, 1.0, 1.0, MULTIPLE, MULTIPLE)
_LATER_DRAW_RUNS = (1.0, MULTIPLE)
# Loss scales that are no powers of two change how the backward pass rounds, and nothing else.
_ROUNDING_SCALES = (1.1, 1.4, 1.7)
# A result that a few of float32's own roundoffs move by this much is noise, not a reference.
_UNRESOLVED = 0.1


@dataclass(frozen=True, eq=False)
class Deviation:
    name: str
    tensor: str
    kind: str
    error: float
    budget: float
    is_gradient: bool
    invocation: Invocation
    confirmed: bool  # beyond the budget, and not by luck

    @property
    def ratio(self) -> float:
        return self.error / self.budget if self.budget else math.inf if self.error else 0.0


@dataclass(frozen=True, eq=False)
class _Draw:
    index: int
    invocation: Invocation
    parts: Mapping[str, Part]
    errors: Mapping[str, float]

    def without(self, names: set[str]) -> _Draw:
        return replace(self, errors={n: e for n, e in self.errors.items() if n not in names})


class Comparison:
    """Outputs in one phase and, if asked, gradients. Outputs are cheaper, and so come first."""

    def __init__(
        self,
        session: TargetSession,
        setup: Setup,
        training: bool,
        *,
        gradients: bool,
        variation: Variation = AS_DECLARED,
        draw: int = 0,
        usual_gradients: Mapping[str, float] | None = None,
    ) -> None:
        self._usual_gradients = usual_gradients
        self._session, self._setup, self._policy = session, setup, setup.policy
        self._training, self._variation, self._first_draw = training, variation, draw * _DRAWS
        self.invocation, self.reference, self.result = self._pair(0, gradients)

    def deviations(self) -> list[Deviation]:
        """Ask once: it lets go of the weight gradients in `result`."""
        outputs = self._judge(gradients=False)
        if any(deviation.confirmed for deviation in outputs) or not self.invocation.call.loss_scale:
            return outputs
        return outputs + self._judge(gradients=True)

    def _pair(self, draw: int, gradients: bool) -> tuple[Invocation, Run, Run]:
        session = self._session
        call = session.rounded_call(
            self._policy, self._training, self._variation, self._first_draw + draw
        )
        call = replace(call, loss_scale=1.0 if gradients else None)
        reference = self._in_float32(draw, gradients, "reference", lambda: in_float32(call))
        if not gradients or not POLICY[self._policy].needs_loss_scaling:
            invocation = Invocation(self._setup, call)
            return invocation, reference, session.run(invocation)
        scale = _largest_useful_scale(reference)
        while True:
            invocation = Invocation(self._setup, replace(call, loss_scale=scale))
            result = session.run(invocation)
            if scale == 1 or first_overflow(result.gradients, reference.gradients) is None:
                return invocation, reference, result
            scale = max(scale / 8, 1.0)
            del result  # each set of gradients is as large as the model

    def _in_float32(
        self, draw: int, gradients: bool, purpose: str, invocation: Callable[[], Invocation]
    ) -> Run:
        call = (self._policy, self._training, self._variation, self._first_draw + draw, gradients)
        return self._session.reference((*call, purpose), invocation)

    def _draw(self, index: int, gradients: bool) -> _Draw:
        first = (self.invocation, self.reference, self.result)
        invocation, reference, result = self._pair(index, gradients) if index else first
        precision = format_of(self._policy)
        if gradients:
            parts = gradient_parts(
                reference.weight_gradients,
                reference.input_gradients,
                precision,
                self._usual_gradients,
            )
        else:
            parts = output_parts(reference.outputs, precision, result.outputs)
            invocation = Invocation(invocation.setup, replace(invocation.call, loss_scale=None))
        values = result.gradients if gradients else result.outputs
        errors = {part.name: part.distance(values) for part in parts}
        return _Draw(index, invocation, {part.name: part for part in parts}, errors)

    def _judge(self, gradients: bool) -> list[Deviation]:
        budget = Budget(format_of(self._policy))
        first = self._draw(0, gradients)
        draws = [first]
        if gradients:  # their errors are known, and the runs to come need the room
            self.result = replace(self.result, weight_gradients={})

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

        confirmed = [name for name, error in first.errors.items() if math.isinf(error)]
        for scale in _ROUNDING_SCALES if gradients and not confirmed else ():
            if suspects():  # a further run could only widen the budget
                first = first.without(self._measure_cancellation(first, scale, budget))
        runs = _FIRST_DRAW_RUNS
        while not confirmed:
            measuring = bool(suspects())
            for index, multiple in enumerate(runs):
                # One perturbed run is too rough a measure to excuse an error.
                if suspects() or (measuring and len(draws) == 1 and multiple == 1):
                    self._measure(draws[-1], f"{len(draws)}/{index}", multiple, budget)
            doubtful = (first.parts[name] for name in suspects())
            if len(draws) == 1 and any(p.exceeds_share(budget.of(p), 1.0) for p in doubtful):
                first = first.without(self._unresolved(first))
            confirmed = [name for name in suspects() if exceeds(name) >= _NEEDED]
            if confirmed or not suspects():
                break
            draws[-1] = replace(draws[-1], parts={})  # only its errors count from here on
            draws.append(self._draw(len(draws), gradients))
            runs = _LATER_DRAW_RUNS
        return [
            _deviation(first, name, budget, gradients, name in confirmed) for name in first.errors
        ]

    def _measure(self, draw: _Draw, label: str, multiple: float, budget: Budget) -> None:
        purpose = f"perturbation {label}"

        def invocation() -> Invocation:
            return perturbed(
                draw.invocation.call, self._policy, self._session.seed(purpose), multiple
            )

        for part, change in self._changes(draw, purpose, invocation):
            budget.record(part, change, amplified=multiple > 1)

    def _measure_cancellation(self, draw: _Draw, scale: float, budget: Budget) -> set[str]:
        """Returns the gradients that are nothing but rounding noise in float32."""
        changes = self._changes(
            draw, f"scale {scale}", lambda: in_float32(draw.invocation.call, scale)
        )
        for part, noise in changes:
            budget.record_cancellation(part, noise)
        return _beyond_resolution(changes)

    def _unresolved(self, draw: _Draw) -> set[str]:
        """Parts whose true value is zero, such as the mean of a normalized tensor."""

        def invocation() -> Invocation:
            shaken = perturbed(
                draw.invocation.call, FLOAT32, self._session.seed("resolution"), MULTIPLE
            )
            return replace(shaken, call=replace(shaken.call, noise=draw.invocation.call.noise))

        return _beyond_resolution(self._changes(draw, "resolution", invocation))

    def _changes(
        self, draw: _Draw, purpose: str, invocation: Callable[[], Invocation]
    ) -> list[tuple[Part, float]]:
        gradients = bool(draw.invocation.call.loss_scale)
        try:
            run = self._in_float32(draw.index, gradients, purpose, invocation)
        except Crash:
            return []  # the perturbation left the target's domain
        values = run.gradients if gradients else run.outputs
        return [(part, part.distance(values)) for part in draw.parts.values()]


def _beyond_resolution(changes: Iterable[tuple[Part, float]]) -> set[str]:
    return {part.name for part, change in changes if part.exceeds_share(change, _UNRESOLVED)}


def _deviation(
    draw: _Draw, name: str, budget: Budget, is_gradient: bool, confirmed: bool
) -> Deviation:
    part = draw.parts[name]
    # A message should give an error against the tensor's own size, not against its floor.
    factor = part.scale / part.own_scale if confirmed and part.own_scale else 1.0
    error, allowed = factor * draw.errors[name], factor * budget.of(part)
    return Deviation(
        name, part.tensor, part.kind, error, allowed, is_gradient, draw.invocation, confirmed
    )


def _largest_useful_scale(reference: Run) -> float:
    """Where dynamic scaling would settle, as far as the float32 gradients tell."""
    finite = map(finite_entries, reference.gradients.values())
    largest = max(map(largest_magnitude, finite), default=0.0)
    fitting = 2.0 ** math.floor(math.log2(2.0**14 / largest)) if largest else math.inf
    # The scale grows, in time, while gradients leave room.
    ceiling = min(max(INITIAL_LOSS_SCALE, fitting / 2**8), _LARGEST_LOSS_SCALE)
    return min(max(fitting, 1.0), ceiling)
