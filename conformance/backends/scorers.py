"""Call a loss or a metric with what `compile()` would give it from a model's last layer."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any, Callable, NamedTuple

from conformance.backends import hooks
from conformance.backends.evaluation import is_float
from conformance.backends.instance import Instance, definition_of
from conformance.backends.protocol import Call, Stage, State
from conformance.backends.trace import Frame
from conformance.core.kinds import LOSS, METRIC, kind_of_class
from conformance.core.policies import FLOAT32
from conformance.core.targets import unwrap
from conformance.numerics.batches import BATCHES, Batch


class AfterFloat32Layer(NamedTuple):
    """What a build returns to put its loss or metric behind a float32 last layer."""

    scorer: Any


class _Scorer(Instance):
    widens = False  # whether the last layer is a float32 one

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        predictions = "logits" if self.target.activation else "y_pred"
        self.parameters = ["y_true", predictions, "sample_weight"]

    def settle(self, variables: list[tuple[str, Any]]) -> None:
        """A metric's own state is reset before each run. Layers inside it share their weights."""
        super().settle([(name, variable) for name, variable in variables if variable.trainable])

    def _compiled_arguments(self, y_true: Any, last: Any, sample_weight: Any = None) -> Any:
        if self.widens and is_float(self.framework.dtype_of(last)):
            last = self.framework.cast(last, FLOAT32)
        if self.target.activation is not None:
            last = self.adapter.keras.activations.get(self.target.activation)(last)
        return self.adapter.as_compiled(y_true, last, sample_weight)

    def _apply(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self.framework.apply(self.adapter.unconverted(function), args, kwargs)


class LossInstance(_Scorer):
    kind = LOSS

    @cached_property
    def _loss(self) -> Any:
        is_ready = kind_of_class(type(self.obj)) == LOSS
        return self.obj if is_ready else hooks.as_loss(self.adapter.keras, self.obj)

    @property
    def called_at(self) -> tuple[Frame, ...]:
        """Where its own code starts. Keras keeps the function of a wrapped loss in `fn`."""
        function = unwrap(getattr(self._loss, "fn", None) or type(self._loss).call)
        return definition_of(function) or definition_of(type(function).__call__)

    def invoke(self, batch: Batch, training: bool) -> Any:
        y_true, y_pred, weights = self._compiled_arguments(*batch.args, **batch.kwargs)
        return self._apply(self._loss.__call__, y_true, y_pred, sample_weight=weights)


class MetricInstance(_Scorer):
    kind = METRIC

    @cached_property
    def _metric(self) -> Any:
        is_ready = kind_of_class(type(self.obj)) == METRIC
        return self.obj if is_ready else hooks.as_metric(self.adapter.keras, self.obj)

    def load(self, call: Call, shared: bool = True) -> None:
        self.create_variables(call.batch, call.noise)
        super().load(call, shared)
        with self.guarded(call.noise, Stage.RESET):
            self._apply(self._metric.reset_state)

    def invoke(self, batch: Batch, training: bool) -> Any:
        kwargs = dict(batch.kwargs)
        count = kwargs.pop(BATCHES, 1)
        y_true, y_pred, weights = self._compiled_arguments(*batch.args, **kwargs)
        for _ in range(count):
            self._apply(self._metric.update_state, y_true, y_pred, sample_weight=weights)
        return self._apply(self._metric.result)

    def totals(self) -> State:
        """The variables in which it adds up."""
        variables = copy.copy(self.variables)
        variables.settle([(name, v) for name, v in variables.so_far() if not v.trainable])
        return variables.read()
