"""A short real `fit()` reaches float32's task metric, and the loss really is scaled."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.backends.protocol import Fit
from conformance.backends.tensors import to_numpy
from conformance.checks.declaration import Check, Earlier, Outcome, errored, failed, passed, skipped
from conformance.core.errors import declaration_error
from conformance.core.policies import FLOAT32, POLICY
from conformance.core.targets import Task
from conformance.core.trees import map_leaves
from conformance.execution.invocations import Invocation, Setup, attempting, perturbed
from conformance.execution.session import TargetSession
from conformance.numerics.batches import task_draws
from conformance.results import causes

_SHORTFALL = 0.1  # of what float32 gains by training
_SPREAD_MULTIPLE = 3.0
_NORM_FACTOR = 16.0


def task_is_learned(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    task = session.target.task
    if task is None:
        return skipped("The target declares no task.")
    if earlier("gradient", policy).is_unavailable:
        return earlier("gradient", policy)
    invocation = Invocation(Setup(policy, fresh=True), session.call(policy))
    reference = session.original.cached(
        "fit", lambda: _fit(session, task, _reference_invocation(session))
    )
    fit = reference if policy == FLOAT32 else _fit(session, task, invocation)
    measurements = {
        "metric": getattr(task.metric, "__name__", "metric").strip("_").replace("_", " "),
        "untrained": reference.untrained,
        "reference": reference.trained,
        "value": fit.trained,
        "curve": fit.curve,
        "reference_curve": reference.curve,
    }
    if policy == FLOAT32:
        return replace(_learns_at_all(task, fit), measurements=measurements)
    outcome = _scales_loss(fit, reference) if _needs_loss_scaling(session, task, policy) else None
    outcome = outcome or _keeps_up(session, task, policy, fit, reference)
    return replace(outcome, measurements=measurements, invocation=invocation)


CHECK = Check("training", task_is_learned, order=6, rests_on="gradient", is_slow=True)


def _reference_invocation(session: TargetSession) -> Invocation:
    return Invocation(Setup(FLOAT32, fresh=True), session.call(FLOAT32))


def _fit(session: TargetSession, task: Task, invocation: Invocation) -> Fit:
    train, held_out = (_data(task, *draw) for draw in task_draws(task, session.settings.seed))
    with attempting(invocation):
        return session.instance(invocation.setup).fit(task, train, held_out, invocation.call)


def training_batches(session: TargetSession, task: Task) -> list[Any]:
    """What each step of the task's `fit()` gets."""
    x, y = _data(task, *task_draws(task, session.settings.seed)[0])

    def batch(step: int) -> Any:
        rows = slice(step * task.batch_size, (step + 1) * task.batch_size)
        return map_leaves(lambda _, values: to_numpy(values[rows]), x if y is None else (x, y))

    return [batch(step) for step in range(task.steps)]


def _data(task: Task, seed: int, count: int) -> tuple[Any, Any]:
    hint = "Make data(rng, count) return (x, y), with y None if the model has its own loss."
    try:
        data = task.data(np.random.RandomState(seed), count)
    except Exception as error:
        raise declaration_error(f"The task's data raises {error!r}.", hint) from None
    if not isinstance(data, tuple) or len(data) != 2:
        raise declaration_error(f"The task's data returns a {type(data).__name__}.", hint)
    return data


def _learns_at_all(task: Task, fit: Fit) -> Outcome:
    needed = task.goal - fit.untrained
    gain = fit.trained - fit.untrained
    if needed and gain / needed >= 1:
        return passed()
    return errored(
        f"In float32 the metric goes from {fit.untrained:.3g} to {fit.trained:.3g}, which does "
        f"not cross the goal of {task.goal:.3g}. Make the task easier, or train for more steps.",
        causes.BROKEN_IN_FLOAT32,
    )


def _needs_loss_scaling(session: TargetSession, task: Task, policy: str) -> bool:
    """A model that a workaround runs wholly in float32 gets none, and needs none."""
    if session.is_workaround and task.model is None:
        declared = session.original.instance(Setup(policy)).policy
        if session.instance(Setup(policy)).policy != declared:
            return False
    return POLICY[policy].needs_loss_scaling


def _scales_loss(fit: Fit, reference: Fit) -> Outcome | None:
    found, wanted = fit.first_gradient_norm, reference.first_gradient_norm
    if not fit.loss_was_scaled:
        message = "The training step never scales the loss, so small gradients vanish in float16."
    elif found and wanted and not 1 / _NORM_FACTOR < found / wanted < _NORM_FACTOR:
        message = (
            f"The optimizer gets gradients {found / wanted:.3g} times float32's: the loss scale "
            "is not taken out exactly once."
        )
    else:
        return None
    return failed(message, cause=causes.MISSING_LOSS_SCALING, frames=fit.gradient_frames)


def _keeps_up(session: TargetSession, task: Task, policy: str, fit: Fit, reference: Fit) -> Outcome:
    gain = reference.trained - reference.untrained
    shortfall = (reference.trained - fit.trained) / gain
    if shortfall <= _SHORTFALL:
        return passed()
    if math.isfinite(shortfall):
        # Training amplifies rounding, so see how far float32 strays from itself.
        calls = (perturbed(session.call(policy), policy, seed).call for seed in range(2))
        others = [
            _fit(session, task, replace(_reference_invocation(session), call=call))
            for call in calls
        ]
        spread = max(abs((other.trained - reference.trained) / gain) for other in others)
        if shortfall <= min(_SPREAD_MULTIPLE * spread, 0.5):
            return passed()
    return failed(
        f"After {task.steps} steps the metric is {fit.trained:.3g}; float32 goes from "
        f"{reference.untrained:.3g} to {reference.trained:.3g}."
    )
