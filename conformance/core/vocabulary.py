"""The names that options, test ids and results share, in the order in which they are shown."""

from __future__ import annotations

from typing import Collection

from conformance.core.policies import FLOAT32, POLICIES

CHECKS = (
    "forward",
    "inputs",
    "dtypes",
    "gradient",
    "parity",
    "training",
    "override",
    "reload",
    "stress",
)
# These are about building and saving, which no mode changes.
MODELESS_CHECKS = ("dtypes", "override", "reload")
_RESTS_ON = {
    "dtypes": "forward",
    "gradient": "forward",
    "parity": "gradient",
    "training": "gradient",
    "reload": "forward",
    "stress": "parity",
}

EAGER, GRAPH, XLA = "eager", "graph", "xla"
MODES = (EAGER, GRAPH, XLA)
DEVICES = ("auto", "cpu", "gpu", "tpu")
KERNELS = ("accelerator", "native")
PROFILES = ("default", "quick", "nightly")


def case_id(target: str, policy: str, check: str, mode: str = EAGER) -> str:
    return f"{target}-{policy}-{check}" + ("" if mode == EAGER else f"-{mode}")


def split_case_id(text: str, checks: Collection[str]) -> tuple[str, str, str, str] | None:
    """The target, policy, check and mode of an id, or None if it is not one."""
    stem, _, last = text.rpartition("-")
    rest, mode = (stem, last) if last in MODES else (text, EAGER)
    parts = rest.rsplit("-", 2)
    if len(parts) == 3 and parts[1] in POLICIES and parts[2] in checks:
        return parts[0], parts[1], parts[2], mode
    return None


def foundations(check: str) -> tuple[str, ...]:
    """The checks that must hold, under the same policy, before this one means anything."""
    below = _RESTS_ON.get(check)
    return () if below is None else (*foundations(below), below)


def prerequisites(check: str, policy: str) -> list[tuple[str, str]]:
    """The checks and policies that a case works out first, in order, ending with its own."""
    chain = [*foundations(check), check]
    steps = [("forward", FLOAT32), *((name, p) for p in (FLOAT32, policy) for name in chain)]
    return list(dict.fromkeys(steps))


def rests_on(foundation: str, policy: str) -> str:
    return f"Rests on {foundation}, which fails under {policy}."
