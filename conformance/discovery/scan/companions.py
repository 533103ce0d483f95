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
# Values from 0 to 1 suit these whether the layer takes them as probabilities or not.
FRACTIONS = r".*(weights?|probs|probabilit(y|ies)|predictions?)|y_pred"
_INTEGER_NAMES = r"(.*_)?(ids?|indices|indexes|idx|tokens|positions|labels|tags)|y_true"
_FLOAT_NAMES = r"(.*_)?(logits|scores|predictions|embeddings?|embeds|states?|query|probs)"
_MASK_NAMES = r"(.*_)?masks?"
_SETTING_NAMES = (
    r"(return|output|use|is|add|max|num|pad)_.*"
    r"|(.*_)?(training|seed|rng|axis|dtype|mode|padding|rate|size|shape|name|fn|kwargs|constants)"
)


class Context(NamedTuple):
    lead: Any  # a tensor, or a list of them
    arguments: Mapping[str, str]
    states: int | None = None  # how many the layer says that it has
    output: Shape | None = None


def holds_integers(parameter: Parameter, doc: str) -> bool:
    if holds_floats(parameter):
        return False
    if re.search(r"\b(float\w*|bool\w*|binary|image)\b", doc, re.IGNORECASE):
        return False
    says_so = re.search(r"\b(int(eger|32|64)?s?|indices|argmax)\b", doc[:160], re.IGNORECASE)
    return bool(says_so) or parameter.is_named(_INTEGER_NAMES)


def holds_floats(parameter: Parameter) -> bool:
    """Integers might run here too, and would leave no precision to check."""
    return parameter.is_named(_FLOAT_NAMES)


def integers(parameter: Parameter, shape: Shape) -> Tensor:
    """Labels keep to 0 and 1, which a binary loss needs and any other accepts."""
    return Tensor("ints", shape, "high=2") if parameter.is_named(LABELS) else indices(shape)


def is_one_hot(parameter: Parameter) -> bool:
    return (
        re.search(r"one.hot", f"{parameter.name} {parameter.doc[:80]}", re.IGNORECASE) is not None
    )


def may_be_tensor(parameter: Parameter) -> bool:
    if parameter.default is not None or parameter.is_named(_SETTING_NAMES):
        return False
    if parameter.is_named(rf"{_MASK_NAMES}|{_INTEGER_NAMES}|.*(states?|index)"):
        return True
    described = f"{parameter.annotation} {parameter.doc}".strip()
    return not described or bool(re.search(r"tensor|array|shape|Any", described, re.IGNORECASE))


def companions(parameter: Parameter, context: Context) -> list[Any]:
    return list({repr(value): value for value in _companions(parameter, context)}.values())


def _companions(parameter: Parameter, context: Context) -> Iterator[Any]:
    lead: Tensor = next(leaves(context.lead))[1]
    whole = lead.shape
    # A tensor of ids has no feature axis.
    rows = whole[:-1] if lead.maker == "floats" and len(whole) > 1 else whole
    documented = list(_documented_shapes(parameter, whole, context))
    if parameter.is_named(r"(.*_)?(index|offset|step)"):
        yield 0
    elif parameter.is_named(r"(.*_)?(lengths?|lens?)"):
        longest = "high=length" if any(isinstance(n, Length) for n in whole) else f"high={STEPS}"
        yield Tensor("ints", whole[:1], f"low=1, {longest}")
    elif is_one_hot(parameter) and len(whole) == 2:
        yield one_hot(*whole)
    elif holds_integers(parameter, parameter.doc):
        for shape in (*documented, rows, whole, whole[:1], rows[1:]):
            is_position = parameter.is_named(".*positions") and Length in map(type, whole)
            yield (
                Tensor("ints", shape, "high=length") if is_position else integers(parameter, shape)
            )
            if parameter.is_named(LABELS) and len(shape) == 2:
                yield one_hot(*shape)
    elif parameter.is_named(_MASK_NAMES):
        yield from _masks(parameter, context, [*documented, rows], whole, rows)
    elif parameter.is_named(r"(initial_)?states?"):
        shapes = filter(None, [context.output, (whole[0], WIDTH)])
        for state in (Tensor("floats", shape, "std=0.5") for shape in shapes):
            yield from ([state] * count for count in (context.states or 1, 1, 2, 4))
            yield state
    else:
        details = lead.details * (lead.maker == "floats")
        details = PROBABILITIES if parameter.is_named(FRACTIONS) else details
        for shape in (*documented, whole, rows, (*rows, WIDTH), (whole[0], WIDTH), whole[:1]):
            yield Tensor("floats", shape, details)
        if not holds_floats(parameter):
            yield indices(rows)


def _masks(
    parameter: Parameter, context: Context, likely: list[Shape], whole: Shape, rows: Shape
) -> Iterator[Any]:
    square = (*rows, rows[-1])
    if "attention" in parameter.name and not parameter.doc:
        likely = [*likely, square]
    shapes = [*likely, square, whole, whole[:2], (rows[0], 1, rows[-1], rows[-1])]
    is_list = isinstance(context.lead, list)
    for dtype in ("", 'dtype="float"', 'dtype="int32"'):
        for_each = [[Tensor("mask", rows, dtype)] * len(context.lead)] if is_list else []
        single = [Tensor("mask", shape, dtype) for shape in shapes]
        yield from for_each + single if "list" in parameter.doc.lower() else single + for_each


def _documented_shapes(parameter: Parameter, whole: Shape, context: Context) -> Iterator[Shape]:
    for words in docstrings.shapes(parameter.doc)[:2]:
        shape = _resolve(words, whole, context)
        if shape:
            yield shape
        if shape and "heads" in "".join(words[-2:-1]):  # the heads may share the features
            yield (*shape[:-1], max(1, shape[-1] // shape[-2]))
    if parameter.is_named("images?"):
        yield IMAGE


def _resolve(words: tuple[str, ...], whole: Shape, context: Context) -> Shape:
    """Sizes for a documented shape such as (batch, 2, length, num_heads, key_dim)."""
    if "..." in words or len(words) > 5:
        return ()

    def size(place: int, word: str) -> int:
        given = context.arguments.get(word) or context.arguments.get(word.rstrip("s")) or word
        if given.isdigit() and word != "sequence_length":
            return int(given)
        if place == 0 and re.match(r"b$|n$|batch|samples", word, re.IGNORECASE):
            return whole[0]
        if "heads" in word:
            return HEADS
        if re.search(r"dim|depth|feature|channel|hidden|units|classes|^[CDE]$", word):
            return whole[-1] if len(whole) > 2 else WIDTH
        return whole[min(1, len(whole) - 1)]

    shape = tuple(size(place, word) for place, word in enumerate(words))
    return shape if all(shape) else ()
