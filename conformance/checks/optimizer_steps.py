"""An optimizer follows its own unwrapped path inside Keras's `LossScaleOptimizer`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conformance.backends.optimizer_instance import CHANGED, HIDDEN, PATH, steps_of
from conformance.backends.protocol import Run
from conformance.checks import forward, gradient, parity
from conformance.checks.declaration import Earlier, Outcome, errored, failed, noted, passed, skipped
from conformance.core.kinds import OPTIMIZER
from conformance.core.policies import FLOAT32, POLICY
from conformance.core.wording import first_of
from conformance.execution.comparison import Deviation
from conformance.execution.invocations import Crash, Invocation, Setup
from conformance.execution.session import TargetSession
from conformance.numerics.distance import all_finite, rms
from conformance.results import causes

# The steps before which a batch overflows. Real trainings skip their very first ones.
_OVERFLOWS = (0, 7)
# The gradients are exact, so only the order of float32's own operations may differ.
_TOLERANCE, _SPACING_OF_WEIGHTS = 1e-3, 2.0**-22
# Keras 2 counts a skipped step, which shifts every schedule and bias correction. That changes
# the size of the steps, but does not take the weights farther off than they have come.
_SHIFTED_TOLERANCE = 1.0


def it_trains(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    invocation, run = _run(session, policy)
    path = run.outputs[PATH]
    if not all_finite(path):
        return failed("The weights become NaN or inf.", invocation=invocation, tensor=PATH)
    if policy == FLOAT32 and not path.any():
        return errored(f"{len(path)} steps change no weight in float32.", causes.BROKEN_IN_FLOAT32)
    hidden = first_of(list(map(str, run.outputs[HIDDEN])), 4)
    note = f"The loss-scaling wrapper hides {hidden}: use `model.optimizer.inner_optimizer`."
    return noted(note) if hidden else passed()


def skipped_steps_change_nothing(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if not POLICY[policy].needs_loss_scaling:
        return skipped("Only loss scaling skips steps.")
    invocation, run = _run(session, policy, _OVERFLOWS)
    changed = list(dict.fromkeys(map(str, run.outputs[CHANGED])))
    if not changed:
        return passed(measurements={"skipped_steps": len(_OVERFLOWS)})
    return failed(
        f"A step that is skipped for an overflow still changes {first_of(changed, 3)}.",
        cause=causes.SKIPPED_STEP,
        invocation=invocation,
        tensor=CHANGED,
        deviation=Deviation("state", CHANGED, "discrete", 1.0, 0.0, False, invocation, True),
    )


def path_is_its_own(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if policy == FLOAT32:
        again = session.run(_run(session, FLOAT32)[0]).outputs[PATH]
        if _error(session, again) <= _tolerance(session):
            return passed()
        message = "Two float32 runs take different paths. Seed any generator of its own."
        return errored(message, causes.BROKEN_IN_FLOAT32)
    outcome = _follows(session, policy, (), _tolerance(session))
    if outcome.deviation is not None or not POLICY[policy].needs_loss_scaling:
        return outcome
    is_shifted = session.backend.adapter.counts_skipped_steps
    budget = _SHIFTED_TOLERANCE if is_shifted else _tolerance(session)
    return _follows(session, policy, _OVERFLOWS, budget)


FORWARD = replace(forward.CHECK, rule=it_trains, kinds=(OPTIMIZER,))
GRADIENT = replace(gradient.CHECK, rule=skipped_steps_change_nothing, kinds=(OPTIMIZER,))
PARITY = replace(parity.CHECK, rule=path_is_its_own, kinds=(OPTIMIZER,))


def _follows(
    session: TargetSession, policy: str, overflows: tuple[int, ...], budget: float
) -> Outcome:
    invocation, run = _run(session, policy, overflows)
    error = _error(session, run.outputs[PATH])
    measurements = {"tensor": "weights", "error": error, "budget": budget}
    if error <= budget:
        return passed(measurements=measurements)
    deviation = Deviation(
        "path of the weights", PATH, "continuous", error, budget, False, invocation, True
    )
    outcome = parity.judge_deviations(session, [deviation])
    situation = (
        "Loss scaling skips its first step and a later one."
        if overflows
        else "It is given the same gradients as in float32."
    )
    cause = causes.SKIPPED_STEP if overflows else causes.OTHER_PATH
    return replace(
        outcome,
        message=f"{situation} {outcome.message}",
        cause=outcome.cause or cause,
        measurements=measurements,
    )


def _error(session: TargetSession, path: np.ndarray) -> float:
    """As a share of the distance that the weights move in float32."""
    wanted = _run(session, FLOAT32)[1].outputs[PATH]
    return rms(path, minus=wanted) / rms(wanted) if all_finite(path) else float("inf")


def _tolerance(session: TargetSession) -> float:
    return max(_TOLERANCE, _SPACING_OF_WEIGHTS / rms(_run(session, FLOAT32)[1].outputs[PATH]))


def _run(
    session: TargetSession, policy: str, overflows: tuple[int, ...] = ()
) -> tuple[Invocation, Run]:
    """With sparse gradients too, unless the optimizer refuses those in float32."""

    def run(under: str, sparse: bool, overflows: tuple[int, ...]) -> tuple[Invocation, Run]:
        call = replace(session.call(under, True), batch=steps_of(sparse, overflows))
        invocation = Invocation(Setup(under), call)
        key = ("steps", under, sparse, overflows)
        return session.cached(key, lambda: (invocation, session.run(invocation)))

    def takes_sparse_gradients() -> bool:
        try:
            return all_finite(run(FLOAT32, True, ())[1].outputs[PATH])
        except Crash:
            return False

    return run(policy, session.cached("sparse", takes_sparse_gradients), overflows)
