"""PyTorch's side of `backends.live`."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import keras
import torch

from conformance.backends import keras_adapter, tapping
from conformance.backends.live import Program
from conformance.core.trees import map_leaves

compiles = False


def scope() -> None:
    return None


def _gpus() -> list[int]:
    return [torch.cuda.current_device()] if torch.cuda.is_initialized() else []


def stateless(function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
    def run(arguments: Any) -> Any:
        before = [(buffer, buffer.clone()) for buffer in model.buffers()]  # of torch's own modules
        with torch.no_grad(), torch.random.fork_rng(_gpus()):
            try:
                with keras.StatelessScope(collect_losses=True):
                    found = function(arguments)
            finally:
                for buffer, value in before:
                    buffer.copy_(value)
        return torch.stack(found) if found else torch.zeros(0)

    return run


def summary(tensor: Any, tiny: float) -> Any:
    sizes = torch.as_tensor(tensor).detach().float().abs()
    largest = sizes.nan_to_num(0.0, 0.0).max() if sizes.numel() else sizes.sum()
    return torch.stack([largest, (sizes > 0).sum(), ((sizes > 0) & (sizes < tiny)).sum()])


def gradients(loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
    with torch.enable_grad():
        found = torch.autograd.grad(loss(), [v.value for v in variables], allow_unused=True)
    return [g if g is None else g.to_dense() for g in found]


class Tap(tapping.Tap):
    """Dropout without a seed draws from the global stream, as a loader may between executions."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._draws: dict[int, Any] = {}  # by the index of each execution's first batch

    def execute(self) -> Any:
        [batches] = self._arguments
        on_gpus = {gpu: torch.cuda.get_rng_state(gpu) for gpu in _gpus()}
        self._draws[len(self)] = torch.get_rng_state(), on_gpus
        # A loader may fill the same memory again, and a step may change its batch in place.
        self._kept += map_leaves(lambda _, x: x.clone() if torch.is_tensor(x) else x, batches)
        logs = self._native(batches)
        self.steps += len(batches)
        return logs

    def forget(self) -> None:
        self._draws.clear()
        super().forget()

    @contextmanager
    def repeating(self) -> Iterator[None]:
        with torch.random.fork_rng(_gpus()), keras_adapter().isolated():
            yield

    def rewind_draws(self, index: int) -> None:
        if index in self._draws:
            on_host, on_gpus = self._draws[index]
            torch.set_rng_state(on_host)
            for gpu, state in on_gpus.items():
                torch.cuda.set_rng_state(state, gpu)

    def repeat(self, batch: Any) -> Any:
        copy = map_leaves(lambda _, x: x.clone() if torch.is_tensor(x) else x, batch)
        return self._native([copy])
