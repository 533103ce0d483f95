"""One call of an instance, with its gradients if they are asked for, eagerly or compiled."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Hashable, Iterable, Iterator, Mapping

import numpy as np

from conformance.backends.faults import for_target
from conformance.backends.interfaces import Program, Tensors
from conformance.backends.observer import Observer
from conformance.backends.outputs import Output, outputs_in
from conformance.backends.protocol import GRADIENT, VARIABLE, Call, Run, Stage
from conformance.backends.trace import Frame, Trace
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER
from conformance.numerics import Array
from conformance.numerics.batches import Batch, Input
from conformance.numerics.noise import NoisePool

if TYPE_CHECKING:
    from conformance.backends.instance import Instance

# Beside the inputs, so that one compiled program serves every loss scale and every draw.
_SCALE, _NOISE = "<loss scale>", "<noise>"
_KEPT_PROGRAMS = 12


@dataclass(eq=False)
class Plan:
    """A call as a function of tensors, and what was seen while its Python ran."""

    observer: Observer
    program: Program = field(init=False)
    pool: NoisePool | None = None
    outputs: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    forward_work: Mapping[str, float] = field(default_factory=dict)
    float32_product: tuple[Frame, ...] = ()


class Evaluator:
    def __init__(self, instance: Instance) -> None:
        self._instance, self._framework = instance, instance.framework
        self._plans: dict[Hashable, Plan] = {}

    def run(self, call: Call, trace: Trace | None = None) -> Run:
        stage = stage_of(call.training)
        with self._instance.guarded(call.noise, stage, call.mode, trace) as observer:
            plan, outputs, gradients = self.execute(call, observer, trace)
            run = self.finished(call, plan, outputs, gradients)
        if trace is not None:
            named = {**outputs, **{GRADIENT + name: g for name, g in gradients.items()}}
            ids = ((name, self._framework.trace_id(tensor)) for name, tensor in named.items())
            trace.results.update((name, found) for name, found in ids if found is not None)
        return run

    def execute(
        self, call: Call, observer: Observer, trace: Trace | None = None
    ) -> tuple[Plan, Tensors, Tensors]:
        if call.mode == EAGER:
            plan = self.plan(call, observer, trace)
            return (plan, *plan.program(self.arguments(call, plan)))
        signature = tuple((x.values.shape, x.dtype) for x in call.batch.inputs)
        key = (call.mode, call.training, call.loss_scale is None, signature)
        plan = self._plans.pop(key) if key in self._plans else self._compiled(call, observer)
        self._plans[key] = plan
        if len(self._plans) > _KEPT_PROGRAMS:
            del self._plans[next(iter(self._plans))]
        observer.nodes = plan.observer.nodes
        return (plan, *plan.program(self.arguments(call, plan)))

    def _compiled(self, call: Call, observer: Observer, pool: NoisePool | None = None) -> Plan:
        pool = pool or NoisePool()
        plan = self.plan(call, observer, pool=pool)
        variables = [self._instance.adapter.source_of(v) for _, v in self._instance.variables]
        example = self.arguments(call, plan)
        plan.program = self._framework.compiled(plan.program, call.mode, variables, example)
        if pool.needed > pool.size:
            return self._compiled(call, observer, NoisePool(pool.needed))
        return plan

    def plan(
        self,
        call: Call,
        observer: Observer,
        trace: Trace | None = None,
        pool: NoisePool | None = None,
    ) -> Plan:
        instance, framework = self._instance, self._framework
        plan = Plan(observer, pool=pool)
        variables = {name: instance.adapter.source_of(v) for name, v in instance.variables}
        sources = [] if call.loss_scale is None else list(self.sources(call))
        batch, training = call.batch, call.training  # a kept plan must not hold the call's state

        def forward(tensors: Tensors) -> tuple[Tensors, Any]:
            observer.stage = stage_of(training)
            fed = self.fed(batch, tensors, trace)
            result = instance.invoke(fed, training)
            found = list(outputs_in(result, strict=True))
            outputs = {name: self._unpadded(y, fed) for name, y in self._named(found)}
            plan.paths = [y.name for y in found] if any(y.in_object for y in found) else []
            # Reading a layer's losses runs its regularizers.
            added = for_target(getattr, instance.obj, "losses") if instance.is_layer else []
            losses = dict(self._named(outputs_in(added, "losses")))
            plan.outputs = [*outputs, *losses]
            plan.forward_work = dict(observer.matmul_work)
            plan.float32_product = observer.float32_product[1]
            loss = self._loss(result, outputs, losses) if sources else None
            return {**outputs, **losses}, None if loss is None else loss * tensors[_SCALE]

        def before_backward() -> None:
            observer.stage = Stage.BACKWARD

        def program(tensors: Tensors) -> tuple[Tensors, Tensors]:
            observer.pool = None if plan.pool is None else (plan.pool, tensors[_NOISE])
            try:
                if not sources:
                    return forward(tensors)[0], {}
                return framework.differentiate(
                    forward, tensors, sources, variables, before_backward
                )
            finally:
                observer.pool = None

        plan.program = program
        return plan

    def arguments(self, call: Call, plan: Plan) -> Tensors:
        arrays = {x.name: x.values for x in call.batch.inputs}
        if call.loss_scale is not None:
            arrays[_SCALE] = np.asarray(call.loss_scale, FLOAT32)
        if plan.pool is not None:
            arrays[_NOISE] = plan.pool.filled(call.noise)
        return {name: self._framework.constant(values) for name, values in arrays.items()}

    def sources(self, call: Call) -> dict[str, Any]:
        """By name: each trainable variable, and None for each continuous input."""
        weights = {n: v for n, v in self._instance.variables if v.trainable and self._is_float(v)}
        return {**weights, **{x.name: None for x in call.batch.inputs if x.continuous}}

    def fed(
        self, batch: Batch, tensors: Tensors | None = None, trace: Trace | None = None
    ) -> Batch:
        """The batch, with a tensor of the right dtype in the place of each input."""
        framework = self._framework

        def feed(x: Input) -> Any:
            tensor = framework.constant(x.values) if tensors is None else tensors[x.name]
            tensor = framework.cast(tensor, x.dtype) if x.is_float else tensor
            if trace is not None:
                tensor = framework.copy(tensor)  # an op, so that the trace holds its values
                trace.arguments[framework.trace_id(tensor) or -1] = x.name
            return tensor

        return batch.map(feed)

    def finished(self, call: Call, plan: Plan, outputs: Tensors, gradients: Tensors) -> Run:
        framework, observer = self._framework, plan.observer
        arrays = {name: framework.to_numpy(outputs[name]) for name in plan.outputs}
        arrays.update(self._untrained_variables())
        of_weights: dict[str, Array] = {}
        of_inputs: dict[str, Array] = {}
        for name, variable in self.sources(call).items() if gradients else ():
            if name in gradients:
                scaled = framework.to_numpy(gradients[name])
                unscaled = scaled if call.loss_scale == 1 else scaled / np.float32(call.loss_scale)
                (of_inputs if variable is None else of_weights)[GRADIENT + name] = unscaled
        return Run(
            arrays,
            of_weights,
            of_inputs,
            self._instance.sublayers.called(observer),
            frozenset(observer.ops),
            list(observer.missing_kernels.values()),
            plan.forward_work,
            plan.float32_product,
            sorted({framework.device_of(t) for t in (*outputs.values(), *gradients.values())}),
            plan.paths,
            observer.graph_advice,
        )

    def _named(self, found: Iterable[Output]) -> Iterator[tuple[str, Any]]:
        """The dense, real tensors in whatever a target returns."""
        for path, leaf, _ in found:
            is_variable = isinstance(leaf, getattr(self._instance.adapter.keras, "Variable", ()))
            tensor = leaf.value if is_variable else leaf
            if isinstance(tensor, (np.ndarray, np.generic, bool, int, float)):
                tensor = self._framework.constant(tensor)
            yield from self._framework.dense_parts(tensor, path)

    def _loss(self, result: Any, outputs: Tensors, losses: Tensors) -> Any:
        framework, own_loss = self._framework, self._instance.target.loss

        def widened(leaf: Any) -> Any:
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f":
                leaf = framework.constant(leaf)
            return framework.cast(leaf, FLOAT32) if is_float(framework.dtype_of(leaf)) else leaf

        if own_loss is not None:
            own = framework.apply(own_loss, [framework.map_structure(widened, result)], {})
            terms = [framework.mean(framework.cast(t, FLOAT32)) for t in (own, *losses.values())]
        else:
            terms = [
                framework.projected(widened(tensor), index)
                for index, tensor in enumerate((*outputs.values(), *losses.values()))
                if is_float(framework.dtype_of(tensor))
            ]
        return sum(terms[1:], terms[0]) if terms else None

    def _unpadded(self, tensor: Any, fed: Batch) -> Any:
        """Zero where its Keras mask marks padding, which nothing reads. A NaN there stays."""
        framework, mask = self._framework, self._instance.adapter.mask_of(tensor)
        mask = self._mask_by_keyword(tensor, fed) if mask is None else mask
        dtype = framework.dtype_of(tensor)
        if framework.dtype_of(mask) is None or not is_float(dtype):
            return tensor
        has_ranks = all(getattr(x.shape, "rank", 0) is not None for x in (mask, tensor))
        if not has_ranks or tuple(mask.shape) != tuple(tensor.shape)[: len(mask.shape)]:
            return tensor
        spread = (..., *[None] * (len(tensor.shape) - len(mask.shape)))
        return tensor * framework.cast(mask, str(dtype))[spread]

    def _mask_by_keyword(self, output: Any, fed: Batch) -> Any:
        """Keras 3 passes the mask of `query` as `query_mask`, and hands it on to the output.

        It hands on nothing if the caller gives that keyword, but the same steps are padding.
        """
        instance = self._instance
        if not (instance.is_layer and instance.obj.supports_masking and instance.parameters):
            return None
        mask: Any = fed.kwargs.get(f"{instance.parameters[0]}_mask")
        is_given = self._framework.dtype_of(mask) == "bool"
        return mask if is_given and mask.shape == output.shape[:-1] else None

    def _untrained_variables(self) -> dict[str, Array]:
        return {
            VARIABLE + name: self._framework.to_numpy(self._instance.adapter.value_of(v))
            for name, v in self._instance.variables
            if not v.trainable and self._is_float(v) and not name.startswith("variables.")
        }

    @staticmethod
    def _is_float(variable: Any) -> bool:
        return is_float(getattr(variable.dtype, "name", variable.dtype))


def is_float(dtype: str | None) -> bool:
    return dtype is not None and "float" in dtype


def stage_of(training: bool) -> Stage:
    return Stage.TRAINING if training else Stage.INFERENCE
