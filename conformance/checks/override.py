"""`dtype=` works against the global policy, in both directions."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any, Callable, Sequence

from conformance.backends.protocol import LayerCall, Stage
from conformance.checks.declaration import Check, Earlier, Outcome, crashed, noted, passed, skipped
from conformance.checks.inputs import excused_by_contract, with_masks_from_outside
from conformance.checks.soundness import judge_policies, worst
from conformance.core.policies import FLOAT32
from conformance.core.targets import unwrap
from conformance.execution.invocations import REFERENCE, Crash, Invocation, Setup, attempting
from conformance.execution.session import TargetSession


def dtype_argument_works(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if policy == FLOAT32:
        return skipped("There is no other policy to override.")
    if session.instance(REFERENCE).policy is None:
        return excused_by_contract(session, _takes_float32_tensors(session, policy))
    if not _takes_dtype(session.original.target.build):
        return skipped("Its build function takes no `dtype` keyword.")
    setups = (Setup(policy, FLOAT32), Setup(FLOAT32, policy))
    outcome = worst(_obeys(session, setup) for setup in setups)
    if outcome.crash is not None and outcome.crash.raised.stage is Stage.BUILD:
        try:
            session.instance(Setup(FLOAT32, FLOAT32))
        except Crash:
            return noted("It rejects `dtype=`, so only the global policy can choose its precision.")
    return outcome


CHECK = Check("override", dtype_argument_works, order=7, depends_on_mode=False)


def _takes_dtype(build: Callable[..., Any]) -> bool:
    if inspect.isclass(unwrap(build)):
        return True
    try:
        inspect.signature(build).bind(dtype=FLOAT32)
    except (TypeError, ValueError):
        return False
    return True


def _takes_float32_tensors(session: TargetSession, policy: str) -> Outcome:
    try:
        for training in session.phases:
            session.run_on(policy, training, session.batch(FLOAT32))
    except Crash as crash:
        return replace(crashed(crash), message=f"It is called with float32 tensors. {crash}")
    return passed()


def _obeys(session: TargetSession, setup: Setup) -> Outcome:
    wanted = str(setup.dtype)
    situation = f'With dtype="{wanted}" under the global policy {setup.policy}'
    try:
        instance = session.instance(setup)
        for training in session.phases:
            invocation = Invocation(setup, session.call(wanted, training))
            invocation = with_masks_from_outside(session, invocation, setup.policy)
            with attempting(invocation):
                layers = instance.run(invocation.call).layers
    except Crash as crash:
        raised = crash.raised
        if raised.stage is Stage.BUILD and wanted != FLOAT32 and wanted in raised.text:
            return noted(
                "Its `dtype=` takes no mixed policy, so only the global policy can set one."
            )
        return replace(crashed(crash), message=f"{situation}: {crash}")
    return judge_policies(layers, _usual_layers(session, wanted), invocation, f"{situation},")


def _usual_layers(session: TargetSession, policy: str) -> Sequence[LayerCall]:
    try:
        follows_global_policy = session.instance(Setup(policy)).policy == policy
        return session.plain_run(policy, True)[1].layers if follows_global_policy else ()
    except Crash:
        return ()
