"""Verdicts without pytest's plugin or diagnosis, which is the cheap way to get many."""

from functools import lru_cache

from conformance.backends import load_backend
from conformance.checks.registry import USUAL_CHECKS
from conformance.checks.verdicts import Judge
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import Settings
from conformance.execution.builds import Builds
from conformance.execution.session import TargetSession
from conformance.runner.steps import SharedWork


@lru_cache(maxsize=None)
def backend(kernels="accelerator"):
    return load_backend(Settings(device="cpu", kernels=kernels))


def outcomes(target, checks=USUAL_CHECKS, policies=MIXED_POLICIES, mode="eager", **settings):
    """The outcome of each `(check, policy)`."""
    session = TargetSession(
        Builds(target, backend(settings.get("kernels", "accelerator")), Settings(**settings))
    )
    judge = SharedWork({"eager": Judge(session)}).judge(mode)
    with session.backend.isolated():
        return {(c, p): judge.outcome(c, p) for p in policies for c in checks}


def outcome(target, check, policy, **settings):
    return outcomes(target, [check], [policy], **settings)[check, policy]
