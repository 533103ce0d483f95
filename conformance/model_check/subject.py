"""The model under test with its batch, once a float32 copy is known to behave as it does."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Iterable, Sequence

from conformance.backends.tensors import as_tensors
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.targets import Target
from conformance.core.trees import leaves
from conformance.core.wording import describe_error
from conformance.discovery.recordings import are_ids, target_of
from conformance.model_check import input_data
from conformance.models import signatures
from conformance.models.calls import Arguments, agree, sample_of
from conformance.models.copying import Copier
from conformance.models.layers import (
    global_policy,
    is_narrow,
    refuse_quantized,
    size_of,
    state_restored,
)
from conformance.models.rebuilding import Original, calling_with, cannot_rebuild

WHOLE = "(whole model)"
_MANY_WEIGHTS = 5_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    original: Original
    batch: Any
    is_made_up: bool
    needs_a_call: bool  # before a copy has its weights

    @cached_property
    def size(self) -> int:
        return size_of(self.original.model)

    @property
    def is_large(self) -> bool:
        return self.size > _MANY_WEIGHTS

    def target(
        self, kept: Sequence[str] = (), on_build: Callable[[Copier], None] = lambda _: None
    ) -> Target:
        def build() -> Any:
            copier = self.original.copier(kept)
            on_build(copier)
            return self.original.rebuilt(copier, calling_with(self.batch), may_crash=True)

        return self.target_of(build)

    def target_of(self, build: Callable[[], Any]) -> Target:
        arguments = Arguments([self.batch], {}, {}, None)
        casts = {name: FLOAT32 for name, values in arguments.leaves() if are_ids(values)}
        return target_of(WHOLE, build, arguments, library=self.name, casts=casts, in_float32=True)

    def float32_copy(self) -> Any:
        return _float32_copy(self.original, self.batch)


def prepare(name: str, original: Original, inputs: Any, seed: int) -> Subject:
    """Raises a `ConformanceError` unless the batch suits the model, and the model can be copied."""
    refuse_quantized(original.model)
    with global_policy(FLOAT32):
        was_built = original.model.built
        try:
            needs_a_call = original.lacks_weights(original.copier().copy(original.model))
        except ConformanceError:
            raise
        except Exception as error:
            raise cannot_rebuild(describe_error(error)) from error
        batches = _batches(original.model, inputs, seed)
        original, batch, copy = _first_that_runs(original, batches, inputs is None)
        if not is_narrow(original.model):
            _require_same_outputs(original.model, copy, batch)
    return Subject(name, original, batch, inputs is None, needs_a_call or not was_built)


def _batches(model: Any, inputs: Any, seed: int) -> Iterable[Any]:
    slots = signatures.declared_signature(model)
    if inputs is not None:
        batch = input_data.as_arrays(inputs)
        return (
            input_data.interpretations(batch)
            if slots is None
            else [input_data.fitted(batch, slots)]
        )
    slots = signatures.remembered_signature(model) if slots is None else slots
    if slots is None:
        raise input_data.needs_inputs("The model does not say what inputs it takes")
    return input_data.made_up(slots, signatures.smallest_vocabulary(model), seed)


def _first_that_runs(
    original: Original, batches: Iterable[Any], is_made_up: bool
) -> tuple[Original, Any, Any]:
    failures = []
    for batch in batches:
        try:
            built = original.built(calling_with(batch))
            copy = _float32_copy(built, batch)
            with state_restored(copy):
                copy(as_tensors(batch), training=False)
            return built, batch, copy
        except ConformanceError:
            raise
        except Exception as error:
            failures.append((batch, error))
    batch, first = failures[0]
    if original.model.built and _runs(original.model, batch):
        raise cannot_rebuild(f"It runs, but a copy raises {describe_error(first)}") from first
    if is_made_up:
        raise input_data.needs_inputs(
            f"On made-up inputs, the model raises {describe_error(first)}"
        )
    shapes = ", ".join(f"{name} {values.shape}" for name, values in leaves(batch, "inputs"))
    raise ConformanceError(
        "bad-inputs",
        f"On this batch ({shapes}), the model raises in float32: {describe_error(first)}",
        "Give one batch that model(inputs) takes, without labels.",
    ) from first


def _runs(model: Any, batch: Any) -> bool:
    with suppress(Exception), state_restored(model):
        model(as_tensors(batch), training=False)
        return True
    return False


def _float32_copy(original: Original, batch: Any) -> Any:
    with global_policy(FLOAT32), original.made.watching():
        return original.rebuilt(original.copier(), calling_with(batch))


def _require_same_outputs(model: Any, copy: Any, batch: Any) -> None:
    """A config that leaves out an argument would give a verdict on some other model."""

    def outputs(layer: Any) -> Any:
        return sample_of(layer(as_tensors(batch), training=False))

    with state_restored(model):
        wanted = outputs(model)
        # Outputs that are random, or that follow a state, cannot be compared.
        if not agree(wanted, outputs(copy)) and agree(wanted, outputs(model)):
            raise cannot_rebuild("A float32 copy with the same weights gives other outputs.")
