"""Search for one way to build and call a class."""

from __future__ import annotations

import itertools
from typing import Any, Iterator

from conformance.discovery.scan import constructor_arguments
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.evaluation import Accepted, Evaluator, Rejected
from conformance.discovery.scan.first_input import FirstInputs, InputHints
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.other_inputs import CallContext, values_to_try

# The search is limited by counts and not by time, so every machine writes the same suite.
_MAX_CONSTRUCTIONS = 40
_MAX_CALLS = 150
_MAX_WEIGHTS = 600
_CALLS_FOR_ONE_CONSTRUCTION = 50
_CALLS_FOR_ONE_FIRST_INPUT = 6
_SAME_ERROR_LIMIT = 10


class NotCovered(Exception):
    """No guess ran. The text is the reason."""


def search(description: Description, evaluator: Evaluator) -> Accepted:
    if not description.tensors:
        raise NotCovered("Its call takes no input.")
    for parameter in description.constructor:
        if parameter.is_required and constructor_arguments.is_location(parameter):
            raise NotCovered(f"It needs `{parameter.name}`, and no location is ever guessed.")
    waiting = list(
        itertools.islice(constructor_arguments.first_guesses(description), _MAX_CONSTRUCTIONS)
    )
    tried: list[constructor_arguments.Arguments] = []
    failed_builds: list[Rejected] = []
    failed_calls: list[Rejected] = []
    fallback: Accepted | None = None
    while waiting and len(tried) < _MAX_CONSTRUCTIONS and len(failed_calls) < _MAX_CALLS:
        arguments = waiting.pop(0)
        if evaluator.weights_made > _MAX_WEIGHTS:
            break
        if arguments in tried:
            continue
        tried.append(arguments)
        guess = Guess(description.name, arguments)
        failures: list[Rejected] = []
        try:
            accepted = _search_inputs(
                description, evaluator, guess, evaluator.construct(guess), failures
            )
        except Rejected as failure:
            failed_builds.append(failure)
            messages = [failure.message]
        else:
            if accepted and accepted.is_informative:
                return accepted
            fallback = fallback or accepted
            failed_calls += failures
            messages = list(dict.fromkeys(failure.message for failure in failures))
        suggested = (
            a
            for m in messages
            for a in constructor_arguments.suggested_by_error(description, arguments, m)
        )
        waiting[:0] = itertools.islice((a for a in suggested if a not in tried), 4)
    if fallback:
        return fallback
    first = (failed_calls or failed_builds)[0]
    count = len(failed_calls) + len(failed_builds)
    others = f" None of {count} guesses ran." if count > 1 else ""
    raise NotCovered(f"{first.guess}: {first.reason}{others}")


def _search_inputs(
    description: Description,
    evaluator: Evaluator,
    guess: Guess,
    hints: InputHints,
    failures: list[Rejected],
) -> Accepted | None:
    first_inputs = FirstInputs(description, hints)
    for first_input in first_inputs:
        for call in itertools.islice(
            _calls(description, guess, first_input, hints), _CALLS_FOR_ONE_FIRST_INPUT
        ):
            try:
                return evaluator.call(call)
            except Rejected as failure:
                failures.append(failure)
        first_inputs.reorder_after(failures[-1].message)
        if len(failures) >= _CALLS_FOR_ONE_CONSTRUCTION or _inputs_make_no_difference(failures):
            break
        if evaluator.weights_made > _MAX_WEIGHTS:
            break
    return None


def _calls(
    description: Description, guess: Guess, first_input: Any, hints: InputHints
) -> Iterator[Guess]:
    context = CallContext(first_input, guess.arguments, hints.states)
    choices = [
        [first_input],
        *(values_to_try(parameter, context) for parameter in description.tensors[1:]),
    ]
    # Arguments after a parameter that is left out must be passed by keyword.
    in_order = [
        a is b and not a.keyword_only for a, b in zip(description.tensors, description.call)
    ]
    count = [*in_order, False].index(False)
    for given in constructor_arguments.likeliest_first(choices):
        kwargs = {p.name: value for p, value in zip(description.tensors[count:], given[count:])}
        yield Guess(guess.layer, guess.arguments, given[:count], kwargs)


def _inputs_make_no_difference(failures: list[Rejected]) -> bool:
    kinds = {type(failure.guess.inputs[0]) for failure in failures if failure.guess.inputs}
    is_constant = len({failure.reason for failure in failures}) == 1
    return is_constant and len(failures) >= _SAME_ERROR_LIMIT and len(kinds) > 1
