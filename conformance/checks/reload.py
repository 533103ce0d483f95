"""What survives a round trip in float32 survives it under the policy, and says what it does."""

from __future__ import annotations

from dataclasses import replace

from conformance.backends.instance import Instance
from conformance.backends.protocol import CONFIG, KERAS_FILE, Run
from conformance.checks.declaration import Check, Earlier, Outcome, crashed, noted, passed, skipped
from conformance.checks.dtypes import has_16bit_weight
from conformance.checks.inputs import with_masks_from_outside
from conformance.checks.parity import judge_deviations
from conformance.checks.soundness import judge_policies, judge_soundness, worst
from conformance.core.policies import FLOAT32, MIXED_FLOAT16, POLICIES
from conformance.execution.comparison import Comparison
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup, attempting
from conformance.execution.session import TargetSession
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.results.cells import FAIL, PASS

_GROWTH = 2.0  # of its error, since a loaded layer may round in another order
_MODEL_POLICY_IS_LOST = (
    "Keras does not save a model's own policy. Once loaded, the model reports the global one, and "
    "its layers compute as they did."
)


def round_trips_work(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if session.instance(REFERENCE).policy is None:
        return skipped("It is not a Keras layer.")
    if policy == FLOAT32:
        return _routes_that_work(session)
    in_float32 = earlier("reload", FLOAT32)
    if in_float32.status != PASS:
        return in_float32
    routes = in_float32.measurements["routes"]
    # The config cannot stand in for a load of the file, which also runs `load_own_variables`.
    outcome = worst(
        _comes_back(session, Setup(policy, reload=(route, loading_policy)))
        for route in routes
        for loading_policy in (policy, FLOAT32)
    )
    return replace(outcome, measurements={"routes": routes})


CHECK = Check(
    "reload", round_trips_work, order=8, rests_on="forward", depends_on_mode=False, is_slow=True
)


def _routes_that_work(session: TargetSession) -> Outcome:
    routes, problems = [], []
    for route in (CONFIG, KERAS_FILE):
        try:
            run = _reloaded_run(session, Setup(FLOAT32, reload=(route, FLOAT32)))[2]
        except Crash as crash:
            problems.append(str(crash))
            continue
        if _agree(run, session.plain_run(FLOAT32, False)[1], MIXED_FLOAT16):
            routes.append(route)
        else:
            problems.append(f"Its outputs change through a {route}.")
    if not routes:
        return skipped(f"It does not survive a round trip in float32. {problems[0]}")
    return passed(measurements={"routes": routes})


def _reloaded_run(session: TargetSession, setup: Setup) -> tuple[Instance, Invocation, Run]:
    invocation = Invocation(setup, replace(session.call(setup.policy), state=None))
    with attempting(invocation):
        loaded = session.instance(setup)
        reported = loaded.policy if loaded.policy in POLICIES else FLOAT32
        invocation = Invocation(setup, replace(invocation.call, batch=session.batch(str(reported))))
    if setup.reload:
        invocation = with_masks_from_outside(session, invocation, setup.reload[1])
    with attempting(invocation):
        run = loaded.run(invocation.call)
        if setup.reload and setup.reload[0] == KERAS_FILE:  # which people go on training from
            loaded.run(replace(invocation.call, training=True))
    return loaded, invocation, run


def _comes_back(session: TargetSession, setup: Setup) -> Outcome:
    route, loading_policy = setup.reload or ("", "")
    situation = f"Loaded from a {route} under the global policy {loading_policy}"
    try:
        loaded, invocation, run = _reloaded_run(session, setup)
        reference = session.plain_run(FLOAT32, False)[1]
        original = session.plain_run(setup.policy, False)[1]
        outcome = has_16bit_weight(loaded, invocation) or judge_soundness(
            session, invocation, run, reference
        )
        if outcome.status != FAIL:
            outcome = passed()  # forward reports values beyond the dtype's range
            if not _is_as_before(run, original, reference, setup.policy):
                outcome = _is_within_budget(session, setup)
    except Crash as crash:
        outcome = crashed(crash)
    if outcome.status != PASS:
        return replace(outcome, message=f"{situation}: {outcome.message}")
    as_saved = sorted(layer.policy for layer in original.layers if layer.path)
    keeps_policies = as_saved == sorted(layer.policy for layer in run.layers if layer.path)
    if as_saved and keeps_policies and loaded.policy != setup.policy and loaded.is_model:
        return noted(_MODEL_POLICY_IS_LOST)
    usual = (original if loaded.policy == setup.policy else reference).layers
    situation += f", it reports {loaded.policy}, but"
    return judge_policies(run.layers, usual, invocation, situation)


def _agree(run: Run, other: Run, policy: str) -> bool:
    precision = format_of(policy)
    allowed = MULTIPLE * precision.unit_roundoff
    return all(p.distance(run.outputs) <= allowed for p in output_parts(other.outputs, precision))


def _is_as_before(loaded: Run, original: Run, reference: Run, policy: str) -> bool:
    """Whether it is about as near to float32 as it was before the saving, which parity judges.

    Measuring a budget assigns weights, and a loaded layer may keep them in another form.
    """
    precision = format_of(policy)
    return _agree(loaded, original, policy) or all(
        part.distance(loaded.outputs)
        <= max(MULTIPLE * precision.unit_roundoff, _GROWTH * part.distance(original.outputs))
        for part in output_parts(reference.outputs, precision)
    )


def _is_within_budget(session: TargetSession, setup: Setup) -> Outcome:
    deviations = Comparison(session, setup, training=False, gradients=False).deviations()
    return judge_deviations(session, deviations)
