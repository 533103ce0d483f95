"""`conformance.check` and `conformance.rebuild`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any, Sequence

from conformance.backends import keras_adapter
from conformance.checks.registry import CHECKS, checks_of
from conformance.core.errors import ConformanceError
from conformance.core.settings import Settings
from conformance.core.targets import Target, listed
from conformance.model_check import input_data
from conformance.model_check.answers import Source
from conformance.model_check.cells import chosen, plan_of
from conformance.model_check.progress import show_progress
from conformance.model_check.training.workflow import check_training, compiling, training_of
from conformance.model_check.workflow import check_model, check_target
from conformance.models.compiling import Trainable, is_compiled
from conformance.models.layers import is_layer
from conformance.models.rebuilding import calling_with
from conformance.precision import naming
from conformance.reporting.checkup import Checkup
from conformance.reproducers.commands import python_call


def check(
    model: Any,
    inputs: Any = None,
    *,
    data: Any = None,
    batch_size: int | None = None,
    steps: int | None = None,
    policies: Sequence[str] = (),
    checks: Sequence[str] = (),
    modes: Sequence[str] = (),
    compile_for: str | None = None,
) -> Checkup:
    """Find out whether a model is safe in mixed precision, and which layers must stay float32.

    Args:
        model: A Keras model or layer, which is left as it is; a function that makes one; or a
            `Target`.
        inputs: One batch, as `model(inputs)` takes it, to check the layers without training.
            With neither this nor `data`, inputs are made up.
        data: What `fit()` takes, such as `(x, y)` or a dataset. Copies of the compiled model are
            trained on it under each policy.
        batch_size: For data that is not in batches yet, and for `compile_for`. By default 32.
        steps: How long each training is. By default from 20 to 200 steps, by the model's size.
        policies: By default both mixed ones.
        checks: For a model, more than `forward`, `dtypes`, `gradient` and `parity`, which always
            run. For a `Target`, those to run; by default all.
        modes: By default `eager`, or `xla` on a TPU.
        compile_for: "t4", "a100" or "h100". It adds the `cost` check, which compiles a training
            step for that GPU, and tells what the policy saves. It needs JAX, and no GPU.
    """
    if isinstance(model, (str, os.PathLike)):
        hint = "Load the model first, or run `conformance check FILE`."
        raise ConformanceError("not-a-model", "check() got a path.", hint)
    training = training_of(data, batch_size, steps, inputs, checks, modes)
    settings = compiling(Settings(), compile_for, batch_size, data)
    if isinstance(model, Target):
        if inputs is not None or training is not None:
            raise ConformanceError("bad-inputs", "A Target has its own inputs.", "Leave these out.")
        plan = plan_of(policies, (), modes, settings, lambda c: python_call("target", c, settings))
        held = checks_of(settings, chosen("check", checks, CHECKS))
        return check_target(model, replace(plan, checks=held))
    is_factory = callable(model) and not is_layer(model)
    variable = getattr(model, "__name__", "") if is_factory else "model"
    variable = variable if variable.isidentifier() else "make_model"
    given = variable if inputs is None else f"{variable}, inputs"
    plan = plan_of(policies, checks, modes, settings, lambda c: python_call(given, c, settings))
    name = variable if is_factory else str(getattr(model, "name", variable))
    found = (model, Source(expression=variable))
    if training is None:
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        plan = replace(plan, progress=show_progress) if is_watched else plan
        return check_model(name, lambda: found, inputs, plan)
    sizes = {
        "batch_size": batch_size,
        "steps": steps,
        "compile_for": compile_for and repr(compile_for),
    }
    given = ", ".join([variable, "data=data", *(f"{k}={v}" for k, v in sizes.items() if v)])
    plan = replace(
        plan,
        progress=show_progress,
        command=lambda cell: f'conformance.check({given}, policies=["{cell.policy}"])',
    )
    return check_training(name, lambda: found, training, plan)


def rebuild(model: Any, *, inputs: Any = None, keep_float32: Sequence[str] = ()) -> Any:
    """A copy of a model under the global policy, with its weights, whatever its config names.

    Args:
        model: A Keras model or layer, which is left as it is, or a function that makes one.
        inputs: Any batch, for a model that makes its weights in its first call.
        keep_float32: The sublayers to run in float32, by name ("head") or by path ("layers.7").

    The copy of a compiled model is compiled alike, with new optimizers.
    """
    trainable, kept = Trainable.of(model), listed(keep_float32)
    original = trainable.original
    first_call = None if inputs is None else calling_with(input_data.as_arrays(inputs))
    if is_compiled(original.model):
        with suppress(Exception):  # the copy can still be had without its optimizer
            return (trainable.built(first_call) if first_call else trainable).build(
                kept, first_call
            )
    if first_call is not None:
        original = original.built(first_call)
    copy = original.rebuilt(original.copier(kept), first_call)
    naming.keep(keras_adapter(), copy, original.paths_of(kept).values())
    return copy
