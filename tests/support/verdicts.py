"""Verdicts without pytest's plugin or diagnosis, which is the cheap way to get many."""

from functools import lru_cache

from conformance.backends import load_backend
from conformance.checks.verdicts import judge
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import Settings
from conformance.core.vocabulary import CHECKS
from conformance.execution.session import TargetSession


@lru_cache(maxsize=None)
def backend(kernels="accelerator"):
    return load_backend(Settings(device="cpu", kernels=kernels))


def outcomes(target, checks=CHECKS, policies=MIXED_POLICIES, mode="eager", **settings):
    """The outcome of each `(check, policy)`."""
    session = TargetSession(
        target, backend(settings.get("kernels", "accelerator")), Settings(**settings)
    )
    session = session.in_mode(mode)
    with session.backend.isolated():
        return {(c, p): judge(session, c, p) for p in policies for c in checks}


def outcome(target, check, policy, **settings):
    return outcomes(target, [check], [policy], **settings)[check, policy]
