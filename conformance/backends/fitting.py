"""A real `fit()`, watched for how it treats the loss scale."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from conformance.backends.protocol import Call, Fit, Stage
from conformance.core.errors import declaration_error
from conformance.core.targets import Task

if TYPE_CHECKING:
    from conformance.backends.instance import KerasInstance

_FIRST_MOMENT_SHARE = 0.1  # Adam's 1 - beta_1


def fit(instance: KerasInstance, task: Task, train: Any, held_out: Any, call: Call) -> Fit:
    keras, framework = instance.adapter.keras, instance.framework
    curve: list[float] = []
    norms: list[float] = []

    class Logger(keras.callbacks.Callback):  # type: ignore[name-defined,misc]
        def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
            self.model.reset_metrics()  # or the loss would be a running mean

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            loss = logs.get("loss", math.nan)
            curve.append(float(np.mean(framework.to_numpy(framework.cast(loss, "float32")))))
            # The first step that applies leaves a share of its gradients in the moments, which
            # can be read however the step was compiled. Reading `self.model` brings them in.
            if not norms and self.model is not None:
                moments = map(framework.to_numpy, watcher.first_moments())
                norm = math.sqrt(sum(float(np.sum(np.square(m, dtype="d"))) for m in moments))
                norms.extend([norm / _FIRST_MOMENT_SHARE] if 0 < norm < math.inf else [])

    with instance.scope(call.noise, Stage.FIT, call.mode):
        with instance.on_replicas():
            model = task.model(instance.obj) if task.model else instance.obj
            if not isinstance(model, keras.Model):
                raise declaration_error(
                    f"The task needs a Keras model, and got a {type(model).__name__}.",
                    "Give the Task a `model=` function that wraps the target in one.",
                )
            watcher = instance.adapter.compile(model, task.learning_rate, task.loss, call.mode)
            untrained = float(task.metric(model, *held_out))
        with watcher.watching():
            options = {"batch_size": task.batch_size, "shuffle": False, "verbose": 0}
            model.fit(*train, **options, callbacks=[Logger()])
        trained = float(task.metric(model, *held_out))
    return Fit(untrained, trained, curve, watcher.scaled, next(iter(norms), None), watcher.frames)
