"""Run one guess in float32, and accept it or say why it is rejected."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Callable, NamedTuple

import numpy as np

from conformance.backends.probing import Probe
from conformance.core.specs import floats, free, ints, mask
from conformance.core.targets import Target
from conformance.core.wording import cause_of, describe_cause
from conformance.discovery.scan.constructor_arguments import WIDTHS
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.first_input import (
    NOT_FINITE,
    READS_INDICES,
    InputHints,
    input_hints,
)
from conformance.discovery.scan.guesses import LENGTH_SOURCE, Guess, Shape, indices
from conformance.numerics import Array
from conformance.numerics.batches import Batch, draw_batch


class Rejected(Exception):
    def __init__(self, guess: Guess, reason: str, message: str | None = None) -> None:
        super().__init__(reason)
        self.guess, self.reason = guess, reason
        self.message = reason if message is None else message  # in full, to guide the next guess


class Accepted(NamedTuple):
    guess: Guess
    output: Shape
    has_no_effect: bool  # the argument that the variant is named for made no difference
    is_informative: bool  # the output is not one constant, and the backward pass does not raise


class Evaluator:
    def __init__(
        self, probe: Probe, description: Description, cls: type, on_attempt: Callable[[Guess], None]
    ) -> None:
        self.weights_made = 0  # a measure of effort that is the same on every machine
        self._probe, self._description, self._on_attempt = probe, description, on_attempt
        self._names: dict[str, Any] = {f.__name__: f for f in (floats, free, ints, mask, Target)}
        self._names.update(partial=functools.partial, np=np, keras=probe.keras)
        self._names[description.name] = cls
        exec(LENGTH_SOURCE, self._names)
        takes_training = any(p.name == "training" for p in description.call)
        self._phases = [{"training": False}, {"training": True}] if takes_training else [{}]

    def construct(self, guess: Guess) -> InputHints:
        self._on_attempt(guess)
        try:
            layer = self._probe.build(self._evaluate(guess, guess.build))
            self.weights_made += self._probe.count_weights(layer)
            widths = [p.name for p in self._description.settings.values() if p.is_named(WIDTHS)]
            return input_hints(layer, widths)
        except (Exception, SystemExit) as error:
            raise Rejected(guess, describe_cause(error), cause_of(error)) from None

    def call(self, guess: Guess) -> Accepted:
        self._on_attempt(guess)
        layer = None
        try:
            target = self._evaluate(guess, guess.source)
            batch = draw_batch(target, seed=0)
            layer = self._probe.build(target.build)
            results = [self._probe.call(layer, batch, **phase) for phase in self._phases]
        except (Exception, SystemExit) as error:
            raise Rejected(guess, describe_cause(error), cause_of(error)) from None
        finally:
            self.weights_made += self._probe.count_weights(layer)
        for outputs in results:
            if not outputs or not outputs[0].size:
                raise Rejected(guess, "It returns no numbers.")
            # Some -inf may be a deliberate mask.
            if any(v.size and (np.isnan(v).any() or not np.isfinite(v).any()) for v in outputs):
                raise Rejected(guess, NOT_FINITE)
        for name, tensor in guess.tensors:
            is_new = name.startswith(guess.variant) and "high=" not in tensor.details
            if is_new and self._reads_as_integers(layer, batch, name, results[0]):
                if name.startswith("inputs[0]"):
                    raise Rejected(guess, READS_INDICES)
                return self.call(guess.with_tensor(name, indices(tensor.shape)))
        if guess.adds_noise:
            differs = not all(map(np.array_equal, *results))
            if differs and self._returns(results[-1], layer, batch, self._phases[-1]):
                # A recurrent cell keeps its dropout mask until its caller resets it, so two builds
                # of it could not be compared.
                raise Rejected(guess, "It keeps its noise from one call to the next.")
        others = {key: value for key, value in batch.kwargs.items() if key != guess.variant}
        has_no_effect = guess.variant in batch.kwargs and all(
            self._returns(outputs, layer, Batch(batch.args, others), phase)
            for outputs, phase in zip(results, self._phases)
        )
        is_informative = bool(guess.variant) or (
            any(v.size == 1 or len(np.unique(v)) > 1 for outputs in results for v in outputs)
            and self._probe.can_train(layer, batch, **self._phases[-1])
        )
        return Accepted(guess, results[0][0].shape, has_no_effect, is_informative)

    def _evaluate(self, guess: Guess, expression: str) -> Any:
        exec(guess.definition, self._names)
        return eval(expression, self._names)

    def _reads_as_integers(self, layer: Any, batch: Batch, name: str, outputs: list[Array]) -> bool:
        """Whether only a float input's whole part matters, as when it is cast to indices."""

        def is_unchanged_by(change: Callable[[Array], Array]) -> bool:
            other = batch.map(
                lambda x: replace(x, values=change(x.values)) if x.name == name else x
            )
            return self._returns(outputs, layer, other, self._phases[0])

        is_float = any(x.name == name and x.continuous for x in batch.inputs)
        return is_float and is_unchanged_by(np.trunc) and not is_unchanged_by(np.ones_like)

    def _returns(
        self, outputs: list[Array], layer: Any, batch: Batch, phase: dict[str, bool]
    ) -> bool:
        try:
            found = self._probe.call(layer, batch, **phase)
        except Exception:
            return False
        return len(found) == len(outputs) and all(map(np.array_equal, found, outputs))
