"""Verdicts without pytest's plugin or diagnosis, which is the cheap way to get many."""

from functools import lru_cache

from conformance.backends import load_backend
from conformance.engine.bench import Bench
from conformance.engine.verdicts import judge
from conformance.settings import Settings
from conformance.vocabulary import CHECKS, MIXED_POLICIES


@lru_cache(maxsize=None)
def backend(kernels="accelerator"):
    return load_backend(Settings(device="cpu", kernels=kernels))


def outcomes(target, checks=CHECKS, policies=MIXED_POLICIES, mode="eager", **settings):
    """The outcome of each `(check, policy)`."""
    bench = Bench(target, backend(settings.get("kernels", "accelerator")), Settings(**settings))
    bench = bench.in_mode(mode)
    with bench.backend.isolated():
        return {(c, p): judge(bench, c, p) for p in policies for c in checks}


def outcome(target, check, policy, **settings):
    return outcomes(target, [check], [policy], **settings)[check, policy]
