"""Search for inputs that a layer takes when it is built in one way."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import replace
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from conformance.core.trees import leaves, map_leaves
from conformance.discovery.scan import repairs
from conformance.discovery.scan.constructor_arguments import likeliest_first
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.evaluation import Accepted, Evaluator, Rejected
from conformance.discovery.scan.first_input import FirstInputs
from conformance.discovery.scan.graph_inputs import describes_a_graph, without_edges_between_groups
from conformance.discovery.scan.guesses import ANY_KEY, LARGEST_INPUT, Guess, Tensor
from conformance.discovery.scan.layouts import layouts
from conformance.discovery.scan.other_inputs import (
    CallContext,
    may_be_tensor,
    plain_values,
    values_to_try,
)
from conformance.discovery.scan.roles import role_in_call

_CALLS_FOR_ONE_LAYOUT = 50
_CALLS_FOR_ONE_FIRST_INPUT = 8
_RESIZED_CALLS = 30
_MENDING_CALLS = 100
_VALUES_WHILE_MENDING = 14
_SAME_ERROR_LIMIT = 10
_DEEPEST_REPAIR = 2
_MOST_KEYS = 8
_LARGEST_GUESS = 5 * LARGEST_INPUT  # four colour images of 256 by 256 fit
_LEFT_OUT = object()


class _Call(NamedTuple):
    """A value for each part of the first argument, each other argument, and each optional one."""

    layout: Any
    parameters: Sequence[Parameter]
    choices: Sequence[Sequence[Any]]
    values: tuple[Any, ...]


class InputSearch:
    def __init__(self, description: Description, evaluator: Evaluator, built: Guess) -> None:
        self._description, self._evaluator = description, evaluator
        self.built, self._hints = built, evaluator.construct(built)
        self.failures: list[Rejected] = []
        self._tried: set[str] = set()
        self._furthest: tuple[_Call, Rejected] | None = None

    def retry(self, guesses: Iterable[Guess]) -> Accepted | None:
        """With the inputs that were given to another build."""
        found = self._first_that_runs(replace(g, arguments=self.built.arguments) for g in guesses)
        self._tried.clear()
        return found

    def run(self, to_match: tuple[int, ...]) -> Accepted | None:
        """`to_match` is the progress of other builds. One that gets less far ends sooner."""
        declared = self._hints.declared
        if declared is not None:
            accepted = self._first_call(self._calls(declared, self._description.tensors[0]))
            if accepted:
                return accepted
        for layout in layouts(self._description):
            accepted = self._in_layout(layout)
            if accepted:
                return accepted
        is_promising = any(failure.progress >= to_match for failure in self.failures)
        return (self._mended() if is_promising else None) or self._resized()

    def _in_layout(self, layout: Any) -> Accepted | None:
        start = len(self.failures)
        first_inputs = FirstInputs(self._description, self._hints, layout)
        for first_input in first_inputs:
            calls = itertools.islice(self._calls(first_input, layout), _CALLS_FOR_ONE_FIRST_INPUT)
            accepted = self._first_call(c for c in calls if _fits(self._guess(c), _LARGEST_GUESS))
            failures = self.failures[start:]
            if accepted or len(failures) >= _CALLS_FOR_ONE_LAYOUT or _are_all_alike(failures):
                return accepted
            if failures:
                first_inputs.reorder_after(failures[-1].message)
        return None

    def _mended(self) -> Accepted | None:
        """Change one argument of the call that got furthest, and go on from any that gets further.

        That finds several wrong arguments in turn, where their combinations would be too many.
        """
        limit, start = len(self.failures) + _MENDING_CALLS, None
        if self._furthest:
            self._furthest = self._item_by_item(self._furthest[0]), self._furthest[1]
        while self._furthest is not start:
            start = self._furthest
            for call in _changed_once(*start) if start else ():
                if len(self.failures) >= limit or self._furthest is not start:
                    break
                accepted = self._first_call([call] * _fits(self._guess(call), _LARGEST_GUESS))
                if accepted:
                    return accepted
        return None

    def _item_by_item(self, call: _Call) -> _Call:
        """The same call, with each item of its first argument as a part that may change alone."""
        items = call.values[0]
        if not isinstance(items, list) or self._hints.declared is not None:
            return call
        parts = next(self._calls(items[0], [Parameter("")] * len(items)))
        return parts._replace(values=(*items, *call.values[1:]))

    def _resized(self) -> Accepted | None:
        """Sizes from error messages come last, since a number there may mean something else."""
        limit, seen = len(self.failures) + _RESIZED_CALLS, set()
        waiting = list(self.failures)
        while waiting and len(self.failures) < limit:
            waiting.sort(key=lambda failure: failure.progress, reverse=True)
            failure, count = waiting.pop(0), len(self.failures)
            if failure.message not in seen:
                seen.add(failure.message)
                resized = repairs.of_another_size(failure.guess, failure.message)
                small = (guess for guess in resized if _fits(guess, LARGEST_INPUT))
                accepted = self._first_that_runs(itertools.islice(small, 8))
                if accepted:
                    return accepted
                waiting += self.failures[count:]  # one size can be mended after another
        return None

    def _first_call(self, calls: Iterable[_Call]) -> Accepted | None:
        for call in calls:
            count = len(self.failures)
            accepted = self._first_that_runs([self._guess(call)])
            if accepted:
                return accepted
            for failure in self.failures[count:]:
                if self._furthest is None or failure.progress > self._furthest[1].progress:
                    self._furthest = call, failure
        return None

    def _first_that_runs(self, guesses: Iterable[Guess], depth: int = 0) -> Accepted | None:
        for guess in guesses:
            text = f"{guess}{guess.set_up}"
            if text in self._tried or self._evaluator.is_spent:
                continue
            self._tried.add(text)
            try:
                return self._evaluator.call(guess)
            except Rejected as failure:
                self.failures.append(failure)
                key, message = failure.missing_key, failure.message
            if key:
                mended = iter([repairs.with_missing_key(guess, key)] * (depth < _MOST_KEYS))
            else:
                mended = repairs.of_another_kind(self._description, guess, message)
            may_go_on = key or depth < _DEEPEST_REPAIR
            accepted = self._first_that_runs(mended, depth + 1) if may_go_on else None
            if accepted:
                return accepted
        return None

    def _calls(self, first_input: Any, layout: Any) -> Iterator[_Call]:
        description = self._description
        first, *parts = (part for _, part in leaves(layout))
        others = (*parts, *description.tensors[1:])
        optional = [
            p for p in description.call if p not in description.tensors and may_be_tensor(p)
        ]
        context = CallContext(
            first_input,
            self.built.arguments,
            self._hints.states,
            first_doc=first.doc,
            is_graph=any(map(describes_a_graph, others)),
        )
        choices = [
            self._as_used(first, [first_input]),
            *(
                [*plain_values(p, context), *self._as_used(p, values_to_try(p, context))]
                for p in others
            ),
        ]
        # Keras hands a layer a mask for each part of its first argument.
        whole = [first_input] * (1 + len(parts)) if parts and isinstance(layout, list) else None
        context = context._replace(first_input=whole or first_input)
        every = [*choices, *(self._as_used(p, values_to_try(p, context)) for p in optional)]
        for values in likeliest_first(choices):
            values += (_LEFT_OUT,) * len(optional)
            yield _Call(layout, (first, *others, *optional), every, values)

    def _as_used(self, parameter: Parameter, values: list[Any]) -> list[Any]:
        """Lists go first if the call takes items of the argument, and dicts if it reads keys."""
        role = role_in_call(self._description, parameter.name)
        says_dict = re.match(r"(\w+\.)*(dict|mapping)", parameter.annotation, re.IGNORECASE)
        takes_keys = role.keys and parameter is not self._description.tensors[0]  # it has a layout
        if (says_dict or role.is_dict or takes_keys) and self._hints.declared is None:
            return [*({ANY_KEY: value} for value in values), *values]
        return sorted(values, key=lambda value: bool(role.length) and not isinstance(value, list))

    def _guess(self, call: _Call) -> Guess:
        description, values = self._description, iter(call.values)
        given = [map_leaves(lambda *_: next(values), call.layout), *values]
        # Arguments after one that is left out need a keyword, and on Keras 3 so does a plain value.
        in_order = [
            a is b and not a.keyword_only and (a is description.call[0] or _holds_tensors(value))
            for a, b, value in zip(description.tensors, description.call, given)
        ]
        count = [*in_order, False].index(False)
        names = [description.tensors[0], *call.parameters[len(call.values) - len(given) + 1 :]]
        pairs = list(zip(names, given))[count:]
        kwargs = {parameter.name: value for parameter, value in pairs if value is not _LEFT_OUT}
        guess = replace(self.built, inputs=tuple(given[:count]), kwargs=kwargs)
        return without_edges_between_groups(guess)


def _changed_once(call: _Call, failure: Rejected) -> Iterator[_Call]:
    """The arguments that the error or its line names go first, and the optional ones last."""
    words = re.findall(r"\w+", f"{failure.line} {failure.message}")
    places = sorted(range(1, len(call.values)), key=lambda n: call.parameters[n].name not in words)
    for place in places:
        old, choices = call.values[place], call.choices[place][:_VALUES_WHILE_MENDING]
        if old is _LEFT_OUT and "None" not in failure.message + failure.reason:
            continue
        is_free = isinstance(old, Tensor) and not old.is_fixed
        shapes = repairs.shapes_in(failure.message)[:3] if is_free else []
        reshaped = [replace(old, shape=shape) for shape in shapes]
        for value in (*reshaped, *choices, *([] if old is _LEFT_OUT else [None]), *[2] * is_free):
            yield call._replace(values=(*call.values[:place], value, *call.values[place + 1 :]))


def _holds_tensors(value: Any) -> bool:
    return all(leaf is None or isinstance(leaf, Tensor) for _, leaf in leaves(value))


def _fits(guess: Guess, most: int) -> bool:
    return all(math.prod(tensor.shape) <= most for _, tensor in guess.tensors)


def _are_all_alike(failures: list[Rejected]) -> bool:
    """Whether the inputs make no difference, so that the fault must be in the constructor."""
    ranks = {len(failure.guess.first.shape) for failure in failures}
    kinds = {type(failure.guess.inputs[0]) for failure in failures if failure.guess.inputs}
    is_constant = len({failure.reason for failure in failures}) == 1
    is_varied = len(kinds) > 1 or (len(ranks) > 3 and kinds != {Tensor})
    return is_constant and len(failures) >= _SAME_ERROR_LIMIT and is_varied
