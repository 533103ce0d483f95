"""Run the step of an incident again on copies, to tell why it went wrong and what mends it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from conformance.backends import keras_adapter, optimizers
from conformance.backends.backend import Backend
from conformance.backends.fitting import Trainee
from conformance.backends.paths import innermost_known
from conformance.backends.protocol import State, TargetRaised
from conformance.backends.trace import Op
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32, MIXED_BFLOAT16, MIXED_FLOAT16, POLICY
from conformance.core.trees import leaves
from conformance.core.wording import first_of
from conformance.diagnosis.graph import Diagnosis, Graph
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.non_finite import explain_origin, origin_of
from conformance.diagnosis.steps import explain_scaling, explain_step
from conformance.execution.replay import StepReplay
from conformance.model_check.training.wording import layer_lines
from conformance.models.compiling import Trainable
from conformance.models.layers import is_graph, sublayers
from conformance.models.rebuilding import calling_with
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision import naming
from conformance.reproducers import policy_snippet
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, PASS, Cell, Workaround
from conformance.watching.rewinding import Incident, non_finite, size_of_loss
from conformance.watching.snapshots import WEIGHT, LiveState
from conformance.workarounds import KEEP_FLOAT32, OTHER_POLICY

_DIVERGED = 100.0  # times the first loss
_SMALL_LOSS = 0.1  # a first loss below this may be that of a trained model, on an easy batch
_MOST_ROUNDS = 4
_MOVED = 1e-5
_NOT_PRECISION = "Precision is not the cause"


class Inquiry:
    """The model must hold the incident's state. All of this runs in `backend.isolated()`."""

    def __init__(self, backend: Backend, model: Any, incident: Incident, cell: Cell) -> None:
        self._backend, self._model, self._incident, self._cell = backend, model, incident, cell
        self._locator = SourceLocator(Path.cwd(), cell.library, None, backend.framework_modules)
        self._inputs = incident.batch[0] if isinstance(incident.batch, tuple) else incident.batch
        self._trainable = Trainable.of(model)
        self._names = {"": naming.INPUTS, **naming.names_of(keras_adapter(), model)}
        held = optimizers.optimizers_of(model).items()
        self._scaled = [name for name, optimizer in held if optimizers.scales_loss(optimizer)]
        self._reference = self._trainee(FLOAT32)
        self._weights = self._reference.weights()

    def _trainee(self, policy: str, kept: Sequence[str] = (), scale: float | None = 1.0) -> Trainee:
        build = partial(self._trainable.build, kept, calling_with(self._inputs))
        return Trainee(self._backend, build, policy, [self._incident.batch], scale=scale)

    def _as_trained(self) -> Trainee:
        """Keras gives a copy a loss scale even if only the model's layers had the policy."""
        return self._trainee(self._cell.policy, scale=None if self._scaled else 1.0)

    def _replay(self, trainee: Trainee) -> StepReplay:
        return StepReplay(trainee, self._reference, self._weights, self._incident.batch)

    def _traced(self, trainee: Trainee) -> tuple[Graph, Op | None, bool]:
        """The step, the op that its inf or NaN comes from, and whether it is broken at all."""
        replay = self._replay(trainee)
        graph = Graph(replay, replay.invocation(), self._locator)
        origin = origin_of(graph, {}, graph.trace.results.values())
        losses = [
            event.loss for event in replay.events.get(trainee.policy, ()) if not event.optimizer
        ]
        states = (self._weights, trainee.weights())
        before, after = ({f"{WEIGHT}:{v.name}": v.values for v in s.variables} for s in states)
        wrong = non_finite({"loss": sum(losses)}, before, after)
        return graph, origin, bool(graph.crash or origin or wrong)

    def non_finite(self) -> Cell:
        """For a loss, a gradient or a weight that is inf or NaN."""
        wide, origin, breaks = self._traced(self._reference)
        bad_data = beyond(POLICY[FLOAT32].largest, self._incident.batch) if breaks else None
        if bad_data:
            return self._not_precision(f"the data has {bad_data}. Clean or drop that example.")
        narrow = _narrow_op(wide, origin) if breaks else None
        if narrow is not None:
            return self._without_reference(wide, narrow)
        growth = self._divergence()
        if growth and self._blows_up(self._reference):
            return self._not_precision(
                f"the training has diverged, as it does in float32. {growth} Lower the learning "
                "rate, or clip the gradients."
            )
        if breaks:
            found = wide.blame(origin, None, f"{origin.name} breaks first.") if origin else None
            return self._not_precision("this step breaks in float32 too.", found)
        if growth:
            found = self._scaling(self._earlier_weights())
            if self._incident.recurs and not found and not self._blows_up(self._as_trained()):
                return self._mended("The steps up to {:,} do not diverge")
            return self._failed(f"{growth} In float32, the same steps do not diverge.", found)
        mixed = self._trainee(self._cell.policy)
        graph, origin, breaks = self._traced(mixed)
        if not breaks:
            return self._not_recurring()
        found = explain_step(self._replay(mixed), self._locator)
        suspects = self._suspects(graph, origin, ())
        facts = [f"It begins in {self._names.get(path, path)}." for path in suspects]
        facts += [*self._outlier(), "In float32 this step is finite."]
        cell = self._failed(" ".join(facts), found)
        return replace(cell, workarounds=tuple(self._remedies(wide, suspects)))

    def _outlier(self) -> list[str]:
        outlier = beyond(POLICY[self._cell.policy].largest, self._incident.batch)
        return [f"The data has {outlier}."] if outlier else []

    def _without_reference(self, wide: Graph, narrow: Op) -> Cell:
        """Code that names a 16-bit dtype keeps it in the float32 replay, which proves nothing."""
        graph, origin, breaks = self._traced(self._trainee(self._cell.policy))
        if not breaks:
            return self._not_recurring()
        line = self._locator.short(wide.site(narrow).frames)
        why = (
            f"The code at {line} uses {narrow.outputs[0].dtype} under every policy, so this step "
            "cannot be tried in float32. Cast to float32 there."
        )
        found = explain_origin(graph, {}, origin) if origin else Diagnosis(None, narrow.frames)
        return self._failed(" ".join([*self._outlier(), why]), found)

    def _not_recurring(self) -> Cell:
        if self._incident.recurs:
            return self._mended("Step {:,} is finite")
        return self._failed(
            "It does not recur in a replay, so it may depend on a random draw, on the "
            "optimizer's state or on how the step is compiled.",
            None,
        )

    def _mended(self, outcome: str) -> Cell:
        message = f"{outcome.format(self._incident.step)} on this model. No later step was tried."
        return replace(self._cell, status=PASS, cause=None, message=message)

    def stall(self) -> Cell | None:
        """For weights that stand still though no step is skipped. None if float32's would too."""
        try:
            if not self._moves(self._reference):
                return None
        except TargetRaised:  # as a step does that names a 16-bit dtype
            return None
        if self._moves(self._as_trained()):
            return None
        found = self._scaling(self._weights)
        found = found or explain_step(self._replay(self._trainee(self._cell.policy)), self._locator)
        return self._failed("In float32 the same step changes them.", found)

    def _moves(self, trainee: Trainee) -> bool:
        trainee.load(self._weights)
        trainee.step(self._incident.batch)
        pairs = zip(self._weights.variables, trainee.weights().variables)
        return any(np.any(abs(a.values - b.values) > _MOVED) for a, b in pairs if a.trainable)

    def _scaling(self, weights: State) -> Diagnosis | None:
        if not POLICY[self._cell.policy].needs_loss_scaling:
            return None
        mixed = self._as_trained()
        batch = [*self._incident.earlier, self._incident.batch][0]
        replay = StepReplay(mixed, self._reference, weights, batch)
        found = explain_scaling(replay, self._locator, self._scaled)
        return found if found and found.evidence else None

    def _divergence(self) -> str | None:
        """An outlier has a huge loss on sound weights. Here an earlier batch has one too."""
        incident = self._incident
        if not incident.earlier or incident.first_loss is None:
            return None
        self._reference.load(self._weights)
        loss = self._loss(self._reference, incident.earlier[0])
        if not self._is_huge(loss):
            return None
        return f"The loss has grown from {incident.first_loss:.3g} at the start to {loss:.3g}."

    def _blows_up(self, trainee: Trainee) -> bool:
        """Wrong gradients can do what a high learning rate does. Slow growth is not tried again."""
        incident = self._incident
        if incident.start is None:
            return True
        trainee.load(self._earlier_weights())
        batches = (*incident.earlier, incident.batch, incident.earlier[0])
        return any(self._is_huge(10 * self._loss(trainee, batch)) for batch in batches)

    def _loss(self, trainee: Trainee, batch: Any) -> float:
        with suppress(TargetRaised):  # some losses refuse a NaN
            return size_of_loss(trainee.step(batch)[0])
        return math.inf

    def _is_huge(self, loss: float) -> bool:
        return loss > _DIVERGED * max(self._incident.first_loss or 0, _SMALL_LOSS)

    def _earlier_weights(self) -> State:
        live = LiveState(self._model)
        live.write(self._incident.start or self._incident.state)
        try:
            return self._trainee(FLOAT32).weights()
        finally:
            live.write(self._incident.state)

    def _suspects(self, graph: Graph, origin: Op | None, kept: Sequence[str]) -> list[str]:
        """The blamed layer or, for a fault in the loss or in a cast of inputs, the nearest one."""
        layers = sublayers(self._model)
        inner = {path for path, layer in layers.items() if len(sublayers(layer)) == 1}
        blamed = innermost_known((origin.forward or origin).sublayer if origin else "", layers)
        if blamed and blamed not in kept:
            return [blamed]
        place = graph.order[origin.forward or origin] if origin else len(graph.order)
        ops = [op for op in graph.trace.ops if op.sublayer in inner and op.sublayer not in kept]
        forward = (op for op in ops if op.forward is None)
        nearest = min(forward, key=lambda op: abs(graph.order[op] - place), default=None)
        return [nearest.sublayer] if nearest else []

    def _remedies(self, wide: Graph, suspects: list[str]) -> Iterator[Workaround]:
        policy, untried = self._cell.policy, ("training",)
        layers = sublayers(self._model)
        inner = [path for path, layer in layers.items() if path and len(sublayers(layer)) == 1]
        # A value that is too large for the layer which makes it is too large for the next one.
        too_large = [
            op.sublayer
            for op in wide.trace.ops
            if op.sublayer in inner and op.forward is None and op.name != "Const"
            if any(abs(t.largest) > POLICY[policy].largest for t in wide.operands(op) if t.shape)
        ]
        kept = list(dict.fromkeys([*suspects, *too_large]))
        casts_inputs = keras_adapter().casts_inputs(self._model) and not is_graph(self._model)
        if casts_inputs and beyond(POLICY[policy].largest, self._inputs):
            kept.insert(0, "")
        with suppress(ConformanceError, TargetRaised):
            for _ in range(_MOST_ROUNDS if kept else 0):
                names = [self._names.get(path, path) for path in kept]
                trainee = self._trainee(policy, names)
                graph, origin, breaks = self._traced(trainee)
                if not breaks:
                    summary = f"Keep {first_of(names, 6)} in float32, as tried on this batch"
                    lines = layer_lines([(n, layers[path], None) for n, path in zip(names, kept)])
                    snippet = "\n".join(lines)
                    yield Workaround(KEEP_FLOAT32, summary, snippet, not_checked=untried)
                    break
                kept += self._suspects(graph, origin, kept)
        with suppress(ConformanceError, TargetRaised):
            if policy == MIXED_FLOAT16 and not self._traced(self._trainee(MIXED_BFLOAT16))[2]:
                snippet = policy_snippet(MIXED_BFLOAT16)
                summary = f"Use {MIXED_BFLOAT16}, as tried on this batch"
                yield Workaround(OTHER_POLICY, summary, snippet, not_checked=untried)

    def _not_precision(self, why: str, found: Diagnosis | None = None) -> Cell:
        cell = self._failed(f"{_NOT_PRECISION}: {why}", found)
        return replace(cell, status=ERROR, cause=causes.BROKEN_IN_FLOAT32)

    def _failed(self, more: str, found: Diagnosis | None) -> Cell:
        found = found or Diagnosis(None, ())
        return replace(
            self._cell,
            status=FAIL,
            message=f"{self._cell.message} {more}",
            cause=found.cause or causes.UNKNOWN,
            location=self._locator.locate(found.frames, found.sublayer),
            evidence=found.evidence and self._locator.scrub(found.evidence),
        )


def _narrow_op(wide: Graph, origin: Op | None) -> Op | None:
    """The op that brings 16 bits into a float32 step, on the way to where that step breaks."""
    ops = [origin, *wide.upstream(origin.inputs)] if origin else wide.trace.ops[::-1]
    narrow = [op for op in ops if op.outputs and op.outputs[0].dtype in SIXTEEN_BIT]
    casts = [op for op in narrow if op.name == "Cast"]
    # With no cast they may be the data's own, and matter only if the step breaks in them.
    return next(iter(casts or [op for op in narrow if op is origin or wide.crash]), None)


def beyond(limit: float, batch: Any) -> str | None:
    """Such as "nan at x['age'][3, 0]": the first float of a batch that is not within the limit."""
    parts = batch if isinstance(batch, tuple) else (batch,)
    for part, name in zip(parts, ("x", "y", "sample_weight")):
        for where, values in leaves(part, name):
            if isinstance(values, np.ndarray) and values.dtype.kind in "fV":
                for index in np.argwhere(~(np.abs(values.astype("float64")) <= limit))[:1]:
                    value = f"{float(values[tuple(index)]):.3g}".replace("nan", "NaN")
                    return f"{value} at {where}{index.tolist()}"
    return None
