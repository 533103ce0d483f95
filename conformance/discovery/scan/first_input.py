"""Values to try for a call's first argument. Each failure reorders the ones that are left."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from numbers import Real
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from conformance.core.trees import leaves
from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.guesses import (
    BATCH,
    IMAGE,
    LENGTH,
    PROBABILITIES,
    STEPS,
    WIDTH,
    Shape,
    Tensor,
    indices,
    one_hot,
)
from conformance.discovery.scan.other_inputs import (
    FRACTIONS,
    LABELS,
    holds_floats,
    holds_integers,
    integers,
    is_one_hot,
)


class InputHints(NamedTuple):
    """What the attributes of a layer that has not been called yet say of its inputs."""

    rank: int | None
    min_rank: int
    sizes: tuple[tuple[int, int], ...]  # by axis
    inputs: int
    states: int | None
    widths: tuple[int, ...]
    value_range: tuple[float, float] | None


def input_hints(layer: Any, width_names: Sequence[str]) -> InputHints:
    specs = [spec for _, spec in leaves(layer.input_spec) if spec is not None]
    rank, min_rank, sizes = _allowed_by(specs[0]) if specs else (None, 0, {})
    states = getattr(getattr(layer, "cell", layer), "state_size", None)
    widths = (getattr(layer, name, None) for name in width_names)
    return InputHints(
        rank,
        min_rank,
        sizes=tuple((int(axis), n) for axis, n in sizes.items() if type(n) is int),
        inputs=len(specs) or 1,
        states=None if states is None else len(list(leaves(states))),
        widths=tuple(dict.fromkeys(n for n in widths if type(n) is int and n > 0))[:2],
        value_range=_value_range(layer),
    )


def _allowed_by(spec: Any) -> tuple[int | None, int, dict[Any, Any]]:
    """The rank, the least rank and the sizes by axis."""
    shape = dict(enumerate(spec.shape)) if spec.shape is not None else {}
    return spec.ndim or len(shape) or None, spec.min_ndim or 0, {**shape, **(spec.axes or {})}


def _value_range(layer: Any) -> tuple[float, float] | None:
    bounds = [bound for _, bound in leaves(getattr(layer, "value_range", None))]
    is_pair = len(bounds) == 2 and all(isinstance(bound, Real) for bound in bounds)
    return (bounds[0], bounds[1]) if is_pair and bounds[0] < bounds[1] else None


NOT_FINITE = "Its float32 output is not finite."
READS_INDICES = "It reads its input as integers."

_AUDIO = (BATCH, 4096)
_AUDIO_WORDS = r"audio|speech|sampl\w+_rate|fft|frame_length"
_IMAGE_WORDS = r"image|pixel|value_range|height|bounding"
_TOKEN_SETTINGS = r"vocabulary|(mask|pad|oov|unk)_token(_id)?"
_LARGEST_EXAMPLE = 200_000
_RANK = re.compile(r"(?:ndim|rank)(?:=| of | | must be )(?:at least )?(\d)\b|\b(\d)-?D\b")
_WANTS_LIST = re.compile(r"\b(list|tuple|pair) of\b|\b(two|2|three|3) (input|tensor)s", re.I)


class FirstInputs:
    def __init__(self, description: Description, hints: InputHints) -> None:
        self._description, self._hints = description, hints
        doc, first = description.input_doc, description.tensors[0]
        self._is_sequence = any(
            p.is_named(r"(.*_)?(mask|sequences?|positions)") for p in description.call
        )
        self._takes_pixels = re.search(r"\b255\b", description.prose) is not None
        shapes = list(dict.fromkeys(self._fitted(self._shapes())))
        floats = [Tensor("floats", shape, self._bounds(shape)) for shape in shapes]
        integer_inputs = [
            integers(first, s) for s in self._fitted([(BATCH, STEPS), (BATCH,), (BATCH, 1)])
        ]
        if holds_floats(first):
            integer_inputs = []
        elif first.is_named(LABELS):
            integer_inputs.insert(0 if is_one_hot(first) else 1, one_hot(BATCH, STEPS))
        has_tokens = any(p.is_named(_TOKEN_SETTINGS) for p in description.constructor)
        is_integer = has_tokens or holds_integers(first, doc)
        tensors = integer_inputs + floats if is_integer else floats + integer_inputs
        is_list = re.match(r"(an? )?(list|tuple|pair)", doc, re.IGNORECASE)
        counts = [2, 3, 1] if is_list else [1, 2, 3]
        if hints.inputs > 1:
            counts = [hints.inputs]
        self._waiting = [(tensor, count) for count in counts for tensor in tensors]

    def __iter__(self) -> Iterator[Any]:
        while self._waiting:
            self._latest = tensor, count = self._waiting.pop(0)
            if self._is_sequence and tensor.shape == (BATCH, STEPS, WIDTH):
                tensor = replace(tensor, shape=(BATCH, LENGTH, WIDTH))
            yield tensor if count == 1 else [tensor] * count

    def reorder_after(self, message: str) -> None:
        tensor, count = self._latest
        if message == READS_INDICES:
            self._waiting = [(t, n) for t, n in self._waiting if t.function == "ints"]
            self._waiting.append((indices(tensor.shape), count))
        elif message == NOT_FINITE and tensor.function == "floats" and not tensor.details:
            self._waiting.insert(0, (replace(tensor, details=PROBABILITIES), count))
        elif count == 1 and _WANTS_LIST.search(message):
            self._waiting.sort(key=lambda entry: entry[1] == 1)
        else:
            ranks = {int(a or b) for a, b in _RANK.findall(message)} - {len(tensor.shape)}
            if ranks:
                self._waiting.sort(
                    key=lambda entry: (entry[1] != count, len(entry[0].shape) not in ranks)
                )

    def _shapes(self) -> Iterator[Shape]:
        description = self._description
        names = " ".join([*description.settings, description.tensors[0].name])
        opening = description.prose.partition("\n")[0]
        is_visual = re.search(_IMAGE_WORDS, f"{names} {opening}".lower()) or self._takes_pixels
        if is_visual and self._hints.rank is None:
            yield IMAGE
        if re.search(_AUDIO_WORDS, names):
            yield from (_AUDIO, (*_AUDIO, 1))
        doc = description.input_doc
        for words in docstrings.shapes(doc)[:1]:
            if words[-1].isdigit() and "..." not in words:
                yield (*_of_rank(len(words))[:-1], int(words[-1]))
        usual = (4, 3, 5, 2) if "data_format" in description.settings else (3, 2, 4, 5)
        yield from map(_of_rank, (*docstrings.ranks(doc), *usual))
        yield from ((*_of_rank(r)[:-1], w) for w in self._hints.widths for r in (3, 2, 4))
        yield from (IMAGE, (BATCH,))
        for example in list(docstrings.example_shapes(description.docstring))[:4]:
            shape = tuple(BATCH if size is None else size for size in example)
            if 0 < math.prod(shape) <= _LARGEST_EXAMPLE:
                yield shape

    def _fitted(self, shapes: Iterable[Shape]) -> Iterator[Shape]:
        """The shapes that `input_spec` allows, with the sizes that it fixes."""
        hints = self._hints
        rank = hints.rank or hints.min_rank
        for shape in (*shapes, *([_of_rank(rank)] if rank else [])):
            sizes = list(shape)
            if len(sizes) >= hints.min_rank and hints.rank in (None, len(sizes)):
                for axis, size in hints.sizes:
                    if -len(sizes) <= axis < len(sizes):
                        sizes[axis] = size
                yield tuple(sizes)

    def _bounds(self, shape: Shape) -> str:
        """Values outside a layer's domain are clipped, which would leave nothing to check."""
        if self._hints.value_range:
            return "low={:g}, high={:g}".format(*self._hints.value_range)
        if self._description.tensors[0].is_named(FRACTIONS):
            return PROBABILITIES
        return "low=0, high=255" if shape == IMAGE and self._takes_pixels else ""


def _of_rank(rank: int) -> Shape:
    return (BATCH, *[STEPS] * (rank - 2), WIDTH)[:rank]
