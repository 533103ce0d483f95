"""Compare a policy's results with float32's. `Comparison._deviations` is the rule."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Callable, Iterable, Mapping, Sequence

from conformance.backends.protocol import Run
from conformance.core.kinds import SCORERS
from conformance.core.policies import FLOAT32, POLICY
from conformance.execution.invocations import Crash, Invocation, Setup, in_float32, perturbed
from conformance.execution.moving import Move
from conformance.execution.session import TargetSession
from conformance.numerics.batches import AS_DECLARED, Variation
from conformance.numerics.budget import MOST_DRAWS, MULTIPLE, Tally, gradient_parts
from conformance.numerics.distance import (
    Part,
    finite_entries,
    first_overflow,
    largest_magnitude,
    output_parts,
)
from conformance.numerics.formats import format_of

_INITIAL_LOSS_SCALE = 2.0**15
_LARGEST_LOSS_SCALE = 2.0**24
# By how many roundoffs each run that measures the budget is perturbed.
_FIRST_DRAW_RUNS = (1.0, 1.0, 1.0, MULTIPLE, MULTIPLE)
_LATER_DRAW_RUNS = (1.0, MULTIPLE)
# The small perturbations only refine a budget, so they cannot excuse this many times as much.
_FAR = 4.0
# Rounding the inputs and weights changes float32's result by about an eighth of the budget.
_LEFT_AFTER_ROUNDING = 1 - 1 / MULTIPLE
# Loss scales that are no powers of two change how the backward pass rounds, and nothing else.
_ROUNDING_SCALES = (1.1, 1.4, 1.7)
# A result that a few of float32's own roundoffs move by this share is noise, not a reference.
_NOISE_SHARE = 0.1
# Moved weights are a guess at trained ones, and an unlucky guess makes a sound layer less accurate.
_MARGIN_IF_MOVED = 3.0
# A loss or a metric is a mean, in which perturbations cancel while a rounded constant's bias stays.
_MARGIN_IN_A_SCORE = 1.5


@dataclass(frozen=True, eq=False)
class Deviation:
    """How far one part of a tensor is from float32's, and how far it may be."""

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
    """One set of inputs, with the error that the policy made on it in each part."""

    index: int
    invocation: Invocation
    parts: Mapping[str, Part]
    errors: Mapping[str, float]


class Comparison:
    """Outputs in one phase and, if asked, gradients. Outputs are cheaper, and so come first.

    If it is not `rounded`, its float32 run serves every policy, and it tells only `if_small`.
    """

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
        move: Move | None = None,
        rounded: bool = True,
    ) -> None:
        self._session, self._setup, self._policy = session, setup, setup.policy
        self._training, self._variation, self._first_draw = training, variation, draw * MOST_DRAWS
        self._usual_gradients, self._move, self._rounded = usual_gradients, move, rounded
        self.invocation, self.reference, self.result = self._run_both(0, gradients)

    def deviations(self) -> list[Deviation]:
        """Call it only once, because it frees the weight gradients in `result`."""
        outputs = self._deviations(gradients=False)
        if any(found.confirmed for found in outputs) or not self.invocation.call.loss_scale:
            return outputs
        return outputs + self._deviations(gradients=True)

    def if_small(self) -> list[Deviation] | None:
        """The deviations, if they need no further run to be accepted."""
        found: list[Deviation] = []
        for gradients in (False, True) if self.invocation.call.loss_scale else (False,):
            small = _if_small(self._session, self._draw(0, gradients), self._move)
            if small is None:
                return None
            found += small
        return found

    def _deviations(self, gradients: bool) -> list[Deviation]:
        """An error is confirmed if it is infinite, or beyond its budget on the first draw and
        on two of the next three.

        The budget starts at its floor, and each step below can only clear a suspect. So a step
        runs only while there is one, and a sound layer usually needs none.
        """
        first = self._draw(0, gradients)
        tally = _tally_of(self._session, first, self._move)
        if gradients:  # their errors are known, and the runs to come need the memory
            self.result = replace(self.result, weight_gradients={})
        if tally.is_open():
            if gradients:
                self._allow_for_cancellation(first, tally)
            self._measure_budget(first, tally)
            self._drop_true_zeros(first, tally)
        while tally.is_open():
            self._draw_again(tally, gradients)
        confirmed = tally.confirmed()
        return [_deviation(first, name, tally, name in confirmed) for name in tally.names]

    def _allow_for_cancellation(self, draw: _Draw, tally: Tally) -> None:
        """Terms that cancel in the backward pass leave rounding noise in float32 too."""
        for scale in _ROUNDING_SCALES:
            if tally.suspects():
                rescaled = functools.partial(in_float32, draw.invocation.call, scale)
                changes = self._changes(draw, f"scale {scale}", rescaled)
                for part, noise in changes:
                    tally.budget.record_cancellation(part, noise)
                tally.drop(_mere_noise(changes))

    def _measure_budget(self, draw: _Draw, tally: Tally) -> None:
        """See how far float32 moves when its inputs and weights are off by a few roundoffs."""
        is_first = draw.index == 0
        multiples: Sequence[float] = _FIRST_DRAW_RUNS if is_first else _LATER_DRAW_RUNS
        if self._session.kind in SCORERS and not draw.invocation.call.loss_scale:
            # In a small batch, eight times the change from one flipped tie would excuse anything.
            multiples = [MULTIPLE] * len(multiples)
        runs = list(enumerate(multiples))
        if tally.is_far_beyond(_FAR):
            for index, multiple in runs:
                if multiple > 1 and tally.suspects():
                    self._perturb(draw, tally, index, multiple)
            runs = [] if tally.is_far_beyond(_FAR) else [run for run in runs if run[1] == 1]
        had_suspects = bool(tally.suspects())
        for index, multiple in runs:
            # One run is too rough a measure to excuse an error, so the first three go together.
            if tally.suspects() or (had_suspects and is_first and multiple == 1):
                self._perturb(draw, tally, index, multiple)

    def _perturb(self, draw: _Draw, tally: Tally, index: int, multiple: float) -> None:
        purpose = f"perturbation {draw.index + 1}/{index}"
        seed, call = self._session.seed(purpose), draw.invocation.call
        moved = functools.partial(perturbed, call, self._policy, seed, multiple)
        for part, change in self._changes(draw, purpose, moved):
            tally.budget.record(part, change, amplified=multiple > 1)

    def _drop_true_zeros(self, draw: _Draw, tally: Tally) -> None:
        """A part such as the mean of a normalized tensor is only noise, even in float32."""
        suspects = (draw.parts[name] for name in tally.suspects())
        if not any(part.exceeds_share(tally.budget.of(part), 1.0) for part in suspects):
            return
        call = draw.invocation.call

        def barely_moved() -> Invocation:
            moved = perturbed(call, FLOAT32, self._session.seed("resolution"), MULTIPLE)
            return replace(moved, call=replace(moved.call, noise=call.noise))

        tally.drop(_mere_noise(self._changes(draw, "resolution", barely_moved)))

    def _draw_again(self, tally: Tally, gradients: bool) -> None:
        draw = self._draw(tally.draws, gradients)
        tally.add(draw.errors)
        self._measure_budget(draw, tally)

    def _draw(self, index: int, gradients: bool) -> _Draw:
        first = (self.invocation, self.reference, self.result)
        invocation, reference, result = self._run_both(index, gradients) if index else first
        return _draw_of(index, invocation, reference, result, gradients, self._usual_gradients)

    def _run_both(self, draw: int, gradients: bool) -> tuple[Invocation, Run, Run]:
        """The policy's invocation, float32's run and the policy's run, on the same values."""
        session, index = self._session, self._first_draw + draw
        make_call = session.rounded_call if self._rounded else session.drawn_call
        call = make_call(self._policy, self._training, self._variation, index, self._move)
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

    def _changes(
        self, draw: _Draw, purpose: str, invocation: Callable[[], Invocation]
    ) -> list[tuple[Part, float]]:
        """How far another float32 run is from the draw's reference, part by part."""
        gradients = bool(draw.invocation.call.loss_scale)
        try:
            run = self._in_float32(draw.index, gradients, purpose, invocation)
        except Crash:
            return []  # the perturbation left the target's domain
        values = run.gradients if gradients else run.outputs
        return [(part, part.distance(values)) for part in draw.parts.values()]

    def _in_float32(
        self, draw: int, gradients: bool, purpose: str, invocation: Callable[[], Invocation]
    ) -> Run:
        rounding = self._policy if self._rounded else None
        call = (rounding, self._training, self._variation, self._first_draw + draw, gradients)
        return self._session.reference_run((*call, self._move, purpose), invocation)


def small_deviations(
    session: TargetSession, invocation: Invocation, reference: Run, result: Run
) -> list[Deviation] | None:
    """As `Comparison.if_small`, for the runs of another check: their gradients, if any."""
    gradients = bool(invocation.call.loss_scale)
    return _if_small(session, _draw_of(0, invocation, reference, result, gradients))


def _if_small(
    session: TargetSession, draw: _Draw, move: Move | None = None
) -> list[Deviation] | None:
    """An error that is this small with the rounding of the inputs in it would pass without, too."""
    tally = _tally_of(session, draw, move)
    found = [_deviation(draw, name, tally, confirmed=False) for name in tally.names]
    return found if all(d.ratio <= _LEFT_AFTER_ROUNDING for d in found) else None


def _draw_of(
    index: int,
    invocation: Invocation,
    reference: Run,
    result: Run,
    gradients: bool,
    usual_gradients: Mapping[str, float] | None = None,
) -> _Draw:
    precision = format_of(invocation.setup.policy)
    if gradients:
        weights, inputs = reference.weight_gradients, reference.input_gradients
        parts = gradient_parts(weights, inputs, precision, usual_gradients)
    else:
        parts = output_parts(reference.outputs, precision, result.outputs)
        invocation = replace(invocation, call=replace(invocation.call, loss_scale=None))
    values = result.gradients if gradients else result.outputs
    errors = {part.name: part.distance(values) for part in parts}
    return _Draw(index, invocation, {part.name: part for part in parts}, errors)


def _tally_of(session: TargetSession, first: _Draw, move: Move | None) -> Tally:
    is_score = session.kind in SCORERS and not first.invocation.call.loss_scale
    margin = _MARGIN_IF_MOVED if move else _MARGIN_IN_A_SCORE if is_score else 1.0
    precision = format_of(first.invocation.setup.policy)
    return Tally(first.parts, first.errors, precision, margin)


def _mere_noise(changes: Iterable[tuple[Part, float]]) -> set[str]:
    return {part.name for part, change in changes if part.exceeds_share(change, _NOISE_SHARE)}


def _deviation(draw: _Draw, name: str, tally: Tally, confirmed: bool) -> Deviation:
    part, is_gradient = draw.parts[name], bool(draw.invocation.call.loss_scale)
    # A message should give an error against the tensor's own size, not against its floor.
    factor = part.scale / part.own_scale if confirmed and part.own_scale else 1.0
    error, allowed = factor * draw.errors[name], factor * tally.budget.of(part)
    return Deviation(
        name, part.tensor, part.kind, error, allowed, is_gradient, draw.invocation, confirmed
    )


def _largest_useful_scale(reference: Run) -> float:
    """Where dynamic scaling would settle, as far as the float32 gradients tell."""
    finite = map(finite_entries, reference.gradients.values())
    largest = max(map(largest_magnitude, finite), default=0.0)
    fitting = 2.0 ** math.floor(math.log2(2.0**14 / largest)) if largest else math.inf
    # The scale grows, in time, while gradients leave room.
    ceiling = min(max(_INITIAL_LOSS_SCALE, fitting / 2**8), _LARGEST_LOSS_SCALE)
    return min(max(fitting, 1.0), ceiling)
