"""The policy reaches the target, its weights stay float32, and its products are 16-bit."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.backends.instance import Instance
from conformance.backends.protocol import VARIABLE, Run, State
from conformance.checks.declaration import Check, Earlier, Outcome, failed, noted, passed, warned
from conformance.checks.soundness import pass_the_policy
from conformance.core.policies import FLOAT32
from conformance.execution.invocations import Crash, Invocation, in_float32
from conformance.execution.session import TargetSession
from conformance.numerics import Array
from conformance.numerics.batches import random_state
from conformance.numerics.distance import rms
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.results import causes

# A running statistic or a counter forgets at most this share of its value in one call.
_FORGOTTEN = 0.15


def policy_is_followed(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    invocation, run = session.plain_run(policy, True)
    instance = session.instance(invocation.setup)
    narrow = has_16bit_weight(instance, invocation)
    if narrow is not None or policy == FLOAT32:
        return narrow or passed()
    rounding = _rounds_variables(session, invocation)
    if rounding is not None:
        return rounding
    share = matmul_share_16bit(run)
    details: dict[str, Any] = {
        "measurements": {"matmul_share_16bit": share},
        "invocation": invocation,
    }
    if instance.policy not in (None, policy):
        message = f"It has the policy {instance.policy}, so it gains no speed."
        if share is None or "dtype" in getattr(session.original.target.build, "keywords", ()):
            return noted(message, **details)  # it has no product to speed up, or was told to
        fix = "Let `dtype` default to None, and pass it on to `Layer.__init__`."
        return warned(
            message, cause=causes.IGNORED_POLICY, frames=instance.defined_at, fix=fix, **details
        )
    if share is not None and share < 0.5:
        message = (
            f"{1 - share:.0%} of its matrix-product work stays float32, so it gains little speed."
        )
        if not any(variable.trainable for variable in session.state.variables):
            return noted(message, **details)  # coordinates and filter banks need their float32
        return warned(
            message,
            cause=causes.IGNORED_POLICY,
            frames=run.float32_product,
            fix=_for_float32_sublayers(run, session.state),
            **details,
        )
    return passed(**details)


CHECK = Check(
    "dtypes",
    policy_is_followed,
    order=3,
    decides_for_models=True,
    rests_on="forward",
    depends_on_mode=False,
)


def _for_float32_sublayers(run: Run, state: State) -> str | None:
    with_kernels = {v.name.rpartition(".")[0] for v in state.variables if v.values.ndim > 1}
    paths = [layer.path for layer in run.layers if layer.policy == FLOAT32 and layer.path]
    paths = [path for path in paths if path in with_kernels]
    return f"{pass_the_policy(paths)} `self.dtype` is always float32." if paths else None


def has_16bit_weight(instance: Instance, invocation: Invocation) -> Outcome | None:
    for variable in instance.state().variables:
        if variable.trainable and variable.dtype in SIXTEEN_BIT:
            return failed(
                f"The trainable weight {variable.name} is {variable.dtype}, so small updates "
                "are lost.",
                cause=causes.WEIGHTS_16BIT,
                frames=variable.made_at,
                fix=f"Create `{variable.name}` in float32, and let Keras cast it when it is read.",
                invocation=invocation,
            )
    return None


def matmul_share_16bit(run: Run) -> float | None:
    total = sum(run.matmul_work.values())
    return sum(run.matmul_work.get(d, 0.0) for d in SIXTEEN_BIT) / total if total else None


def _rounds_variables(session: TargetSession, invocation: Invocation) -> Outcome | None:
    """Start from values that 16 bits cannot hold, and see whether a training call rounds them."""
    if not session.state.variables:
        return None
    try:
        shifted, wanted, from_raised = session.original.cached(
            "shifted", lambda: _references(session)
        )
        invocation = Invocation(invocation.setup, replace(invocation.call, state=shifted))
        found = _state_after(session, invocation)
    except Crash:
        return None  # these values are not ones that the target can have
    precision = format_of(invocation.setup.policy)

    @functools.lru_cache(maxsize=None)
    def from_rounded() -> State:
        """It equals `found` where a statistic is read in 16 bits, whatever is added afterwards."""
        call = replace(invocation.call, state=shifted.map(precision.round, trainable=False))
        return _state_after(session, Invocation(invocation.setup, call))

    states = (state.variables for state in (shifted, wanted, from_raised, found))
    for index, (start, right, higher, variable) in enumerate(zip(*states)):
        if variable.values.dtype.kind != "f":
            continue
        is_rounded = [
            np.array_equal(precision.round(v.values), v.values) for v in (variable, right)
        ]
        # A variable that is constant or overwritten, like a recurrent state, loses nothing.
        is_updated = not np.array_equal(right.values, start.values)
        accumulates = is_updated and rms(higher.values - right.values - 1) <= _FORGOTTEN
        is_lost = (variable.trainable or accumulates) and is_rounded == [True, False]
        if accumulates and not is_lost and not variable.trainable:
            is_lost = np.array_equal(from_rounded().variables[index].values, variable.values)
        if is_lost:
            return failed(
                f"A training call rounds {variable.name} to {precision.name}, so small updates "
                "are lost.",
                cause=causes.WEIGHTS_16BIT,
                invocation=invocation,
                tensor=VARIABLE + variable.name,
                fix=f"Keep `{variable.name}` in float32, and update it from float32 values.",
                frames=variable.made_at,
            )
    return None


def _references(session: TargetSession) -> tuple[State, State, State]:
    """A start, what float32 makes of it, and what it makes of one with statistics higher by 1."""
    rng = random_state(session.settings.seed, "low bits")

    def add_noise(values: Array, least: float, most: float) -> Array:
        return np.asarray(values + np.asarray(rng.uniform(least, most, values.shape), values.dtype))

    def after(state: State) -> State:
        return _state_after(session, in_float32(replace(session.call(FLOAT32, True), state=state)))

    shifted = session.state.map(lambda v: add_noise(v, 1e-3, 2e-3))
    shifted = shifted.map(lambda v: add_noise(v, 2, 3), trainable=False)
    wanted = after(shifted)
    if all(variable.trainable for variable in shifted.variables):
        return shifted, wanted, wanted
    return shifted, wanted, after(shifted.map(lambda v: v + 1, trainable=False))


def _state_after(session: TargetSession, invocation: Invocation) -> State:
    session.run(invocation)
    return session.instance(invocation.setup).state()
