"""Sublayers that compute in another policy than the one that they should have been given."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from conformance.backends.protocol import LayerCall
from conformance.checks.outcome import Outcome, passed, warned
from conformance.execution.invocations import Invocation
from conformance.results import causes


def has_no_policy_mismatches(
    layers: Sequence[LayerCall], usual: Sequence[LayerCall], invocation: Invocation, situation: str
) -> Outcome:
    """`usual` are the layers under a global policy. `situation` starts the message."""
    missed = _mismatches(layers, usual)
    if not missed:
        return passed()
    first, others = missed[0], len(missed) - 1
    subject = f"its sublayer {first.path}" if first.path else "the layer"
    more = f", as do {others} more" if others > 1 else ", as does one more" if others else ""
    return warned(
        f"{situation} {subject} computes in {first.policy}{more}.",
        cause=causes.IGNORED_POLICY,
        frames=first.made_at,
        sublayer=first.path,
        invocation=invocation,
    )


def _mismatches(layers: Sequence[LayerCall], usual: Sequence[LayerCall]) -> list[LayerCall]:
    spare = Counter((layer.kind, layer.policy) for layer in usual)
    kinds = {layer.kind for layer in usual}
    found = []
    for layer in layers:
        spare[layer.kind, layer.policy] -= 1
        if spare[layer.kind, layer.policy] < 0 and layer.own and layer.kind in kinds:
            found.append(layer)
    return found
