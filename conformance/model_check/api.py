"""`conformance.check` and `conformance.rebuild`."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Sequence

from conformance.checks.registry import CHECKS
from conformance.core.errors import ConformanceError
from conformance.core.settings import Settings
from conformance.core.targets import Target, listed
from conformance.model_check import input_data
from conformance.model_check.answers import Source
from conformance.model_check.cells import chosen, plan_of
from conformance.model_check.workflow import check_model, check_target
from conformance.models.layers import is_layer
from conformance.models.rebuilding import Original, calling_with
from conformance.reporting.checkup import Checkup
from conformance.reproducers.commands import python_call


def check(
    model: Any,
    inputs: Any = None,
    *,
    policies: Sequence[str] = (),
    checks: Sequence[str] = (),
    modes: Sequence[str] = (),
) -> Checkup:
    """Find out whether a model is safe in mixed precision, and which layers must stay float32.

    Args:
        model: A Keras model or layer, which is left as it is; a function that makes one; or a
            `Target`.
        inputs: One batch, as `model(inputs)` takes it. Without one, inputs are made up.
        policies: By default both mixed ones.
        checks: For a model, more than `forward`, `dtypes`, `gradient` and `parity`, which always
            run. For a `Target`, those to run; by default all.
        modes: By default `eager`, or `xla` on a TPU.
    """
    if isinstance(model, (str, os.PathLike)):
        hint = "Load the model first, or run `conformance check FILE`."
        raise ConformanceError("not-a-model", "check() got a path.", hint)
    if isinstance(model, Target):
        if inputs is not None:
            raise ConformanceError("bad-inputs", "A Target has its own inputs.", "Leave these out.")
        plan = plan_of(policies, (), modes, Settings(), lambda cell: python_call("target", cell))
        return check_target(
            model, replace(plan, checks=chosen("check", checks, CHECKS) or tuple(CHECKS))
        )
    is_factory = callable(model) and not is_layer(model)
    variable = getattr(model, "__name__", "") if is_factory else "model"
    variable = variable if variable.isidentifier() else "make_model"
    given = variable if inputs is None else f"{variable}, inputs"
    plan = plan_of(policies, checks, modes, Settings(), lambda cell: python_call(given, cell))
    name = variable if is_factory else str(getattr(model, "name", variable))
    return check_model(name, lambda: (model, Source(expression=variable)), inputs, plan)


def rebuild(model: Any, *, inputs: Any = None, keep_float32: Sequence[str] = ()) -> Any:
    """A copy of a model under the global policy, with its weights, whatever its config names.

    Args:
        model: A Keras model or layer, which is left as it is, or a function that makes one.
        inputs: Any batch, for a model that makes its weights in its first call.
        keep_float32: The paths of sublayers to run in float32, such as "layers.7".
    """
    original = Original.of(model)
    first_call = None if inputs is None else calling_with(input_data.as_arrays(inputs))
    if first_call is not None:
        original = original.built(first_call)
    return original.rebuilt(original.copier(listed(keep_float32)), first_call)
