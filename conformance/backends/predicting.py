"""A trainee's predictions, and what its compiled loss and metrics make of any predictions."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from conformance.backends import hooks
from conformance.backends.faults import for_target
from conformance.backends.fitting import Trainee, numbers
from conformance.backends.interfaces import Program, Tensors
from conformance.backends.protocol import Stage
from conformance.backends.tensors import is_dense, is_tensor
from conformance.core.settings import EAGER
from conformance.numerics import Array


class Prediction(NamedTuple):
    """The dense outputs for one batch, by their place among the outputs. Floats are float32."""

    values: dict[int, Array]
    masks: dict[int, Array]


class Predictor:
    """It is compiled once, so every batch must have the shapes of the first."""

    def __init__(self, trainee: Trainee) -> None:
        self.trainee, self._model = trainee, trainee.model
        self._adapter, self._framework = trainee.backend.adapter, trainee.backend.framework
        self._program: Program | None = None
        self._structure: Any = None
        self.dtypes: dict[int, str] = {}
        self.work = 0.0  # the multiplications for one batch

    def predict(self, inputs: Any) -> Prediction:
        trainee, tree = self.trainee, self._adapter.tree
        with trainee.guarded(Stage.INFERENCE) as observer:
            flat = tree.flatten(trainee.tensors(inputs))
            arguments = {str(place): tensor for place, tensor in enumerate(flat)}
            self._program = self._program or self._compiled(inputs, arguments)
            values, masks = (
                {int(place): self._framework.to_numpy(tensor) for place, tensor in part.items()}
                for part in self._program(arguments)
            )
        self.work = self.work or sum(observer.matmul_work.values())
        return Prediction(values, masks)

    def _compiled(self, inputs: Any, example: Tensors) -> Program:
        tree, framework = self._adapter.tree, self._framework

        def program(arguments: Tensors) -> tuple[Tensors, Tensors]:
            nest = tree.pack_sequence_as(inputs, [arguments[name] for name in example])
            result = framework.apply(self._model, (nest,), {"training": False})
            self._structure = result
            dense = {
                str(place): y
                for place, y in enumerate(tree.flatten(result))
                if is_tensor(y) and is_dense(y)
            }
            self.dtypes = {int(place): str(framework.dtype_of(y)) for place, y in dense.items()}
            masks = {place: self._adapter.mask_of(y) for place, y in dense.items()}
            return dense, {place: mask for place, mask in masks.items() if mask is not None}

        if self.trainee.mode == EAGER:
            return program
        variables = [self._adapter.source_of(variable) for _, variable in self.trainee.variables]
        return framework.compiled(program, self.trainee.mode, variables, example)

    def score(self, batches: Sequence[Any], predictions: Sequence[Prediction]) -> dict[str, float]:
        """The loss and the metrics that `compile()` got, without regularizers. May be empty."""
        loss, metrics = hooks.compiled_loss(self._model), hooks.compiled_metrics(self._model)
        if loss is None or not isinstance(batches[0], tuple) or len(batches[0]) < 2:
            return {}
        with self.trainee.guarded(Stage.INFERENCE, EAGER):
            parts = [*getattr(metrics, "metrics", ())]
            for metric in parts:
                for_target(metric.reset_state)
            total = 0.0
            for batch, prediction in zip(batches, predictions):
                labels, *weights = self.trainee.tensors(batch[1:])
                arguments = (labels, self._as_output(prediction), *(weights or [None]))
                total += numbers({"": for_target(loss, *arguments)})[""] / len(batches)
                if parts:
                    for_target(metrics.update_state, *arguments)
            found: dict[str, Any] = {}
            for metric in parts:
                result = for_target(metric.result)
                found.update(result if isinstance(result, dict) else {metric.name: result})
            return {**numbers(found), "loss": total}

    def _as_output(self, prediction: Prediction) -> Any:
        tree, framework = self._adapter.tree, self._framework
        flat: list[Any] = [None] * len(tree.flatten(self._structure))
        for place, values in prediction.values.items():
            flat[place] = framework.cast(framework.constant(values), self.dtypes[place])
            if place in prediction.masks:
                self._adapter.attach_mask(flat[place], framework.constant(prediction.masks[place]))
        return tree.pack_sequence_as(self._structure, flat)
