"""What survives a round trip in float32 survives it under the policy, and says what it does."""

from __future__ import annotations

from dataclasses import replace

from conformance.backends.protocol import KERAS_FILE, Instance, Run
from conformance.checks.dtypes import has_16bit_weight
from conformance.checks.parity import judge_deviations
from conformance.checks.soundness import is_sound, worst
from conformance.checks.strays import has_no_strays
from conformance.engine.bench import Bench
from conformance.engine.comparison import Comparison
from conformance.engine.outcome import Outcome, crashed, passed, skipped
from conformance.engine.trials import REFERENCE, Crash, Setup, Trial
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import format_of
from conformance.results.cells import FAIL, PASS
from conformance.vocabulary import FLOAT32, MIXED_FLOAT16, POLICIES


def round_trips_work(bench: Bench, policy: str) -> Outcome:
    if bench.instance(REFERENCE).policy is None:
        return skipped("It is not a Keras layer.")
    if policy == FLOAT32:
        return _routes_that_work(bench)
    in_float32 = bench.outcomes["reload", FLOAT32]
    if in_float32.status != PASS:
        return in_float32
    routes = in_float32.measurements["routes"]
    outcome = worst(
        _comes_back(bench, Setup(policy, reload=(route, loading_policy)))
        for route in routes
        for loading_policy in (policy, FLOAT32)
    )
    return replace(outcome, measurements={"routes": routes})


def _routes_that_work(bench: Bench) -> Outcome:
    routes, problems = [], []
    for route in bench.backend.reload_routes:
        try:
            run = _reloaded_run(bench, Setup(FLOAT32, reload=(route, FLOAT32)))[2]
        except Crash as crash:
            problems.append(str(crash))
            continue
        if _agree(run, bench.plain_run(FLOAT32, False)[1], MIXED_FLOAT16):
            routes.append(route)
        else:
            problems.append(f"Its outputs change through a {route}.")
    if not routes:
        return skipped(f"It does not survive a round trip in float32. {problems[0]}")
    return passed(measurements={"routes": routes})


def _reloaded_run(bench: Bench, setup: Setup) -> tuple[Instance, Trial, Run]:
    trial = Trial(setup, replace(bench.call(setup.policy), state=None))
    with bench.attempting(trial):
        loaded = bench.instance(setup)
        reported = loaded.policy if loaded.policy in POLICIES else FLOAT32
        trial = Trial(setup, replace(trial.call, batch=bench.batch(str(reported))))
    with bench.attempting(trial):
        run = loaded.run(trial.call)
        if setup.reload and setup.reload[0] == KERAS_FILE:  # which people go on training from
            loaded.run(replace(trial.call, training=True))
    return loaded, trial, run


def _comes_back(bench: Bench, setup: Setup) -> Outcome:
    route, loading_policy = setup.reload or ("", "")
    situation = f"Loaded from a {route} under the global policy {loading_policy}"
    try:
        loaded, trial, run = _reloaded_run(bench, setup)
        reference = bench.plain_run(FLOAT32, False)[1]
        original = bench.plain_run(setup.policy, False)[1]
        outcome = has_16bit_weight(loaded, trial) or is_sound(bench, trial, run, reference)
        if outcome.status != FAIL:
            outcome = passed()  # forward reports values beyond the dtype's range
            if not any(_agree(run, other, setup.policy) for other in (original, reference)):
                outcome = _is_within_budget(bench, setup)
    except Crash as crash:
        outcome = crashed(crash)
    if outcome.status != PASS:
        return replace(outcome, message=f"{situation}: {outcome.message}")
    usual = (original if loaded.policy == setup.policy else reference).layers
    return has_no_strays(run.layers, usual, trial, f"{situation}, it reports {loaded.policy}, but")


def _agree(run: Run, other: Run, policy: str) -> bool:
    precision = format_of(policy)
    allowed = MULTIPLE * precision.unit_roundoff
    return all(p.distance(run.outputs) <= allowed for p in output_parts(other.outputs, precision))


def _is_within_budget(bench: Bench, setup: Setup) -> Outcome:
    deviations = Comparison(bench, setup, training=False, gradients=False).deviations()
    return judge_deviations(bench, deviations)
