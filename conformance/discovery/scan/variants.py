"""Vary a call that runs, so that the layer's optional arguments and other paths run too."""

from __future__ import annotations

import ast
import itertools
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Iterable, Iterator, NamedTuple

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.constructor_arguments import Constructor
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.evaluation import Accepted, Evaluator, Rejected
from conformance.discovery.scan.guesses import BATCH, EXAMPLE, Guess, Tensor, source_of
from conformance.discovery.scan.other_inputs import CallContext, may_be_tensor, values_to_try
from conformance.discovery.scan.package import function_tree
from conformance.discovery.scan.repairs import takes_sample_data
from conformance.discovery.scan.usual_values import is_flag_to_try, is_off

_NOISE = r"(.*_)?(dropout|drop_path|drop|noise)(_rate|_prob)?|.*_factor"
_DENSE_ONLY = re.compile(
    r"(?i)\bdense (adjacency|laplacian|matri|input|tensor)(?![^.]*\b(when|if)\b)"
)
_DEPTH = r"(.*_)?(num|n|nb)_?(\w+_)?(layers|blocks|stacks|hops|iterations)|(.*_)?depth"
_MAX_VALUES = 24
_MOST_SETTINGS = 3
_TOO_MANY = f"A class gets targets for only {_MOST_SETTINGS} of its settings."


class Unexercised(NamedTuple):
    """An optional argument for which no guess ran, or which never changed the output."""

    name: str
    reason: str


def variants(
    description: Description, evaluator: Evaluator, found: Accepted
) -> Iterator[Guess | Unexercised]:
    base = found.guess
    first_input = base.inputs[0] if base.inputs else base.kwargs[description.tensors[0].name]
    hints = evaluator.construct(base)
    context = CallContext(first_input, base.arguments, hints.states, found.output)
    with_data: list[Guess] = []
    for parameter in description.call:
        if parameter in description.tensors or parameter.name in base.kwargs:
            continue
        if parameter.name == "mask" and (hints.declared or _never_reads_mask(description)):
            continue  # it is there because Keras asks for it
        if may_be_tensor(parameter):
            values = values_to_try(parameter, context)[:_MAX_VALUES]
        elif parameter.default is False and parameter.is_named(r".*(mask|causal).*"):
            values = [True]
        else:
            continue
        result = _with_argument(evaluator, base, with_data, parameter.name, values)
        if isinstance(result, Unexercised):
            yield result
            continue
        yield result.guess  # an argument with no effect can still cause a dtype mismatch
        if result.has_no_effect:
            yield Unexercised(parameter.name, "It makes no difference to the output.")
        if "mask" not in parameter.name:
            with_data.append(result.guess)
    yield from _with_noise(description, evaluator, base)
    yield from _with_other_settings(description, evaluator, base)
    for guess in _other_forms(description, base):
        result = _first_that_runs(evaluator, guess.variant, [guess])
        if isinstance(result, Accepted):
            yield result.guess


def _never_reads_mask(description: Description) -> bool:
    tree = function_tree(description.call_method)
    return tree is not None and all(getattr(node, "id", "") != "mask" for node in ast.walk(tree))


def _other_forms(description: Description, base: Guess) -> Iterator[Guess]:
    """The layer need not take these, so one that does not run is no gap."""
    yield from itertools.islice(_with_options_in_use(description, base), 1)
    if not base.set_up and takes_sample_data(description.cls, "adapt"):
        yield replace(base, set_up="adapt", variant="adapted")
    if any(tensor.function == "ring" and not tensor.form for _, tensor in base.tensors):
        may_be_sparse = "sparse" in description.prose or not _DENSE_ONLY.search(description.prose)
        if may_be_sparse and len(base.first.shape) == 2:  # a batch of graphs is seldom sparse
            yield replace(base.map_tensors(_sparse_matrix), variant="sparse")
        if len(base.first.shape) == 2 and docstrings.has_optional_batch(description.input_doc):
            yield replace(base.map_tensors(_in_a_batch), variant="batched")


def _with_options_in_use(description: Description, base: Guess) -> Iterator[Guess]:
    """With the modes and flags that the package's own examples set. Numbers open no new path."""
    settings = description.settings
    for use in Constructor(description).uses:
        options = {
            name: text
            for name, text in use.items()
            if name not in base.arguments and re.match(r'"\w|True|False|[A-Z]\w+\(', text)
            if text != source_of(settings[name].default)
            # The call may be of another class of the same name, whose parameters differ.
            if not isinstance(settings[name].default, bool) or text in ("True", "False")
        }
        if options:
            yield replace(base, arguments={**base.arguments, **options}, variant=EXAMPLE)


def _sparse_matrix(_: str, tensor: Tensor) -> Tensor:
    return replace(tensor, form="as_sparse") if tensor.function == "ring" else tensor


def _in_a_batch(_: str, tensor: Tensor) -> Tensor:
    return replace(tensor, shape=(BATCH, *tensor.shape))


def _with_argument(
    evaluator: Evaluator, base: Guess, with_data: list[Guess], name: str, values: list[Any]
) -> Accepted | Unexercised:
    """Add the argument to the plain call, or else to a variant: `cache_index` needs `cache`."""

    def added_to(start: Guess) -> Accepted | Unexercised:
        guesses = (replace(start, kwargs={**start.kwargs, name: v}, variant=name) for v in values)
        return _first_that_runs(evaluator, name, guesses)

    related = [g for g in with_data if g.variant.partition("_")[0] == name.partition("_")[0]]
    alone = added_to(base)
    if isinstance(alone, Accepted) and not alone.has_no_effect:
        return alone
    starts = related[:1] or (with_data[:2] if isinstance(alone, Accepted) else [])
    ran = [result for result in map(added_to, starts) if isinstance(result, Accepted)]
    best = [*(result for result in ran if not result.has_no_effect), alone, *ran]
    return next((result for result in best if isinstance(result, Accepted)), alone)


def _with_noise(
    description: Description, evaluator: Evaluator, base: Guess
) -> Iterator[Guess | Unexercised]:
    """Turn on dropout and the like, since the code for training does not run while they are off."""
    off = [
        p.name
        for p in description.constructor
        if p.is_named(_NOISE) and p.name not in base.arguments and is_off(p.default)
    ]
    if off and description.takes_training:
        arguments = {**base.arguments, **dict.fromkeys(off, "0.2")}
        is_taken = any(p.name == off[0] for p in description.call)
        name = off[0] + "=0.2" * is_taken
        guess = replace(base, arguments=arguments, variant=name, adds_noise=True)
        result = _first_that_runs(evaluator, off[0], [guess])
        yield result.guess if isinstance(result, Accepted) else result


def _with_other_settings(
    description: Description, evaluator: Evaluator, base: Guess
) -> Iterator[Guess | Unexercised]:
    """A second block gets the dtype that the first returns, and a flag can select other code."""
    unset = [p for p in description.constructor if p.name not in base.arguments]
    depths = [p for p in unset if type(p.default) is int and p.default == 1 and p.is_named(_DEPTH)]
    flags = [p for p in unset if is_flag_to_try(p.name, p.default)]
    seen: set[tuple[str, int]] = set()
    for guess in (base, *itertools.islice(_with_options_in_use(description, base), 1)):
        with suppress(Rejected):
            seen |= evaluator.lines_run(guess) if flags else set()
    kept = 0
    for parameter in (*depths[:1], *flags):
        name, text = parameter.name, "True" if parameter in flags else "2"
        is_clear = parameter in flags and all(p.name != name for p in description.call)
        variant = name if is_clear else f"{name}={text}"
        guess = replace(base, arguments={**base.arguments, name: text}, variant=variant)
        try:
            lines = evaluator.lines_run(guess)
        except Rejected as failure:
            yield Unexercised(name, failure.reason)
            continue
        if parameter in flags and lines <= seen:
            continue
        seen, kept = seen | lines, kept + 1
        yield guess if kept <= _MOST_SETTINGS else Unexercised(name, _TOO_MANY)


def _first_that_runs(
    evaluator: Evaluator, name: str, guesses: Iterable[Guess]
) -> Accepted | Unexercised:
    reasons = []
    for guess in guesses:
        try:
            return evaluator.call(guess)
        except Rejected as failure:
            reasons.append(failure.reason)
    return Unexercised(name, reasons[0])
