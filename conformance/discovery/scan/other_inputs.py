"""Values to try for a call's other arguments, shaped to go with its first."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Iterator, Mapping, NamedTuple

from conformance.core.trees import leaves
from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Parameter
from conformance.discovery.scan.graph_inputs import describes_a_graph, graph_values
from conformance.discovery.scan.guesses import (
    HEADS,
    IMAGE,
    PROBABILITIES,
    STEPS,
    WIDTH,
    Shape,
    Tensor,
    indices,
    one_hot,
)

LABELS = r"(.*_)?labels|y_true"  # class numbers, or one-hot rows
# Parameters with these names may be probabilities, so they get values from 0 to 1.
FRACTIONS = r".*(weights?|probs|probabilit(y|ies)|predictions?)|y_pred"
STATES = r"(initial_)?states?"
MASK_DTYPES = ("", 'dtype="compute"', 'dtype="int32"')  # the first is bool
_INTEGER_NAMES = r"(.*_)?(ids?|indices|indexes|idx|tokens|positions|labels|tags)|y_true"
_FLOAT_NAMES = r"(.*_)?(logits|scores|predictions|embeddings?|embeds|states?|query|probs)"
_MASK_NAMES = r"(.*_)?masks?"
_FLAG_NAMES = r"(return|use|is|do)_.*|output_(attentions|hidden_states)|reverse|inverse|train"
_COUNT_NAMES = r"(num|n|max)_.*|(.*_)?(stride|capacity|axis|k)"
_SETTING_NAMES = (
    r"(return|output|use|is|add|max|num|pad)_.*"
    r"|(.*_)?(training|seed|rng|axis|dtype|mode|padding|rate|size|shape|name|fn|kwargs|constants)"
)


class CallContext(NamedTuple):
    first_input: Any  # a tensor, or a list of them
    arguments: Mapping[str, str]
    states: tuple[Shape, ...] = ()  # of a recurrent layer, as far as they are known
    output: Shape | None = None
    first_doc: str = ""
    is_graph: bool = False  # another argument is surely a part of a graph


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


def plain_values(parameter: Parameter, context: CallContext) -> list[Any]:
    """For an argument that is a flag, a number or a size, and so no tensor."""
    shape, name = _first_tensor(context).shape, parameter.name
    kind = re.match(
        r"(?i)(?:optional\W+|an? |python )*(\w*)", parameter.annotation or parameter.doc
    )
    is_tensor = re.search(r"(?i)tensor|array|shape", f"{parameter.annotation} {parameter.doc}")
    says = "" if is_tensor or not kind else kind[1].lower()
    if says.startswith("bool") or (parameter.is_named(_FLAG_NAMES) and not is_tensor):
        return [False, True]
    if parameter.is_named(r"h|w|height|width"):
        sides = [*shape[1:2], 2] if len(shape) > 3 else [2 if name[0] in "hH" else 3]
        return sides if says.startswith("int") or len(name) > 1 or name.isupper() else []
    if parameter.is_named(r"(.*_)?(size|shape|resolution)") and not says.startswith("int"):
        return [tuple(shape[1:3]) if len(shape) > 3 else (2, STEPS // 2), shape, shape[0]]
    if says.startswith("int") or parameter.is_named(_COUNT_NAMES):
        return [] if holds_integers(parameter, "") else [2, STEPS, 0, 1]
    return [0.5] if says == "float" and parameter.annotation else []


def values_to_try(parameter: Parameter, context: CallContext) -> list[Any]:
    shape = _first_tensor(context).shape
    documented = list(_documented_shapes(parameter, shape, context))
    of_graph = list(graph_values(parameter, shape, documented))
    others = list(_candidates(parameter, context, documented))
    is_surely = context.is_graph or describes_a_graph(parameter) or shape[0] == STEPS
    values = of_graph + others if is_surely else others[:2] + of_graph + others[2:]
    return [value for place, value in enumerate(values) if value not in values[:place]]


def _first_tensor(context: CallContext) -> Tensor:
    first: Tensor = next(leaves(context.first_input))[1]
    return first


def _candidates(
    parameter: Parameter, context: CallContext, documented: list[Shape]
) -> Iterator[Any]:
    first = _first_tensor(context)
    full_shape = first.shape
    # A tensor of ids has no feature axis.
    row_shape = (
        full_shape[:-1] if first.function == "floats" and len(full_shape) > 1 else full_shape
    )
    if parameter.is_named(r"(.*_)?(index|offset|step)"):
        yield 0
    elif parameter.is_named(r"(.*_)?(lengths?|lens?)(_inputs?|_tensor)?"):
        for shape in (*documented, full_shape[:1], (full_shape[0], 1)):
            yield Tensor("ints", shape, f"low=1, high={STEPS}", counts_steps=True)
    elif is_one_hot(parameter) and len(full_shape) == 2:
        yield one_hot(*full_shape)
    elif holds_integers(parameter, parameter.doc):
        for shape in (*documented, row_shape, full_shape, full_shape[:1], row_shape[1:]):
            is_position = parameter.is_named(".*positions")
            yield replace(integers(parameter, shape), counts_steps=is_position)
            if parameter.is_named(LABELS) and len(shape) == 2:
                yield one_hot(*shape)
    elif parameter.is_named(_MASK_NAMES):
        yield from _masks(parameter, context, [*documented, row_shape], full_shape, row_shape)
    elif parameter.is_named(STATES):
        if context.states and all(context.states):
            yield [Tensor("floats", shape, "std=0.5") for shape in context.states]
        shapes = filter(None, [context.output, (full_shape[0], WIDTH), (full_shape[0], 1, WIDTH)])
        for state in (Tensor("floats", shape, "std=0.5") for shape in shapes):
            yield from ([state] * count for count in (len(context.states) or 1, 1, 2, 4))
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
            yield Tensor("floats", shape, details, first.form if shape == full_shape else "")
        if not holds_floats(parameter):
            yield indices(row_shape)
        yield Tensor("floats", (*row_shape, row_shape[-1]), details)
        yield Tensor("floats", (*row_shape, 1), details)
        yield Tensor("floats", (*row_shape, STEPS, full_shape[-1]), details)  # such as neighbours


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
    parts = context.first_input if isinstance(context.first_input, list) else []
    are_alike = all(part == parts[0] for part in parts)
    for dtype in MASK_DTYPES:
        rows = Tensor("mask", row_shape, dtype)
        column = replace(rows, form="as_column")
        single = [*(Tensor("mask", shape, dtype) for shape in shapes), column]
        # Keras hands a layer one mask for each input, and None for an input that has none.
        for_each: list[Any] = [[rows] * len(parts)] if parts else []
        if not are_alike:
            for_each = [[mask, *[None] * (len(parts) - 1)] for mask in (rows, column)]
        is_list = "list" in parameter.doc.lower() or not are_alike
        yield from for_each + single if is_list else single + for_each


def _documented_shapes(
    parameter: Parameter, full_shape: Shape, context: CallContext
) -> Iterator[Shape]:
    found = docstrings.shapes(parameter.doc)[:2]
    # A first input of nodes has no batch, and then neither have the others.
    found.sort(key=lambda words: _is_batch(words[0]) == (full_shape[0] == STEPS))
    for words in found:
        shape = _resolve(words, full_shape, context)
        if shape:
            yield shape
        if shape and "heads" in "".join(words[-2:-1]):  # the heads may share the features
            yield (*shape[:-1], max(1, shape[-1] // shape[-2]))
    if parameter.is_named("images?"):
        yield IMAGE
    if parameter.is_named(r"(.*_)?(b?boxes|rois)"):
        yield full_shape[0], STEPS, 4


def _is_batch(word: str) -> bool:
    return re.match(r"b$|n$|batch|samples", word, re.IGNORECASE) is not None


def _resolve(words: tuple[str, ...], full_shape: Shape, context: CallContext) -> Shape:
    """Sizes for a documented shape such as (batch, 2, length, num_heads, key_dim)."""
    if "..." in words or len(words) > 5:
        return ()
    alike = [s for s in docstrings.shapes(context.first_doc) if len(s) == len(full_shape)]
    shared = dict(zip(alike[0], full_shape)) if alike else {}

    def size(place: int, word: str) -> int:
        if word in shared and not word.isdigit():
            return shared[word]
        given = context.arguments.get(word) or context.arguments.get(word.rstrip("s")) or word
        if given.isdigit() and word != "sequence_length":
            return int(given)
        if place == 0 and _is_batch(word):
            return full_shape[0]
        if re.search(r"(nodes|edges)$", word) and len(full_shape) > 1:
            return full_shape[-2] * (2 if word.endswith("edges") else 1)
        if "heads" in word:
            return HEADS
        if re.search(r"dim|depth|feature|channel|hidden|units|classes|embed|^[CDE]$", word):
            return full_shape[-1] if len(full_shape) > 2 else WIDTH
        steps = full_shape[min(1, len(full_shape) - 1)]
        return steps if steps > 1 else STEPS

    shape = tuple(size(place, word) for place, word in enumerate(words))
    return shape if all(shape) else ()
