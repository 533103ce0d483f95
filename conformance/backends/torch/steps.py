"""See where a model's own `train_step` takes its gradients on torch."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Sequence

import torch

from conformance.backends.faults import acts_for_target
from conformance.backends.interfaces import OnLoss
from conformance.backends.patching import patched


@contextmanager
def own_gradients(weights: Sequence[Any], scale: float, on_loss: OnLoss) -> Iterator[None]:
    native_backward, native_grad = torch.Tensor.backward, torch.autograd.grad
    trained = [weight for weight in weights if weight.requires_grad]

    @acts_for_target
    def differentiate(native: Any, loss: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = []

        def unscale(gradient: Any) -> Any:
            gradients.append(gradient)
            return gradient if scale == 1 else gradient / scale

        scaled = loss if scale == 1 else loss.float() * scale
        on_gradients = on_loss(loss)
        with ExitStack() as stack:
            for weight in trained:
                stack.callback(weight.register_hook(unscale).remove)
            result = native(scaled, *args, **kwargs)
        on_gradients(gradients)
        return result

    def backward(loss: Any, *args: Any, **kwargs: Any) -> Any:
        return differentiate(native_backward, loss, *args, **kwargs)

    @acts_for_target
    def grad(outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = [inputs] if torch.is_tensor(inputs) else list(inputs)
        # A gradient by the inputs, as for a penalty, is part of the loss.
        if torch.is_tensor(outputs) and {*map(id, inputs)} <= {*map(id, trained)}:
            return differentiate(native_grad, outputs, inputs, *args, **kwargs)
        return native_grad(outputs, inputs, *args, **kwargs)

    with patched(torch.Tensor, "backward", backward), patched(torch.autograd, "grad", grad):
        yield
