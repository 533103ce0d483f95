"""Find the line at which an optimizer leaves its float32 path, which has no skipped steps."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Mapping

import numpy as np

from conformance.backends.optimizer_instance import CHANGED, OptimizerInstance, steps_of
from conformance.backends.trace import Frame, Op
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.invocations import REFERENCE, Crash, Invocation, in_float32
from conformance.execution.session import TargetSession
from conformance.results import causes


def explain_path(
    invocation: Invocation, tensor: str, session: TargetSession, locator: SourceLocator
) -> Diagnosis:
    unskipped = replace(invocation.call, batch=steps_of(invocation.call.batch.kwargs["sparse"]))
    graph = Graph(session, invocation, locator)
    reference = Graph(session, in_float32(unskipped), locator)
    methods = _own_methods(session)
    ours, theirs = _own_ops(graph, methods), _own_ops(reference, methods)
    more = Counter(map(graph.line, ours)) - Counter(map(reference.line, theirs))
    lines = set(map(graph.line, ours))
    counterparts = graph.counterparts(reference)

    def differs(op: Op, kinds: str) -> bool:
        known = (t for t in op.outputs if t.id in counterparts and t.sample.dtype.kind in kinds)
        return any(not np.array_equal(t.sample, counterparts[t.id].sample) for t in known)

    repeated = [op for op in reversed(ours) if tensor == CHANGED and graph.line(op) in more]
    suspects = {
        "This line runs on a skipped step too.": repeated,
        "This test comes out the other way, since Keras 2 counts a skipped step in `iterations`.": [
            op for op in ours if invocation.call.batch.kwargs["overflows"] and differs(op, "b")
        ],
        "This line runs in float32, and the loss-scaling wrapper goes around it.": [
            op for op in theirs if reference.line(op) not in lines
        ],
        "This is the first line that gives other values than in float32.": [
            op for op in ours if differs(op, "bf")
        ],
    }
    for evidence, ops in suspects.items():
        if ops:
            return Diagnosis(None, ops[0].frames, "", evidence)
    return Diagnosis(None, session.instance(invocation.setup).defined_at)


def explain_refused_call(crash: Crash, session: TargetSession) -> Diagnosis:
    """For a crash with none of the optimizer's lines on its stack, as from a narrow signature."""
    methods = _own_methods(session)
    named = [name for name in re.findall(r"(\w+)\(\)", crash.raised.text) if name in methods]
    if not named and "apply_gradients" in methods:
        evidence = "Keras raises around its call of this method, and not inside it."
        fix = "Let `apply_gradients` take and return what that of Keras does: in a graph, an op."
        return Diagnosis(None, (methods["apply_gradients"],), "", evidence, fix)
    if not named:
        return Diagnosis(None, session.instance(REFERENCE).defined_at)
    evidence = f"The loss-scaling wrapper calls `{named[0]}` with more arguments than it takes."
    fix = f"Let `{named[0]}` take `**kwargs`, and pass them on."
    return Diagnosis(causes.OTHER_PATH, (methods[named[0]],), "", evidence, fix)


def _own_methods(session: TargetSession) -> Mapping[str, Frame]:
    instance = session.instance(REFERENCE)
    assert isinstance(instance, OptimizerInstance)
    return instance.own_methods


def _own_ops(graph: Graph, methods: Mapping[str, Frame]) -> list[Op]:
    """Those that the optimizer's code runs, and not the model or Keras."""
    places = {(start.file, name) for name, start in methods.items()}
    return [
        op
        for op in graph.trace.ops
        if any((frame.file, frame.function.rpartition(".")[2]) in places for frame in op.frames)
    ]
