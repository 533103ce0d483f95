"""Find the cause and the line of a training step that goes wrong, by running it again."""

from __future__ import annotations

from typing import Sequence

from conformance.backends.protocol import State
from conformance.backends.trace import Op
from conformance.core.policies import FLOAT32
from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.numbers import explain_numbers
from conformance.execution.histories import History
from conformance.execution.invocations import Crash, Invocation, in_float32
from conformance.execution.replay import StepReplay
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.results import causes

LEAST_SCALE = 8.0  # a loss scale is rarely less, and rounding never changes a loss by as much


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
    found = explain_numbers(invocation, None, replay, locator)
    return found or _rounded_weights(replay, invocation, locator)


def scale_for_replay(history: History) -> float:
    """One that the step's gradients fit, with room to spare."""
    return max(min(history.scales.values(), default=1.0) / 16, 1.0)


def _rounded_weights(
    replay: StepReplay, invocation: Invocation, locator: SourceLocator
) -> Diagnosis | None:
    """A constraint or an optimizer that rounds a weight is off by a roundoff, in every step."""
    graph = Graph(replay, invocation, locator)
    events = [event for event in replay.events.get(invocation.setup.policy, []) if event.optimizer]
    state = invocation.call.state or State()
    shapes = {variable.values.shape for variable in state.variables if variable.trainable}
    for op in graph.trace.ops[events[-1].op_count :] if events else ():
        is_inside = locator.frame(events[-1].frames) in (None, *op.frames) and not any(
            "update_state" in frame.function for frame in op.frames
        )
        if is_inside and op.name == "Cast" and op.outputs and op.outputs[0].shape in shapes:
            dtype = op.outputs[0].dtype
            if dtype in SIXTEEN_BIT and graph.line(op) != locator.frame(events[-1].frames):
                evidence = f"the new weights go through {dtype}, which rounds small updates away."
                return graph.blame(op, causes.WEIGHTS_16BIT, evidence)
    return None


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
            taken, is_scaled = event, abs(event.loss) > LEAST_SCALE * abs(next(losses, event.loss))
        elif taken is not None:
            unscaling = _lines_that_unscale(graph, graph.trace.ops[taken.op_count : event.op_count])
            if not is_scaled:
                where = f" at {locator.short(taken.frames)}" * locator.is_own_code(taken.frames)
                evidence = f"The gradients are taken{where} from a loss that is not scaled."
                if event.optimizer not in scaling:
                    evidence += f" `{event.optimizer}` is no LossScaleOptimizer."
                return Diagnosis(causes.MISSING_LOSS_SCALING, event.frames, "", evidence)
            if len(unscaling) + replay.backend.adapter.optimizers_unscale > 1:
                evidence = "The gradients are unscaled twice, or are clipped while still scaled."
                return Diagnosis(causes.MISSING_LOSS_SCALING, unscaling[-1].frames, "", evidence)
            if not unscaling and not replay.backend.adapter.optimizers_unscale:
                evidence = "The loss is scaled, but nothing unscales these gradients."
                return Diagnosis(causes.MISSING_LOSS_SCALING, event.frames, "", evidence)
            fallback, taken = fallback or event, None
    return fallback and Diagnosis(causes.MISSING_LOSS_SCALING, fallback.frames)


def _lines_that_unscale(graph: Graph, ops: Sequence[Op]) -> list[Op]:
    """The ops that one gradient goes through in turn, and that each make it far smaller."""
    chains: dict[int, list[Op]] = {}
    for op in ops:
        operands = [tensor for tensor in graph.operands(op) if tensor.shape]
        if len(operands) == 1 and op.outputs and op.outputs[0].shape == operands[0].shape:
            shrinks = abs(op.outputs[0].largest) * LEAST_SCALE < abs(operands[0].largest)
            chains[op.outputs[0].id] = chains.get(operands[0].id, []) + [op] * shrinks
    return max(chains.values(), key=len, default=[])
