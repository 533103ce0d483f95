"""Optimizer steps through the framework's own loss scaling, on one device or on replicas."""

from __future__ import annotations

import operator
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

import numpy as np

from conformance.backends.adapter import Optimizer
from conformance.backends.evaluation import Plan, stage_of
from conformance.backends.interfaces import Replicas, Tensors
from conformance.backends.observer import Observer
from conformance.backends.protocol import GRADIENT, Call, Run, Stage, Step
from conformance.core.policies import POLICY
from conformance.core.vocabulary import EAGER

if TYPE_CHECKING:
    from conformance.backends.instance import KerasInstance


def steps(
    instance: KerasInstance,
    calls: Sequence[Call],
    sources: Sequence[str],
    learning_rate: float,
    known: Run | None,
) -> Iterator[Step]:
    stepper = _Stepper(instance, calls[0], sources, learning_rate)
    while True:
        yield stepper.step(calls, known)
        known = None  # the step has moved the weights


class _Stepper:
    def __init__(
        self, instance: KerasInstance, call: Call, sources: Sequence[str], learning_rate: float
    ) -> None:
        self._instance, self._evaluator = instance, instance.evaluator
        adapter, inputs = instance.adapter, {x.name: x.values for x in call.batch.inputs}
        with instance.on_replicas():
            # Inputs stand for the weights of an earlier layer, so a target without any still steps.
            self._variables = {
                name: adapter.new_variable(inputs[name]) if variable is None else variable
                for name, variable in self._evaluator.sources(call).items()
                if GRADIENT + name in sources
            }
            scaled = POLICY[instance.global_policy].needs_loss_scaling
            self._optimizer: Optimizer = adapter.optimizer(
                learning_rate, scaled, list(self._variables.values())
            )
        self._on_replicas: tuple[Plan, Callable[..., tuple[Tensors, Tensors]]] | None = None

    def step(self, calls: Sequence[Call], known: Run | None) -> Step:
        scale, before = self._optimizer.loss_scale(), list(self._checksums())
        calls = [replace(call, loss_scale=scale) for call in calls]
        call, replicas = calls[0], self._instance.framework.replicas
        with self._instance.scope(call.noise, stage_of(call.training), call.mode) as observer:
            if replicas is not None:
                run = self._together(replicas, calls, observer)
            elif known is not None:
                run = self._from(known, observer)
            else:
                run = self._alone(call, observer)
        return Step(run, scale, applied=any(map(operator.ne, self._checksums(), before)))

    def _checksums(self) -> Iterator[int]:
        """A copy of the weights would be a large model's peak of memory."""
        adapter, framework = self._instance.adapter, self._instance.framework
        arrays = (framework.to_numpy(adapter.value_of(v)) for v in self._variables.values())
        return (zlib.crc32(np.ravel(values).view("uint8").data) for values in arrays)

    def _apply(self, gradients: Tensors, observer: Observer) -> None:
        observer.stage = Stage.OPTIMIZER
        if any(name in gradients for name in self._variables):
            self._optimizer.apply([gradients.get(name) for name in self._variables])

    def _alone(self, call: Call, observer: Observer) -> Run:
        plan, outputs, gradients = self._evaluator.execute(call, observer)
        run = self._evaluator.finished(call, plan, outputs, gradients)
        self._apply(gradients, observer)
        return run

    def _from(self, run: Run, observer: Observer) -> Run:
        adapter, framework, gradients = (
            self._instance.adapter,
            self._instance.framework,
            run.gradients,
        )

        def tensor(name: str) -> Any:
            dtype = framework.dtype_of(adapter.value_of(self._variables[name]))
            return framework.cast(framework.constant(gradients[GRADIENT + name]), str(dtype))

        self._apply({name: tensor(name) for name in self._variables}, observer)
        return run

    def _together(self, replicas: Replicas, calls: Sequence[Call], observer: Observer) -> Run:
        """Each replica has a batch of its own. The run holds their mean gradient."""
        if self._on_replicas is None or calls[0].mode == EAGER:
            plan = self._evaluator.plan(calls[0], observer)

            # Keras 3 asks only the first replica whether its gradients are finite. Given the mean,
            # each of them knows of an overflow. The optimizer adds the shares up again.
            def update(mean: Tensors) -> None:
                self._apply({name: g / replicas.count for name, g in mean.items()}, observer)

            self._on_replicas = plan, replicas.stepper(plan.program, update, calls[0].mode)
        plan, stepper = self._on_replicas
        results = stepper([self._evaluator.arguments(call, plan) for call in calls])
        return self._evaluator.finished(calls[0], plan, *results)
