"""Find the cause and the line of a training step that goes wrong, by running it again."""

from __future__ import annotations

from typing import Sequence

from conformance.backends.fitting import Event
from conformance.backends.trace import Op
from conformance.core.policies import FLOAT32
from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.numbers import explain_numbers
from conformance.execution.invocations import Crash, in_float32
from conformance.execution.replay import StepReplay
from conformance.results import causes

_SCALED = 8.0  # a loss scale is rarely less, and rounding never changes a loss by as much


def explain_step(
    replay: StepReplay, locator: SourceLocator, loss_scale: float = 1.0
) -> Diagnosis | None:
    """Its trainees hold their own loss scale at 1. None if the step is as it is in float32."""
    invocation = replay.invocation(loss_scale)
    try:
        replay.run(invocation)
    except Crash as crash:
        return explain_crash(crash, replay, locator)
    if not replay.backend.observes_ops:
        return None
    return explain_numbers(invocation, None, replay, locator)


def explain_scaling(
    replay: StepReplay, locator: SourceLocator, scaling: Sequence[str]
) -> Diagnosis | None:
    """`scaling` names the optimizers that have a loss scale, which the mixed trainee uses."""
    invocation = replay.invocation()
    graph = Graph(replay, invocation, locator)
    replay.run(in_float32(invocation.call))
    events, wanted = replay.events.get(invocation.setup.policy, []), replay.events[FLOAT32]
    losses = iter(event.loss for event in wanted if event.optimizer is None)
    taken, is_scaled, fallback = None, False, None
    for event in events:
        if event.optimizer is None:
            taken, is_scaled = event, abs(event.loss) > _SCALED * abs(next(losses, event.loss))
        elif taken is not None:
            if not is_scaled:
                return _unscaled_loss(taken, event.optimizer, event.optimizer in scaling)
            between = graph.trace.ops[taken.op_count : event.op_count]
            unscaling = _lines_that_unscale(graph, between)
            if len(unscaling) + replay.backend.adapter.optimizers_unscale > 1:
                evidence = "The gradients are unscaled twice, and this line is one of the two."
                return Diagnosis(causes.MISSING_LOSS_SCALING, unscaling[-1].frames, "", evidence)
            if not unscaling and not replay.backend.adapter.optimizers_unscale:
                evidence = "The loss is scaled, but nothing unscales these gradients."
                return Diagnosis(causes.MISSING_LOSS_SCALING, event.frames, "", evidence)
            fallback, taken = fallback or event, None
    return fallback and Diagnosis(causes.MISSING_LOSS_SCALING, fallback.frames)


def _unscaled_loss(taken: Event, optimizer: str, has_scale: bool) -> Diagnosis:
    more = "" if has_scale else f" `{optimizer}` is no LossScaleOptimizer."
    evidence = f"These are the gradients of a loss that was not scaled.{more}"
    return Diagnosis(causes.MISSING_LOSS_SCALING, taken.frames, "", evidence)


def _lines_that_unscale(graph: Graph, ops: Sequence[Op]) -> list[Op]:
    """The ops that one gradient goes through in turn, and that each make it far smaller."""
    chains: dict[int, list[Op]] = {}
    for op in ops:
        operands = [tensor for tensor in graph.operands(op) if tensor.shape]
        if len(operands) == 1 and op.outputs and op.outputs[0].shape == operands[0].shape:
            shrinks = abs(op.outputs[0].largest) * _SCALED < abs(operands[0].largest)
            chains[op.outputs[0].id] = chains.get(operands[0].id, []) + [op] * shrinks
    return max(chains.values(), key=len, default=[])
