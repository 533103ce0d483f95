"""Values to try for a call's other arguments, shaped to go with its first."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, NamedTuple

from conformance.core.trees import leaves
from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Parameter
from conformance.discovery.scan.guesses import (
    HEADS,
    IMAGE,
    PROBABILITIES,
    STEPS,
    WIDTH,
    Length,
    Shape,
    Tensor,
    indices,
    one_hot,
)

LABELS = r"(.*_)?labels|y_true"  # class numbers, or one-hot rows
# Parameters with these names may be probabilities, so they get values from 0 to 1.
FRACTIONS = r".*(weights?|probs|probabilit(y|ies)|predictions?)|y_pred"
_INTEGER_NAMES = r"(.*_)?(ids?|indices|indexes|idx|tokens|positions|labels|tags)|y_true"
_FLOAT_NAMES = r"(.*_)?(logits|scores|predictions|embeddings?|embeds|states?|query|probs)"
_MASK_NAMES = r"(.*_)?masks?"
_SETTING_NAMES = (
    r"(return|output|use|is|add|max|num|pad)_.*"
    r"|(.*_)?(training|seed|rng|axis|dtype|mode|padding|rate|size|shape|name|fn|kwargs|constants)"
)


class CallContext(NamedTuple):
    first_input: Any  # a tensor, or a list of them
    arguments: Mapping[str, str]
    states: int | None = None  # the number of recurrent states, from `state_size`
    output: Shape | None = None


def holds_integers(parameter: Parameter, doc: str) -> bool:
    if holds_floats(parameter):
        return False
    if re.search(r"\b(float\w*|bool\w*|binary|image)\b", doc, re.IGNORECASE):
        return False
    says_so = re.search(r"\b(int(eger|32|64)?s?|indices|argmax)\b", doc[:160], re.IGNORECASE)
    return bool(says_so) or parameter.is_named(_INTEGER_NAMES)


def holds_floats(parameter: Parameter) -> bool:
    """Such a parameter is never given integers: they might run, but have no precision to check."""
    return parameter.is_named(_FLOAT_NAMES)


def integers(parameter: Parameter, shape: Shape) -> Tensor:
    """Labels keep to 0 and 1, which a binary loss needs and any other accepts."""
    return Tensor("ints", shape, "high=2") if parameter.is_named(LABELS) else indices(shape)


def is_one_hot(parameter: Parameter) -> bool:
    return bool(re.search(r"one.hot", f"{parameter.name} {parameter.doc[:80]}", re.IGNORECASE))


def may_be_tensor(parameter: Parameter) -> bool:
    if parameter.default is not None or parameter.is_named(_SETTING_NAMES):
        return False
    if parameter.is_named(rf"{_MASK_NAMES}|{_INTEGER_NAMES}|.*(states?|index)"):
        return True
    described = f"{parameter.annotation} {parameter.doc}".strip()
    return not described or bool(re.search(r"tensor|array|shape|Any", described, re.IGNORECASE))


def values_to_try(parameter: Parameter, context: CallContext) -> list[Any]:
    return list({repr(value): value for value in _candidates(parameter, context)}.values())


def _candidates(parameter: Parameter, context: CallContext) -> Iterator[Any]:
    first: Tensor = next(leaves(context.first_input))[1]
    full_shape = first.shape
    # A tensor of ids has no feature axis.
    row_shape = (
        full_shape[:-1] if first.function == "floats" and len(full_shape) > 1 else full_shape
    )
    documented = list(_documented_shapes(parameter, full_shape, context))
    if parameter.is_named(r"(.*_)?(index|offset|step)"):
        yield 0
    elif parameter.is_named(r"(.*_)?(lengths?|lens?)"):
        longest = (
            "high=length" if any(isinstance(n, Length) for n in full_shape) else f"high={STEPS}"
        )
        yield Tensor("ints", full_shape[:1], f"low=1, {longest}")
    elif is_one_hot(parameter) and len(full_shape) == 2:
        yield one_hot(*full_shape)
    elif holds_integers(parameter, parameter.doc):
        for shape in (*documented, row_shape, full_shape, full_shape[:1], row_shape[1:]):
            is_position = parameter.is_named(".*positions") and Length in map(type, full_shape)
            yield (
                Tensor("ints", shape, "high=length") if is_position else integers(parameter, shape)
            )
            if parameter.is_named(LABELS) and len(shape) == 2:
                yield one_hot(*shape)
    elif parameter.is_named(_MASK_NAMES):
        yield from _masks(parameter, context, [*documented, row_shape], full_shape, row_shape)
    elif parameter.is_named(r"(initial_)?states?"):
        shapes = filter(None, [context.output, (full_shape[0], WIDTH)])
        for state in (Tensor("floats", shape, "std=0.5") for shape in shapes):
            yield from ([state] * count for count in (context.states or 1, 1, 2, 4))
            yield state
    else:
        details = first.details if first.function == "floats" else ""
        details = PROBABILITIES if parameter.is_named(FRACTIONS) else details
        for shape in (
            *documented,
            full_shape,
            row_shape,
            (*row_shape, WIDTH),
            (full_shape[0], WIDTH),
            full_shape[:1],
        ):
            yield Tensor("floats", shape, details)
        if not holds_floats(parameter):
            yield indices(row_shape)


def _masks(
    parameter: Parameter,
    context: CallContext,
    likely: list[Shape],
    full_shape: Shape,
    row_shape: Shape,
) -> Iterator[Any]:
    square = (*row_shape, row_shape[-1])
    if "attention" in parameter.name and not parameter.doc:
        likely = [*likely, square]
    shapes = [
        *likely,
        square,
        full_shape,
        full_shape[:2],
        (row_shape[0], 1, row_shape[-1], row_shape[-1]),
    ]
    is_list = isinstance(context.first_input, list)
    for dtype in ("", 'dtype="float"', 'dtype="int32"'):
        for_each = (
            [[Tensor("mask", row_shape, dtype)] * len(context.first_input)] if is_list else []
        )
        single = [Tensor("mask", shape, dtype) for shape in shapes]
        yield from for_each + single if "list" in parameter.doc.lower() else single + for_each


def _documented_shapes(
    parameter: Parameter, full_shape: Shape, context: CallContext
) -> Iterator[Shape]:
    for words in docstrings.shapes(parameter.doc)[:2]:
        shape = _resolve(words, full_shape, context)
        if shape:
            yield shape
        if shape and "heads" in "".join(words[-2:-1]):  # the heads may share the features
            yield (*shape[:-1], max(1, shape[-1] // shape[-2]))
    if parameter.is_named("images?"):
        yield IMAGE


def _resolve(words: tuple[str, ...], full_shape: Shape, context: CallContext) -> Shape:
    """Sizes for a documented shape such as (batch, 2, length, num_heads, key_dim)."""
    if "..." in words or len(words) > 5:
        return ()

    def size(place: int, word: str) -> int:
        given = context.arguments.get(word) or context.arguments.get(word.rstrip("s")) or word
        if given.isdigit() and word != "sequence_length":
            return int(given)
        if place == 0 and re.match(r"b$|n$|batch|samples", word, re.IGNORECASE):
            return full_shape[0]
        if "heads" in word:
            return HEADS
        if re.search(r"dim|depth|feature|channel|hidden|units|classes|^[CDE]$", word):
            return full_shape[-1] if len(full_shape) > 2 else WIDTH
        return full_shape[min(1, len(full_shape) - 1)]

    shape = tuple(size(place, word) for place, word in enumerate(words))
    return shape if all(shape) else ()
