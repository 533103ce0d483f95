"""The private interfaces that are the same on every Keras, and need no framework imported."""

from __future__ import annotations

import inspect
import traceback
from typing import Any

DEFAULT_MARK = "_is_default"  # the attribute of a method that no subclass has replaced
TRACKED = ("_self_", "_obj_reference", "_compile")  # attributes that repeat what others hold
_NEVER = 2**30


def build_shape_of(layer: Any) -> Any:
    """The input shape that a preprocessing layer was built for, or None."""
    return getattr(layer, "_build_input_shape", None)


def lambda_arguments(layer: Any) -> tuple[Any, ...]:
    """The positional arguments that a `Lambda` layer was made with."""
    return layer.function, layer._output_shape, layer.mask, layer.arguments


def clear_losses(layer: Any) -> None:
    layer._clear_losses()


def as_loss(keras: Any, function: Any) -> Any:
    """In the wrapper that `compile()` puts around a function, which not every Keras exports."""
    return keras.losses.MeanSquaredError.__base__(function, name="loss")


def as_metric(keras: Any, function: Any) -> Any:
    return keras.metrics.MeanSquaredError.__base__(function, name="metric")


def is_eager_tensor(value: Any) -> bool:
    """Whether it is a tensor of TensorFlow that has values."""
    return hasattr(type(value), "_numpy")


def constructor_arguments(layer: Any) -> dict[str, Any]:
    """Keras notes them for its automatic config: from TensorFlow 2.12 on, and only plain ones."""
    return dict(getattr(getattr(layer, "_auto_config", None), "config", {}))


def compile_arguments(model: Any) -> dict[str, Any] | None:
    """What Keras's own `compile()` was given, or None if it was not called."""
    if hasattr(model, "_compile_config"):
        return dict(model._compile_config.config)
    if getattr(model, "_is_compiled", False):  # before TensorFlow 2.12
        return {**model._get_compile_args(), "optimizer": None}
    return None


def compiled_loss(model: Any) -> Any:
    """A function of labels, predictions and sample weights, or None if `compile()` got no loss."""
    if hasattr(model, "_compile_loss"):
        return model._compile_loss
    return model.compiled_loss if model.loss else None


def compiled_metrics(model: Any) -> Any:
    return model._compile_metrics if hasattr(model, "_compile_metrics") else model.compiled_metrics


def compiles_with_xla(model: Any) -> bool:
    return bool(getattr(model, "_jit_compile", False))


def steps_per_execution(model: Any) -> Any:
    """A number, or on Keras 2 the variable that holds it."""
    count = getattr(model, "_steps_per_execution", None)
    return model.steps_per_execution if count is None else count


def is_on_host(iterator: Any) -> bool:
    """False for an iterator of `tf.data` whose batches are fetched ahead to an accelerator."""
    return "CPU" in (iterator._iterator_resource.device or "CPU")


def go_first(callback: Any) -> None:
    """Move a callback to the front of the list that is calling it, which is Keras's own copy."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller: Any = frame.f_locals.get("self")
        if any(kind.__name__ == "CallbackList" for kind in type(caller).__mro__):
            caller.callbacks.sort(key=lambda other: other is not callback)
            return


def accept_tensors_in_logs(callback: Any) -> None:
    """Otherwise Keras 2 converts the logs of every step for it."""
    callback._supports_tf_logs = True


def take_single_steps(model: Any) -> None:
    """Undo `steps_per_execution`."""
    if hasattr(getattr(model, "_steps_per_execution", None), "assign"):
        model._steps_per_execution.assign(1)
    else:
        model.steps_per_execution = 1


def without_schedule(optimizer: Any) -> tuple[Any, Any]:
    """A view of it whose config needs no schedule to be saved, and that schedule or None."""
    view = object.__new__(type(optimizer))
    vars(view).update(vars(optimizer))
    hyper = vars(view).get("_hyper")  # of the optimizers that came before TensorFlow 2.11
    rate = (vars(view).get("_learning_rate"), (hyper or {}).get("learning_rate"))
    schedule = next(filter(callable, rate), None)
    if schedule is not None and hyper is not None:
        vars(view)["_hyper"] = {**hyper, "learning_rate": 1.0}
    elif schedule is not None:
        vars(view)["_learning_rate"] = 1.0
    return view, schedule


def loss_scale_variable(optimizer: Any) -> Any:
    """None if the scale is fixed, or if Keras 3 has not built the optimizer yet."""
    state = vars(optimizer).get("_loss_scale")
    return getattr(state, "current_loss_scale", vars(optimizer).get("dynamic_scale"))


def hold_loss_scale_at_one(optimizer: Any) -> None:
    """However a step then scales and unscales, the optimizer gets the true gradients."""
    held, variable = vars(optimizer), loss_scale_variable(optimizer)
    if variable is not None:
        variable.assign(1.0)
    if "initial_scale" in held:
        held.update(initial_scale=1.0, dynamic_growth_steps=_NEVER)
    elif variable is not None:
        held["_loss_scale"]._growth_steps = _NEVER
    elif "_loss_scale" in held:
        held["_loss_scale"] = 1.0
    if held.get("loss_scale_factor"):
        held["loss_scale_factor"] = None
