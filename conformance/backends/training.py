"""Train a target: single optimizer steps with the framework's loss scaling, and a real `fit()`."""

from __future__ import annotations

import math
import operator
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence

import numpy as np

from conformance.backends.adapter import Optimizer
from conformance.backends.evaluation import Plan, stage_of
from conformance.backends.faults import acts_for_target, for_target
from conformance.backends.interfaces import Replicas, Tensors
from conformance.backends.observer import Observer
from conformance.backends.protocol import GRADIENT, Call, Fit, Run, Stage, Step
from conformance.core.errors import declaration_error
from conformance.core.policies import POLICY
from conformance.core.settings import EAGER
from conformance.core.targets import Task

if TYPE_CHECKING:
    from conformance.backends.instance import Instance

_FIRST_MOMENT_SHARE = 0.1  # Adam's 1 - beta_1


def run_steps(
    instance: Instance,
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
        self, instance: Instance, call: Call, sources: Sequence[str], learning_rate: float
    ) -> None:
        self._instance, self._evaluator = instance, instance.evaluator
        adapter = instance.adapter
        # Inputs stand for the weights of an earlier layer, so a target without any still steps.
        # These start at 0, since a large value would round the step away.
        inputs = {x.name: x.values for x in call.batch.inputs}
        with instance.on_replicas():
            self._variables = {
                name: adapter.new_variable(np.zeros_like(inputs[name])) if held is None else held
                for name, held in self._evaluator.sources(call).items()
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
        call, replicas = calls[0], self._instance.replicas
        with self._instance.guarded(call.noise, stage_of(call.training), call.mode) as observer:
            if replicas is not None:
                run = self._step_on_replicas(replicas, calls, observer)
            elif known is not None:
                run = self._step_from_known(known, observer)
            else:
                run = self._step_alone(call, observer)
        return Step(run, scale, applied=any(map(operator.ne, self._checksums(), before)))

    def _checksums(self) -> Iterator[int]:
        """These show whether a step moved the weights, without the memory that a copy takes."""
        adapter, framework = self._instance.adapter, self._instance.framework
        arrays = (framework.to_numpy(adapter.value_of(v)) for v in self._variables.values())
        return (zlib.crc32(np.ravel(values).view("uint8").data) for values in arrays)

    def _apply(self, gradients: Tensors, observer: Observer) -> None:
        observer.stage = Stage.OPTIMIZER
        if any(name in gradients for name in self._variables):
            for_target(self._optimizer.apply, [gradients.get(name) for name in self._variables])

    def _step_alone(self, call: Call, observer: Observer) -> Run:
        plan, outputs, gradients = self._evaluator.execute(call, observer)
        run = self._evaluator.finished(call, plan, outputs, gradients)
        self._apply(gradients, observer)
        return run

    def _step_from_known(self, run: Run, observer: Observer) -> Run:
        adapter, framework = self._instance.adapter, self._instance.framework

        def tensor(name: str) -> Any:
            dtype = framework.dtype_of(adapter.value_of(self._variables[name]))
            return framework.cast(framework.constant(run.gradients[GRADIENT + name]), str(dtype))

        self._apply({name: tensor(name) for name in self._variables}, observer)
        return run

    def _step_on_replicas(
        self, replicas: Replicas, calls: Sequence[Call], observer: Observer
    ) -> Run:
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


def run_fit(instance: Instance, task: Task, train: Any, held_out: Any, call: Call) -> Fit:
    """A real `fit()`, watched for how it treats the loss scale."""
    keras, framework = instance.adapter.keras, instance.framework
    curve: list[float] = []
    norms: list[float] = []

    class Logger(keras.callbacks.Callback):  # type: ignore[name-defined,misc]
        def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
            for_target(self.model.reset_metrics)  # or the loss would be a running mean

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            loss = logs.get("loss", math.nan)
            curve.append(float(np.mean(framework.to_numpy(framework.cast(loss, "float32")))))
            # The first step that applies leaves a share of its gradients in the moments, which
            # can be read however the step was compiled. Reading `self.model` brings them in.
            if not norms and self.model is not None:
                moments = map(framework.to_numpy, instance.adapter.first_moments(optimizer))
                norm = math.sqrt(sum(float(np.sum(np.square(m, dtype="d"))) for m in moments))
                norms.extend([norm / _FIRST_MOMENT_SHARE] if 0 < norm < math.inf else [])

    with instance.guarded(call.noise, Stage.FIT, call.mode):
        with instance.on_replicas():
            model = for_target(task.model, instance.obj) if task.model else instance.obj
            if not isinstance(model, keras.Model):
                raise declaration_error(
                    f"The task needs a Keras model, and got a {type(model).__name__}.",
                    "Give the Task a `model=` function that wraps the target in one.",
                )
            watcher = for_target(
                instance.adapter.compile, model, task.learning_rate, task.loss, call.mode
            )
            optimizer = model.optimizer
            untrained = _score(task, model, held_out)
        with watcher.watching():
            options = {"batch_size": task.batch_size, "shuffle": False, "verbose": 0}
            for_target(model.fit, *train, **options, callbacks=[Logger()])
        trained = _score(task, model, held_out)
    return Fit(untrained, trained, curve, watcher.scaled, next(iter(norms), None), watcher.frames)


@acts_for_target
def _score(task: Task, model: Any, held_out: Any) -> float:
    return float(task.metric(model, *held_out))
