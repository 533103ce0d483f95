"""Sets of constructor arguments to try, and how an error message amends them."""

from __future__ import annotations

import itertools
import re
from typing import Any, Dict, Iterator, Sequence, TypeVar

from conformance.discovery.scan import docstrings, values
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.guesses import source_of

Arguments = Dict[str, str]
Item = TypeVar("Item")

# The policy and the name are for the harness to choose.
_NEVER_SET = ("dtype", "name", "trainable", "seed", "weights")


def likeliest_first(choices: Sequence[Sequence[Item]]) -> Iterator[tuple[Item, ...]]:
    """The first of each, then every way to change one of them, and then two."""
    if not all(choices):
        return
    for count in range(3):
        for places in itertools.combinations(range(len(choices)), count):
            options = [c[1:] if place in places else c[:1] for place, c in enumerate(choices)]
            yield from itertools.product(*options)


def first_guesses(subject: Description) -> Iterator[Arguments]:
    required = [p for p in subject.constructor if p.is_required]
    names = [p.name for p in required]
    combinations = likeliest_first([_values(subject, p) for p in required])
    guesses = (dict(zip(names, combination)) for combination in combinations)
    first = next(guesses, None)
    if first is not None:
        yield first
        # Arguments that must agree with each other do so in the docs' examples.
        yield from ({**first, **example} for example in _examples(subject)[:3])
        yield from guesses


def amendments(subject: Description, arguments: Arguments, message: str) -> Iterator[Arguments]:
    """Other arguments, for each parameter that the message names."""
    words = re.findall(r"\w+", message)
    missing = docstrings.choices(message) if "missing" in words and "required" in words else []
    settings = subject.settings
    if missing and all(name in settings for name in missing):
        for found in likeliest_first([_values(subject, settings[name]) for name in missing]):
            yield {**arguments, **dict(zip(missing, found))}
        return
    for name in dict.fromkeys(words):
        parameter = settings.get(name)
        if parameter is None or name in _NEVER_SET or values.is_location(parameter):
            continue
        is_quoted = type(parameter.default) is int and str(parameter.default) in words
        if name in arguments:
            offered = [word for word in docstrings.choices(message) if word not in settings]
            is_choice = re.search(r"one of|must be|[Ee]xpected|[Ss]upported", message)
            texts = list(map(source_of, offered[:3])) if is_choice else []
        elif parameter.default is None or is_quoted:
            texts = [*values.by_name(parameter), *_examples_of(subject, name)][:2]
        else:
            continue
        yield from ({**arguments, name: text} for text in texts)


def _values(subject: Description, parameter: Parameter) -> list[str]:
    return values.values_for(parameter, _examples_of(subject, parameter.name))


def _examples_of(subject: Description, name: str) -> list[str]:
    return [example[name] for example in _examples(subject) if name in example][:2]


def _examples(subject: Description) -> list[Arguments]:
    names, settings = [p.name for p in subject.constructor], subject.settings

    def is_usable(name: str, value: Any) -> bool:
        if name not in settings or name in _NEVER_SET or values.is_location(settings[name]):
            return False
        return value is not ... and "/" not in repr(value)

    return [
        {k: source_of(v) for k, v in (*zip(names, args), *kwargs.items()) if is_usable(k, v)}
        for args, kwargs in docstrings.example_calls(subject.docstring, subject.class_name)
    ]
