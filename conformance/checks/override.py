"""`dtype=` works against the global policy, in both directions."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Sequence

from conformance.backends.protocol import LayerCall
from conformance.checks.inputs import excused_by_contract
from conformance.checks.soundness import worst
from conformance.checks.strays import has_no_strays
from conformance.engine.bench import Bench
from conformance.engine.outcome import Outcome, crashed, passed, skipped, warned
from conformance.engine.trials import REFERENCE, Crash, Setup, Trial
from conformance.results import causes
from conformance.targets import unwrap
from conformance.vocabulary import FLOAT32


def dtype_argument_works(bench: Bench, policy: str) -> Outcome:
    if policy == FLOAT32:
        return skipped("There is no other policy to override.")
    if bench.instance(REFERENCE).policy is None:
        return excused_by_contract(bench, _takes_float32_tensors(bench, policy))
    if not inspect.isclass(unwrap(bench.target.build)) and not _takes_dtype(bench):
        return skipped("Its build function takes no `dtype` keyword.")
    try:
        bench.remembered("takes dtype", lambda: bool(bench.instance(Setup(FLOAT32, FLOAT32))))
    except Crash as crash:
        return _rejected(bench, crash)
    return worst(_obeys(bench, setup) for setup in (Setup(policy, FLOAT32), Setup(FLOAT32, policy)))


def _rejected(bench: Bench, crash: Crash) -> Outcome:
    return warned(
        f"It rejects `dtype=`, so only the global policy can choose its precision. {crash}",
        cause=causes.IGNORED_POLICY,
        frames=bench.instance(REFERENCE).defined_at,
        trial=crash.trial,
    )


def _takes_dtype(bench: Bench) -> bool:
    try:
        inspect.signature(bench.target.build).bind(dtype=FLOAT32)
    except (TypeError, ValueError):
        return False
    return True


def _takes_float32_tensors(bench: Bench, policy: str) -> Outcome:
    try:
        for training in bench.phases:
            bench.run_on(policy, training, bench.batch(FLOAT32))
    except Crash as crash:
        return replace(crashed(crash), message=f"It is called with float32 tensors. {crash}")
    return passed()


def _obeys(bench: Bench, setup: Setup) -> Outcome:
    wanted = str(setup.dtype)
    situation = f'With dtype="{wanted}" under the global policy {setup.policy}'
    try:
        instance = bench.instance(setup)
        for training in bench.phases:
            trial = Trial(setup, bench.call(wanted, training))
            with bench.attempting(trial):
                layers = instance.run(trial.call).layers
    except Crash as crash:
        raised = crash.raised
        if raised.stage == "while building" and wanted != FLOAT32 and wanted in raised.text:
            return _rejected(bench, crash)  # its `dtype` is a plain dtype, and no policy
        return replace(crashed(crash), message=f"{situation}: {crash}")
    return has_no_strays(layers, _usual_layers(bench, wanted), trial, f"{situation},")


def _usual_layers(bench: Bench, policy: str) -> Sequence[LayerCall]:
    try:
        follows_global_policy = bench.instance(Setup(policy)).policy == policy
        return bench.plain_run(policy, True)[1].layers if follows_global_policy else ()
    except Crash:
        return ()
