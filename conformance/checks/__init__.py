"""The checks. Each is a function of a session and a policy, named for what must hold."""

from __future__ import annotations

from typing import Callable

from conformance.checks import (
    dtypes,
    forward,
    gradient,
    inputs,
    override,
    parity,
    reload,
    stress,
    training,
)
from conformance.checks.outcome import Outcome
from conformance.execution.session import TargetSession

RULES: dict[str, Callable[[TargetSession, str], Outcome]] = {
    "forward": forward.outputs_are_finite,
    "inputs": inputs.float32_inputs_work,
    "dtypes": dtypes.policy_is_followed,
    "gradient": gradient.a_step_applies,
    "parity": parity.results_match_float32,
    "training": training.task_is_learned,
    "override": override.dtype_argument_works,
    "reload": reload.round_trips_work,
    "stress": stress.declared_range_is_safe,
}
