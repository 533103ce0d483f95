"""Search for one way to build and call a class."""

from __future__ import annotations

import itertools
from typing import Any, Iterator

from conformance.discovery.scan import constructors, values
from conformance.discovery.scan.companions import Context, companions
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.expectations import Expectation
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.leads import Leads
from conformance.discovery.scan.trials import Accepted, Rejected, Trials

# Counts, unlike a time limit, do not make the suite depend on the speed of the machine.
_MOST_CONSTRUCTIONS = 40
_MOST_CALLS = 150
_MOST_WEIGHTS = 600
_CALLS_FOR_ONE_CONSTRUCTION = 50
_CALLS_FOR_ONE_LEAD = 6
_SAME_ERROR_LIMIT = 10


class NotCovered(Exception):
    """No guess ran. The text is the reason."""


def search(subject: Description, trials: Trials) -> Accepted:
    if not subject.tensors:
        raise NotCovered("Its call takes no input.")
    for parameter in subject.constructor:
        if parameter.is_required and values.is_location(parameter):
            raise NotCovered(f"It needs `{parameter.name}`, and no location is ever guessed.")
    waiting = list(itertools.islice(constructors.first_guesses(subject), _MOST_CONSTRUCTIONS))
    tried: list[constructors.Arguments] = []
    unbuilt: list[Rejected] = []
    uncalled: list[Rejected] = []
    second_best: Accepted | None = None
    while waiting and len(tried) < _MOST_CONSTRUCTIONS and len(uncalled) < _MOST_CALLS:
        arguments = waiting.pop(0)
        if trials.weights_made > _MOST_WEIGHTS:
            break
        if arguments in tried:
            continue
        tried.append(arguments)
        guess = Guess(subject.name, arguments)
        failures: list[Rejected] = []
        try:
            accepted = _search_inputs(subject, trials, guess, trials.construct(guess), failures)
        except Rejected as failure:
            unbuilt.append(failure)
            messages = [failure.message]
        else:
            if accepted and accepted.is_telling:
                return accepted
            second_best = second_best or accepted
            uncalled += failures
            messages = list(dict.fromkeys(failure.message for failure in failures))
        amended = (a for m in messages for a in constructors.amendments(subject, arguments, m))
        waiting[:0] = itertools.islice((a for a in amended if a not in tried), 4)
    if second_best:
        return second_best
    first = (uncalled or unbuilt)[0]
    count = len(uncalled) + len(unbuilt)
    others = f" None of {count} guesses ran." if count > 1 else ""
    raise NotCovered(f"{first.guess}: {first.reason}{others}")


def _search_inputs(
    subject: Description,
    trials: Trials,
    guess: Guess,
    expected: Expectation,
    failures: list[Rejected],
) -> Accepted | None:
    leads = Leads(subject, expected)
    for lead in leads:
        for call in itertools.islice(_calls(subject, guess, lead, expected), _CALLS_FOR_ONE_LEAD):
            try:
                return trials.call(call)
            except Rejected as failure:
                failures.append(failure)
        leads.learn(failures[-1].message)
        if len(failures) >= _CALLS_FOR_ONE_CONSTRUCTION or _inputs_make_no_difference(failures):
            break
        if trials.weights_made > _MOST_WEIGHTS:
            break
    return None


def _calls(subject: Description, guess: Guess, lead: Any, expected: Expectation) -> Iterator[Guess]:
    context = Context(lead, guess.arguments, expected.states)
    choices = [[lead], *(companions(parameter, context) for parameter in subject.tensors[1:])]
    # Whatever follows a parameter that is left out has to go by name.
    in_order = [a is b and not a.keyword_only for a, b in zip(subject.tensors, subject.call)]
    count = [*in_order, False].index(False)
    for given in constructors.likeliest_first(choices):
        kwargs = {p.name: value for p, value in zip(subject.tensors[count:], given[count:])}
        yield Guess(guess.layer, guess.arguments, given[:count], kwargs)


def _inputs_make_no_difference(failures: list[Rejected]) -> bool:
    kinds = {type(failure.guess.inputs[0]) for failure in failures if failure.guess.inputs}
    is_constant = len({failure.reason for failure in failures}) == 1
    return is_constant and len(failures) >= _SAME_ERROR_LIMIT and len(kinds) > 1
