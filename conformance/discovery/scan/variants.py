"""From a call that runs, make those that take the layer's other paths."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterable, Iterator, NamedTuple

from conformance.discovery.scan.companions import Context, companions, may_be_tensor
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.guesses import Guess
from conformance.discovery.scan.trials import Accepted, Rejected, Trials

_NOISE = r"(.*_)?(dropout|drop_path|drop|noise)(_rate|_prob)?|.*_factor"
_MOST_VALUES = 12


class Unexercised(NamedTuple):
    """An option for which no guess ran, or none in which it mattered."""

    name: str
    reason: str


def variants(
    subject: Description, trials: Trials, found: Accepted
) -> Iterator[Guess | Unexercised]:
    base = found.guess
    lead = base.inputs[0] if base.inputs else base.kwargs[subject.tensors[0].name]
    context = Context(lead, base.arguments, trials.construct(base).states, found.output)
    with_data: list[Guess] = []
    for parameter in subject.call:
        if parameter in subject.tensors:
            continue
        if may_be_tensor(parameter):
            values = companions(parameter, context)[:_MOST_VALUES]
        elif parameter.default is False and parameter.is_named(r".*(mask|causal).*"):
            values = [True]
        else:
            continue
        result = _with_argument(trials, base, with_data, parameter.name, values)
        if isinstance(result, Unexercised):
            yield result
            continue
        yield result.guess  # even an idle argument may meet a tensor of another dtype
        if result.is_idle:
            yield Unexercised(parameter.name, "It makes no difference to the output.")
        if "mask" not in parameter.name:
            with_data.append(result.guess)
    yield from _with_noise(subject, trials, base)


def _with_argument(
    trials: Trials, base: Guess, with_data: list[Guess], name: str, values: list[Any]
) -> Accepted | Unexercised:
    """Add it to the plain call, or to one that it needs, as `cache_index` needs `cache`."""

    def added_to(start: Guess) -> Accepted | Unexercised:
        guesses = (replace(start, kwargs={**start.kwargs, name: v}, variant=name) for v in values)
        return _first_that_runs(trials, name, guesses)

    related = [g for g in with_data if g.variant.partition("_")[0] == name.partition("_")[0]]
    alone = added_to(base)
    if isinstance(alone, Accepted) and not alone.is_idle:
        return alone
    starts = related[:1] or (with_data[:2] if isinstance(alone, Accepted) else [])
    ran = [result for result in map(added_to, starts) if isinstance(result, Accepted)]
    best = [*(result for result in ran if not result.is_idle), alone, *ran]
    return next((result for result in best if isinstance(result, Accepted)), alone)


def _with_noise(subject: Description, trials: Trials, base: Guess) -> Iterator[Guess | Unexercised]:
    """Where dropout and the like are off by default, training would run no code of its own."""
    off = [
        p.name
        for p in subject.constructor
        if p.is_named(_NOISE) and p.name not in base.arguments and _is_off(p.default)
    ]
    if off and any(p.name == "training" for p in subject.call):
        arguments = {**base.arguments, **dict.fromkeys(off, "0.2")}
        is_taken = any(p.name == off[0] for p in subject.call)
        guess = replace(base, arguments=arguments, variant=off[0] + "=0.2" * is_taken)
        result = _first_that_runs(trials, off[0], [guess])
        yield result.guess if isinstance(result, Accepted) else result


def _is_off(default: object) -> bool:
    return default is None or (type(default) in (int, float) and default == 0)


def _first_that_runs(trials: Trials, name: str, guesses: Iterable[Guess]) -> Accepted | Unexercised:
    reasons = []
    for guess in guesses:
        try:
            return trials.call(guess)
        except Rejected as failure:
            reasons.append(failure.reason)
    return Unexercised(name, reasons[0])
