"""Say what a script has to show, from the outcome of the check that failed."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Sequence

import numpy as np

from conformance.backends import accumulation
from conformance.backends.instance import Instance
from conformance.backends.protocol import GRADIENT, Call, Stage
from conformance.checks.declaration import Outcome
from conformance.core.kinds import LAYER
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER
from conformance.core.targets import Target
from conformance.execution.comparison import Deviation
from conformance.execution.invocations import REFERENCE, Crash, Invocation, in_float32
from conformance.execution.moving import Move
from conformance.execution.session import TargetSession
from conformance.numerics.batches import task_draws
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.reproducers.source.syntax import Unwritable
from conformance.reproducers.source.writer import lists_variables
from conformance.results import causes

_PHASES = {Stage.TRAINING: True, Stage.INFERENCE: False}
_MARGIN = 2.0  # the script's weights are not the check's, so neither is its budget
_SHORTFALL = 0.1


class Symptom(Enum):
    CRASH = auto()
    OTHER_SHAPES = auto()
    NON_FINITE = auto()  # or, of a gradient, absent or all zero
    WRONG = auto()
    MISSING_KERNEL = auto()
    NARROW_WEIGHTS = auto()
    ROUNDED_WRITE = auto()
    UNSCALED_LOSS = auto()
    NOT_LEARNING = auto()


@dataclass(frozen=True, eq=False)
class Bug:
    """What a script has to show. `policy`, `dtype` and `reload` are as in a `Setup`."""

    symptom: Symptom
    target: Target
    reference: Instance  # built in float32
    policy: str
    dtype: str | None
    reload: tuple[str, str] | None
    call: Call
    phase_matters: bool
    ops: frozenset[str]  # those of the float32 call
    is_costly: bool  # too large to run more often than the checks did
    switches: Sequence[tuple[str, str]] = ()  # the import and the statement that set each one
    task_draws: Sequence[tuple[int, int]] = ()  # for a `fit()`, as in `batches.task_draws`
    output_paths: Sequence[str] = ()  # as in a `Run`
    move: Move | None = None  # how the weights have to leave their initial values
    tensor: str | None = None
    kind: str = "continuous"  # that of the `Part` that is wrong
    magnitudes: tuple[float, float] | None = None  # of that part's entries, unless it has all
    limit: float = 0.0  # the error, or the shortfall in training, above which the bug is there
    op: str | None = None  # the one that has no kernel
    error: BaseException | None = None
    needs_tracing: bool = False
    stage: Stage | None = None  # in which it raised

    @cached_property
    def has_weights(self) -> bool:
        is_listed = self.reference.kind == LAYER and lists_variables(self.reference.obj)
        return is_listed and bool(self.reference.state().variables)

    @property
    def mixed_policy(self) -> str:
        """The mixed one of the global policy and the layer's own."""
        return str(self.dtype) if self.policy == FLOAT32 else self.policy

    @property
    def summing_ops(self) -> list[str]:
        is_compiled, differentiates = self.call.mode != EAGER, bool(self.call.loss_scale)
        return self.reference.framework.summing_ops(self.ops, is_compiled, differentiates)

    @property
    def narrowed_ops(self) -> list[str]:
        """All of them if the call has any, since one's gradient is made of another."""
        framework = self.reference.framework
        narrowed = accumulation.narrowed(framework.name)
        matters = framework.widens and self.symptom is not Symptom.CRASH and narrowed & self.ops
        return sorted(narrowed) if matters else []

    @property
    def drawing_ops(self) -> list[str]:
        return self.reference.framework.drawing_ops(self.ops)


def bug_of(outcome: Outcome, session: TargetSession, switches: Sequence[tuple[str, str]]) -> Bug:
    if outcome.invocation is None:
        raise Unwritable("the failure is not in one call that can be made again")
    invocation = _as_a_user_makes_it(outcome.invocation, outcome.crash, session)
    setup, call = invocation.setup, invocation.call
    usual = session.plain_run(FLOAT32, call.training)[1]
    bug = Bug(
        Symptom.OTHER_SHAPES,  # what is left if the outcome names no tensor, op or crash
        session.target,
        session.instance(REFERENCE),
        setup.policy,
        setup.dtype,
        setup.reload,
        call,
        phase_matters=len(session.phases) > 1 or outcome.move is not None,
        ops=usual.ops,
        is_costly=session.is_costly,
        output_paths=usual.output_paths,
        switches=switches,
        move=outcome.move,
        tensor=outcome.tensor,
    )
    is_a_fit = setup.fresh  # of the invocations that can fail, only a `fit()` has its own build
    if is_a_fit and session.target.task is not None:
        bug = replace(bug, task_draws=task_draws(session.target.task, session.settings.seed))
    if outcome.crash is not None:
        raised = outcome.crash.raised
        bug = replace(bug, symptom=Symptom.CRASH, error=raised.error, stage=raised.stage)
        return replace(bug, needs_tracing=raised.broke_signature)
    if outcome.cause == causes.MISSING_LOSS_SCALING:
        return replace(bug, symptom=Symptom.UNSCALED_LOSS)
    if is_a_fit:
        return replace(bug, symptom=Symptom.NOT_LEARNING, limit=_allowed_shortfall(outcome))
    if outcome.op is not None:
        return replace(bug, symptom=Symptom.MISSING_KERNEL, op=outcome.op)
    if outcome.cause == causes.WEIGHTS_16BIT and session.kind == LAYER:
        return replace(bug, symptom=Symptom.ROUNDED_WRITE if bug.tensor else Symptom.NARROW_WEIGHTS)
    if bug.tensor is not None and not bug.tensor.startswith(GRADIENT):
        bug = replace(bug, call=replace(call, loss_scale=None))
    if outcome.deviation is not None and math.isfinite(outcome.deviation.error):
        return _wrong_numbers(bug, outcome.deviation, session)
    return replace(bug, symptom=Symptom.NON_FINITE) if bug.tensor else bug


def _as_a_user_makes_it(
    invocation: Invocation, crash: Crash | None, session: TargetSession
) -> Invocation:
    """A crash can come before the call itself: in the build, or in making the variables."""
    setup, call = invocation.setup, invocation.call
    stage = crash.raised.stage if crash else None
    if setup.reload is not None or stage is Stage.BUILD:
        with contextlib.suppress(Crash):
            call = replace(call, batch=session.batch(setup.dtype or setup.policy))
    if stage in _PHASES:
        plain = replace(call, training=_PHASES[stage], loss_scale=None, functional=False)
        # Some frameworks run other code in a forward pass that they differentiate.
        if call.loss_scale is None or _crashes(Invocation(setup, plain), session):
            call = plain
    return Invocation(setup, call)


def _crashes(invocation: Invocation, session: TargetSession) -> bool:
    try:
        session.run(invocation)
    except Crash:
        return True
    return False


def _wrong_numbers(bug: Bug, deviation: Deviation, session: TargetSession) -> Bug:
    error, budget = deviation.error, deviation.budget
    if deviation.kind == "continuous":
        limit = min(_MARGIN * budget, math.sqrt(budget * error))
    else:  # a flipped tie can exceed a budget of zero
        limit = max(budget, error / 4)
    limit = max(limit, session.target.tolerance[0] if session.target.tolerance else 0.0)
    bug = replace(bug, symptom=Symptom.WRONG, kind=deviation.kind, limit=limit)
    if deviation.is_gradient or deviation.kind == "discrete":
        return bug
    outputs = session.run(in_float32(bug.call)).outputs
    parts = output_parts({deviation.tensor: outputs[deviation.tensor]}, format_of(bug.policy))
    part = next((part for part in parts if part.name == deviation.name), None)
    if part is None or part.entries is None:
        return bug
    inside, outside = np.abs(part.reference[part.entries]), np.abs(part.reference[~part.entries])
    below, above = outside[outside < inside.min()], outside[outside > inside.max()]
    # Mask constants stand far from the other entries, so any bound in the gap will do.
    low = min(10 * float(below.max()), float(inside.min())) if below.size else 0.0
    high = math.inf
    if above.size:
        high = min(10 * float(inside.max()), math.sqrt(float(inside.max()) * float(above.min())))
    return replace(bug, magnitudes=(low, high))


def _allowed_shortfall(outcome: Outcome) -> float:
    """Half of what was lost of float32's gain, since the script starts from other weights."""
    untrained, reference, value = (
        outcome.measurements[k] for k in ("untrained", "reference", "value")
    )
    shortfall = (reference - value) / (reference - untrained)
    return float(min(max(shortfall / 2, _SHORTFALL), 0.5)) if math.isfinite(shortfall) else 0.5
