"""Run one guess in float32, and accept it or say why it is rejected."""

from __future__ import annotations

import functools
import linecache
import re
import sys
import traceback
from dataclasses import replace
from types import FrameType
from typing import Any, Callable, NamedTuple

import numpy as np

from conformance.backends.probing import Probe
from conformance.core.specs import floats, free, ints, mask
from conformance.core.targets import Target
from conformance.core.wording import cause_of, describe_cause
from conformance.discovery.scan.abstract import NO_CALL, Abstract, unimplemented_method
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.first_input import NOT_FINITE, READS_INDICES
from conformance.discovery.scan.guesses import Guess, Shape, indices
from conformance.discovery.scan.helpers import helpers
from conformance.discovery.scan.hints import InputHints, input_hints
from conformance.discovery.scan.usual_values import WIDTHS
from conformance.numerics import Array
from conformance.numerics.batches import Batch, draw_batch

_MAX_WEIGHTS = 1500
_BUILT, _CALLED, _RAN = (0,), (1,), (2,)  # how far a rejected guess got


class Rejected(Exception):
    def __init__(self, guess: Guess, reason: str, message: str | None = None) -> None:
        super().__init__(reason)
        self.guess, self.reason = guess, reason
        self.message = reason if message is None else message  # in full, to guide the next guess
        self.unimplemented: str | None = None  # the method that raised, if that is all it does
        # The line numbers on the way to the error. One that came later compares as greater.
        self.progress: tuple[int, ...] = _RAN
        self.missing_key: str | None = None
        self.line = ""  # the source of the last of those lines


class Accepted(NamedTuple):
    guess: Guess
    output: Shape
    has_no_effect: bool  # the argument that the variant is named for made no difference
    is_informative: bool  # the output is not one constant, and the backward pass does not raise


class Evaluator:
    def __init__(
        self, probe: Probe, description: Description, on_attempt: Callable[[Guess], None]
    ) -> None:
        self._weights_made = 0  # a measure of effort that is the same on every machine
        self._probe, self._description, self._on_attempt = probe, description, on_attempt
        self._names: dict[str, Any] = {**description.package.classes, "np": np, **probe.modules}
        self._names.update({f.__name__: f for f in (floats, free, ints, mask, Target)})
        self._names.update({"partial": functools.partial, description.name: description.cls})
        exec("\n".join(helpers("tf" in probe.modules).values()), self._names)
        takes_training = description.takes_training
        self._phases = [{"training": False}, {"training": True}] if takes_training else [{}]

    @property
    def is_spent(self) -> bool:
        return self._weights_made > _MAX_WEIGHTS

    def construct(self, guess: Guess) -> InputHints:
        self._on_attempt(guess)
        try:
            layer = self._probe.build(self._evaluate(guess, guess.build))
            self._weights_made += self._probe.count_weights(layer)
            widths = [p.name for p in self._description.settings.values() if p.is_named(WIDTHS)]
            hints = input_hints(layer, widths)
        except (Exception, SystemExit) as error:
            raise self._rejected(guess, error) from None
        if self._probe.call_method(type(layer)) is None:
            raise Abstract(NO_CALL)
        return hints

    def target(self, guess: Guess) -> Target:
        self._on_attempt(guess)
        target: Target = self._evaluate(guess, guess.source)
        return target

    def call(self, guess: Guess) -> Accepted:
        built = None
        try:
            target = self.target(guess)
            batch = draw_batch(target, seed=0)
            built = self._probe.build(target.build)
            layer = _called_as_in(target, built)
            results = [self._probe.call(layer, batch, **phase) for phase in self._phases]
        except (Exception, SystemExit) as error:
            raise self._rejected(guess, error) from None
        finally:
            self._weights_made += self._probe.count_weights(built)
        for outputs in results:
            if not outputs or not outputs[0].size:
                raise Rejected(guess, "It returns no numbers.")
            # Some -inf may be a deliberate mask.
            if any(v.size and (np.isnan(v).any() or not np.isfinite(v).any()) for v in outputs):
                raise Rejected(guess, NOT_FINITE)
        for name, tensor in guess.tensors:
            is_new = name.startswith(guess.variant) and not tensor.details and not tensor.form
            if is_new and self._reads_as_integers(layer, batch, name, results[0]):
                if name == next(guess.tensors)[0]:
                    raise Rejected(guess, READS_INDICES)
                return self.call(guess.with_tensor(name, indices(tensor.shape)))
        if guess.adds_noise:
            differs = not all(map(np.array_equal, *results))
            if differs and self._returns(results[-1], layer, batch, self._phases[-1]):
                # A recurrent cell keeps its dropout mask until its caller resets it, so two builds
                # of it could not be compared.
                raise Rejected(guess, "It keeps its noise from one call to the next.")
        has_no_effect = False
        if guess.variant in batch.kwargs:
            others = {key: value for key, value in guess.kwargs.items() if key != guess.variant}
            plain = self.target(replace(guess, kwargs=others))
            has_no_effect = all(
                self._returns(outputs, _called_as_in(plain, built), draw_batch(plain, 0), phase)
                for outputs, phase in zip(results, self._phases)
            )
        is_informative = bool(guess.variant) or (
            any(v.size == 1 or len(np.unique(v)) > 1 for outputs in results for v in outputs)
            and self._probe.can_train(layer, batch, **self._phases[-1])
        )
        return Accepted(guess, results[0][0].shape, has_no_effect, is_informative)

    def lines_run(self, guess: Guess) -> set[tuple[str, int]]:
        """The package's lines that run in the calls of a built layer."""
        lines: set[tuple[str, int]] = set()

        def note(frame: FrameType, event: str, _: Any) -> Any:
            if not self._description.package.has_module(frame.f_globals.get("__name__")):
                return None
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return note

        self.call(guess)
        target, tracer = self.target(guess), sys.gettrace()
        try:
            batch = draw_batch(target, seed=0)
            layer = _called_as_in(target, self._probe.build(target.build))
            first = self._probe.call(layer, batch, **self._phases[0])  # this builds the layer
            sys.settrace(note)
            is_repeated = self._returns(first, layer, batch, self._phases[0])
            self._probe.call(layer, batch, **self._phases[-1])
        except (Exception, SystemExit) as error:
            raise self._rejected(guess, error) from None
        finally:
            sys.settrace(tracer)
        if not is_repeated:
            raise Rejected(guess, "Its output changes from one call to the next.")
        return lines

    def _evaluate(self, guess: Guess, expression: str) -> Any:
        exec("\n".join(guess.definitions), self._names)
        return eval(expression, self._names)

    def _rejected(self, guess: Guess, error: BaseException) -> Rejected:
        failure = Rejected(guess, describe_cause(error), cause_of(error))
        method = unimplemented_method(self._description.cls, error)
        if method != guess.set_up:  # a class need not have the set-up that was guessed for it
            failure.unimplemented = method
        if isinstance(error, KeyError):
            # Keras may have put its own text around the key.
            key = re.search(r"(?m)^(?:\x1b\[1m)?'?(\w+)'?(?:\x1b\[0m)?$", str(*error.args[:1]))
            failure.missing_key = key[1] if key else None
        steps = [
            (frame.f_code, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if self._description.package.has_module(frame.f_globals.get("__name__"))
            or frame.f_code.co_name in ("call", "build")
            if frame.f_globals.get("__name__") not in (__name__, Probe.__module__)
        ]
        is_called = any(code.co_name == "call" for code, _ in steps)
        failure.progress = (*(_CALLED if is_called else _BUILT), *(line for _, line in steps))
        failure.line = "".join(linecache.getline(c.co_filename, n) for c, n in steps[-2:])
        return failure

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


def _called_as_in(target: Target, layer: Any) -> Any:
    return functools.partial(target.call, layer) if target.call else layer
