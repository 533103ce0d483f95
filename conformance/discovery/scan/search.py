"""Search for one way to build and call a class."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Mapping

from conformance.discovery.scan.abstract import Abstract, empty_method
from conformance.discovery.scan.constructor_arguments import Arguments, Constructor
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.evaluation import Accepted, Evaluator, Rejected
from conformance.discovery.scan.guesses import BATCH, STEPS, WIDTH, Guess, Tensor
from conformance.discovery.scan.input_search import InputSearch
from conformance.discovery.scan.usual_values import is_location

# The search is limited by counts and not by time, so every machine writes the same suite.
_MAX_CONSTRUCTIONS = 40
_MAX_CALLS = 500
_SURELY_SEARCHED = 2  # builds


class NotCovered(Exception):
    """No guess ran. The text is the reason."""

    def __init__(self, reason: str, likeliest: Guess | None = None) -> None:
        super().__init__(reason)
        self.likeliest = likeliest


def outline(description: Description) -> Guess:
    """A start for someone who completes the target by hand, with `...` for each argument."""
    arguments = {p.name: "..." for p in description.constructor if p.is_required}
    inputs = [Tensor("floats", (BATCH, STEPS, WIDTH))] * len(description.tensors)
    return Guess(description.name, arguments, tuple(inputs))


def search(description: Description, evaluator: Evaluator) -> Accepted:
    if not description.tensors:
        raise NotCovered("Its call takes no input.")
    for parameter in description.constructor:
        if parameter.is_required and is_location(parameter.name):
            raise NotCovered(f"It needs `{parameter.name}`, and no location is ever guessed.")
    return _Search(description, evaluator).run()


class _Search:
    """A later build first gets the inputs that did best so far, since a whole search is slow."""

    def __init__(self, description: Description, evaluator: Evaluator) -> None:
        self._description, self._evaluator = description, evaluator
        self._constructor = Constructor(description)
        self._guesses = self._constructor.guesses()
        self._suggested: list[Arguments] = []
        self._tried: list[Arguments] = []
        self._postponed: list[InputSearch] = []
        self._searched = 0
        self._failed_builds: list[Rejected] = []
        self._failed_calls: list[Rejected] = []

    def run(self) -> Accepted:
        fallback: Accepted | None = None
        while not self._evaluator.is_spent:
            arguments = self._next_arguments()
            if arguments is not None:
                accepted = self._with_arguments(arguments, may_postpone=fallback is None)
            elif self._postponed and len(self._failed_calls) < _MAX_CALLS:
                inputs = self._postponed.pop(0)
                accepted = self._noted(inputs, self._search(inputs))
            else:
                break
            if accepted and accepted.is_informative:
                return accepted
            fallback = fallback or accepted
        if fallback is None:
            raise self._why_not()
        return fallback

    def _next_arguments(self) -> Arguments | None:
        while len(self._tried) < _MAX_CONSTRUCTIONS:
            arguments = self._suggested.pop(0) if self._suggested else next(self._guesses, None)
            if arguments is None:
                break
            # An optional argument that has got a call further is kept.
            arguments = {**self._best.guess.arguments, **arguments} if self._best else arguments
            if arguments not in self._tried:
                return arguments
        return None

    @property
    def _best(self) -> Rejected | None:
        """The first of the calls that got furthest."""
        return max(self._failed_calls, key=lambda failure: failure.progress, default=None)

    def _with_arguments(self, arguments: Arguments, may_postpone: bool) -> Accepted | None:
        self._tried.append(arguments)
        description = self._description
        guess = Guess(description.name, arguments, takes_training=description.takes_training)
        try:
            inputs = InputSearch(description, self._evaluator, guess)
        except Rejected as failure:
            self._failed_builds.append(failure)
            self._suggest(arguments, [failure])
            return None
        best, has_room = self._best, len(self._failed_calls) < _MAX_CALLS
        if best is None or (has_room and (self._searched < _SURELY_SEARCHED or not may_postpone)):
            return self._noted(inputs, self._search(inputs))
        accepted = inputs.retry([self._failed_calls[0].guess, best.guess])
        if not accepted and has_room and any(f.progress > best.progress for f in inputs.failures):
            accepted = self._search(inputs)
        elif not accepted:
            self._postponed.append(inputs)
        return self._noted(inputs, accepted)

    def _search(self, inputs: InputSearch) -> Accepted | None:
        self._searched += 1
        return inputs.run(self._best.progress if self._best else ())

    def _noted(self, inputs: InputSearch, accepted: Accepted | None) -> Accepted | None:
        self._failed_calls += inputs.failures
        self._suggest(inputs.built.arguments, inputs.failures)
        inputs.failures = []
        return accepted

    def _suggest(self, arguments: Mapping[str, str], failures: list[Rejected]) -> None:
        constructor, given = self._constructor, dict(arguments)
        failures = sorted(failures, key=lambda failure: failure.progress, reverse=True)
        messages = dict.fromkeys(failure.message for failure in failures)
        others = (a for m in messages for a in constructor.suggested_by_error(given, m))
        self._suggested[:0] = itertools.islice((a for a in others if a not in self._tried), 4)
        self._suggested.append(constructor.with_fitting_sizes(given))

    def _why_not(self) -> Exception:
        failures, description = [*self._failed_calls, *self._failed_builds], self._description
        methods = (*(failure.unimplemented for failure in failures), empty_method(description.cls))
        for method in filter(None, methods):
            return Abstract(f"It leaves `{method}` to its subclasses.")
        first = failures[0]
        ending = f" None of {len(failures)} guesses ran." * (len(failures) > 1)
        unbuilt = replace(outline(description), arguments=self._tried[0])
        draft = first.guess if self._failed_calls else unbuilt
        return NotCovered(f"{first.guess}: {first.reason}{ending}", draft)
