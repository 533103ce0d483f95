"""A real optimizer step applies, loss-scaled under float16, with sound gradients."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conformance.backends.protocol import Run, Step
from conformance.checks.declaration import Check, Earlier, Outcome, failed, skipped
from conformance.checks.soundness import describe_non_finite, judge_fallbacks, judge_kernels, the
from conformance.core.kinds import LAYER, LOSS
from conformance.core.policies import FLOAT32, POLICY
from conformance.execution.comparison import small_deviations
from conformance.execution.invocations import Crash, Invocation, Setup, attempting
from conformance.execution.session import TargetSession
from conformance.numerics.distance import all_finite, first_overflow, largest_magnitude
from conformance.results import causes
from conformance.results.cells import PASS

# Dynamic scaling halves from 2**15 and stops at 1.
_MOST_ATTEMPTS = 17
_STEP_SIZE = 0.01
ALL_ZERO = "It has no finite, non-zero gradient in float32 either."


def a_step_applies(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    call = replace(session.call(policy, training=True), loss_scale=1.0)
    try:
        reference = session.float32_gradients()
    except Crash as crash:
        if crash.raised.no_gradient:
            return skipped(f"It cannot be differentiated in float32 either. {crash}")
        raise
    usable = {n: g for n, g in reference.gradients.items() if g.size and all_finite(g)}
    largest = max(map(largest_magnitude, usable.values()), default=0.0)
    if largest == 0:
        return skipped(ALL_ZERO)
    invocation = Invocation(Setup(policy), call)
    with attempting(invocation):
        others = (session.call(policy, True, draw) for draw in range(1, session.backend.replicas))
        known = reference if policy == FLOAT32 else None
        instance = session.instance(invocation.setup)
        steps = instance.steps([call, *others], list(usable), _STEP_SIZE / largest, known)
        for attempt, step in enumerate(steps, 1):
            overflowed = first_overflow(step.run.gradients, reference.gradients) is not None
            if not overflowed or step.loss_scale <= 1 or attempt == _MOST_ATTEMPTS:
                break
    invocation = Invocation(invocation.setup, replace(call, loss_scale=step.loss_scale))
    outcome = _judge_step(invocation, step, reference)
    forward = earlier("forward", policy)
    if overflowed and not forward.is_right:
        outcome = forward  # the output is beyond the dtype's range, and the gradient follows it
    elif outcome.status == PASS:
        in_forward = session.plain_run(policy, True)[1].missing_kernels
        outcome = judge_fallbacks(invocation, step.run, told={each.op for each in in_forward})
    if outcome.is_right and policy != FLOAT32 and session.backend.replicas == 1:
        small = small_deviations(session, invocation, reference, step.run)
        outcome = replace(outcome, gradients=small)  # which spares parity a run of its own
    measurements = {
        "loss_scale": step.loss_scale,
        "skipped_steps": attempt - 1,
        "devices": list(step.run.devices),
    }
    return replace(outcome, measurements=measurements)


CHECK = Check(
    "gradient",
    a_step_applies,
    order=4,
    kinds=(LAYER, LOSS),
    decides_for_models=True,
    rests_on="forward",
    is_optional=True,
)


def _judge_step(invocation: Invocation, step: Step, reference: Run) -> Outcome:
    gradients = step.run.gradients
    for name, wanted in reference.gradients.items():
        if name not in gradients and np.any(wanted):
            message = f"{the(name)} is None, but exists in float32."
            return failed(message, cause=causes.LOST_GRADIENT, invocation=invocation, tensor=name)
    broken = first_overflow(gradients, reference.gradients)
    if broken is not None:
        message = describe_non_finite(broken, gradients[broken], reference.gradients[broken])
        if POLICY[invocation.setup.policy].needs_loss_scaling:
            message += " No loss scale mends it, so every step is skipped."
        return failed(message, invocation=invocation, tensor=broken)
    if not step.applied:
        largest = max(reference.gradients, key=lambda name: np.abs(reference.gradients[name]).max())
        message = "The optimizer step changes nothing."
        if not any(map(np.any, gradients.values())):
            size = np.abs(reference.gradients[largest]).max()
            message += f" Every gradient is zero, where float32 gives up to {size:.3g}."
        return failed(message, invocation=invocation, tensor=largest)
    return judge_kernels(invocation, step.run, reference)
