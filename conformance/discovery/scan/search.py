"""Search for one way to build and call a class."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Any, Iterable, Iterator

from conformance.core.trees import leaves, map_leaves
from conformance.discovery.scan import repairs
from conformance.discovery.scan.abstract import Abstract
from conformance.discovery.scan.constructor_arguments import (
    Arguments,
    Constructor,
    likeliest_first,
)
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.evaluation import Accepted, Evaluator, Rejected
from conformance.discovery.scan.first_input import FirstInputs
from conformance.discovery.scan.graph_inputs import describes_a_graph, without_edges_between_groups
from conformance.discovery.scan.guesses import BATCH, LARGEST_INPUT, STEPS, WIDTH, Guess, Tensor
from conformance.discovery.scan.hints import InputHints
from conformance.discovery.scan.layouts import layouts
from conformance.discovery.scan.other_inputs import CallContext, values_to_try
from conformance.discovery.scan.usual_values import is_location

# The search is limited by counts and not by time, so every machine writes the same suite.
_MAX_CONSTRUCTIONS = 40
_MAX_CALLS = 500
_MAX_WEIGHTS = 1500
_CALLS_FOR_ONE_LAYOUT = 50
_CALLS_FOR_ONE_FIRST_INPUT = 8
_RESIZED_CALLS = 30
_SAME_ERROR_LIMIT = 10
_DEEPEST_REPAIR = 2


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
    constructor = Constructor(description)
    guesses = constructor.guesses()
    suggested: list[Arguments] = []
    tried: list[Arguments] = []
    failed_builds: list[Rejected] = []
    failed_calls: list[Rejected] = []
    fallback: Accepted | None = None
    while len(tried) < _MAX_CONSTRUCTIONS and len(failed_calls) < _MAX_CALLS:
        arguments = suggested.pop(0) if suggested else next(guesses, None)
        if arguments is None or evaluator.weights_made > _MAX_WEIGHTS:
            break
        if arguments in tried:
            continue
        tried.append(arguments)
        guess = Guess(description.name, arguments, takes_training=description.takes_training)
        try:
            inputs = _InputSearch(description, evaluator, guess, evaluator.construct(guess))
        except Rejected as failure:
            failed_builds.append(failure)
            messages = [failure.message]
        else:
            accepted = inputs.run()
            if accepted and accepted.is_informative:
                return accepted
            fallback = fallback or accepted
            failed_calls += inputs.failures
            messages = list(dict.fromkeys(failure.message for failure in inputs.failures))
        others = (a for m in messages for a in constructor.suggested_by_error(arguments, m))
        suggested[:0] = itertools.islice((a for a in others if a not in tried), 4)
        suggested.append(constructor.with_small_divisors(arguments))
    if fallback:
        return fallback
    for rejected in (*failed_calls, *failed_builds):
        if rejected.unimplemented:
            raise Abstract(f"It leaves `{rejected.unimplemented}` to its subclasses.")
    first = (failed_calls or failed_builds)[0]
    count = len(failed_calls) + len(failed_builds)
    ending = f" None of {count} guesses ran." if count > 1 else ""
    draft = first.guess if failed_calls else replace(outline(description), arguments=tried[0])
    raise NotCovered(f"{first.guess}: {first.reason}{ending}", draft)


class _InputSearch:
    """Looks for inputs that a layer takes when it is built in one way."""

    def __init__(
        self, description: Description, evaluator: Evaluator, built: Guess, hints: InputHints
    ) -> None:
        self._description, self._evaluator = description, evaluator
        self._built, self._hints = built, hints
        self.failures: list[Rejected] = []
        self._tried: set[str] = set()

    def run(self) -> Accepted | None:
        declared = self._hints.declared
        if declared is not None:
            accepted = self._first_that_runs(self._calls(declared, self._description.tensors[0]))
            if accepted:
                return accepted
        for layout in layouts(self._description):
            accepted = self._in_layout(layout)
            if accepted:
                return accepted
        return self._resized()

    def _in_layout(self, layout: Any) -> Accepted | None:
        start = len(self.failures)
        first_inputs = FirstInputs(self._description, self._hints, layout)
        for first_input in first_inputs:
            calls = itertools.islice(self._calls(first_input, layout), _CALLS_FOR_ONE_FIRST_INPUT)
            accepted = self._first_that_runs(calls)
            failures = self.failures[start:]
            if accepted or len(failures) >= _CALLS_FOR_ONE_LAYOUT or _are_all_alike(failures):
                return accepted
            if failures:
                first_inputs.reorder_after(failures[-1].message)
        return None

    def _resized(self) -> Accepted | None:
        """Sizes from error messages come last, since a number there may mean something else."""
        limit, seen = len(self.failures) + _RESIZED_CALLS, set()
        for failure in self.failures:  # it grows, so that one size can be mended after another
            if len(self.failures) >= limit:
                break
            if failure.message not in seen:
                seen.add(failure.message)
                resized = repairs.of_another_size(failure.guess, failure.message)
                accepted = self._first_that_runs(itertools.islice(filter(_is_small, resized), 8))
                if accepted:
                    return accepted
        return None

    def _first_that_runs(self, guesses: Iterable[Guess], depth: int = 0) -> Accepted | None:
        for guess in guesses:
            key = f"{guess}{guess.set_up}"
            if key in self._tried or self._evaluator.weights_made > _MAX_WEIGHTS:
                continue
            self._tried.add(key)
            try:
                return self._evaluator.call(guess)
            except Rejected as failure:
                self.failures.append(failure)
                mended = repairs.of_another_kind(self._description, guess, failure.message)
            accepted = self._first_that_runs(mended, depth + 1) if depth < _DEEPEST_REPAIR else None
            if accepted:
                return accepted
        return None

    def _calls(self, first_input: Any, layout: Any) -> Iterator[Guess]:
        description, built = self._description, self._built
        first, *parts = (part for _, part in leaves(layout))
        others = (*parts, *description.tensors[1:])
        context = CallContext(
            first_input,
            built.arguments,
            self._hints.states,
            first_doc=first.doc,
            is_graph=any(map(describes_a_graph, others)),
        )
        # Arguments after a parameter that is left out must be passed by keyword.
        in_order = [
            a is b and not a.keyword_only for a, b in zip(description.tensors, description.call)
        ]
        count = [*in_order, False].index(False)
        for values in likeliest_first(
            [[first_input], *(values_to_try(p, context) for p in others)]
        ):
            given = (_filled(layout, iter(values)), *values[1 + len(parts) :])
            kwargs = {p.name: v for p, v in zip(description.tensors[count:], given[count:])}
            yield without_edges_between_groups(replace(built, inputs=given[:count], kwargs=kwargs))


def _is_small(guess: Guess) -> bool:
    return all(math.prod(tensor.shape) <= LARGEST_INPUT for _, tensor in guess.tensors)


def _filled(layout: Parameter | Any, values: Iterator[Any]) -> Any:
    return map_leaves(lambda *_: next(values), layout)


def _are_all_alike(failures: list[Rejected]) -> bool:
    """Whether the inputs make no difference, so that the fault must be in the constructor."""
    ranks = {len(failure.guess.first.shape) for failure in failures}
    kinds = {type(failure.guess.inputs[0]) for failure in failures if failure.guess.inputs}
    is_constant = len({failure.reason for failure in failures}) == 1
    is_varied = len(kinds) > 1 or (len(ranks) > 3 and kinds != {Tensor})
    return is_constant and len(failures) >= _SAME_ERROR_LIMIT and is_varied
