"""Values to try for a call's first argument. Each failure reorders the ones that are left."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Iterable, Iterator

from conformance.core.trees import leaves
from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.graph_inputs import describes_a_graph
from conformance.discovery.scan.guesses import (
    BATCH,
    IMAGE,
    LARGEST_INPUT,
    PROBABILITIES,
    STEPS,
    WIDTH,
    Shape,
    Tensor,
    indices,
    one_hot,
)
from conformance.discovery.scan.hints import InputHints
from conformance.discovery.scan.other_inputs import (
    FRACTIONS,
    LABELS,
    holds_floats,
    holds_integers,
    integers,
    is_one_hot,
)
from conformance.discovery.scan.repairs import as_complex, as_ragged

NOT_FINITE = "Its float32 output is not finite."
READS_INDICES = "It reads its input as integers."

_AUDIO = (BATCH, 4096)
_AUDIO_WORDS = r"audio|speech|sampl\w+_rate|n_?fft|fft_(size|len)|frame_length"
_ONE_CHANNEL = ((BATCH, 16, 16, 1), (BATCH, 64, 1), (BATCH, 1))
_LESS_USUAL = ((BATCH, 3, 16, 16), (BATCH, 32, 32, 3), (BATCH, 16, 16, 16), (BATCH, 1, WIDTH))
_IS_COMPLEX = re.compile(r"(?i)\bcomplex(64|128|[- ](valued|input|tensor|number|dtype|`))")
_IS_RAGGED = re.compile(r"(?i)(?<!or )(?<!or `)(?<!or `tf\.)\bragged")
_IMAGE_WORDS = r"image|pixel|value_range|height|bounding"
_TOKEN_SETTINGS = r"vocabulary|(mask|pad|oov|unk)_token(_id)?"
_RANK = re.compile(r"(?:ndim|rank)(?:=| of | | must be )(?:at least )?(\d)\b|\b(\d)-?D\b")
_WANTS_LIST = re.compile(r"\b(list|tuple|pair) of\b|\b(two|2|three|3) (input|tensor)s", re.I)


class FirstInputs:
    """In a `layout` of several parts, these are the values for its first part."""

    def __init__(self, description: Description, hints: InputHints, layout: Any) -> None:
        self._description, self._hints = description, hints
        first, *parts = (part for _, part in leaves(layout))
        is_whole = isinstance(layout, Parameter)
        self._first, self._doc = first, description.input_doc if is_whole else first.doc
        self._is_graph = any(map(describes_a_graph, (*parts, *description.tensors[1:])))
        doc = self._doc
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
        if _IS_COMPLEX.search(f"{doc} {description.prose.partition('.')[0]}"):
            tensors = [*map(as_complex, floats[:8]), *tensors]
        elif _IS_RAGGED.search(doc[:80]):
            tensors = [*map(as_ragged, tensors[:4]), *tensors]
        if first.is_named(r"adj(acency)?(_\w+)?"):
            tensors.insert(0, Tensor("ring", (STEPS, STEPS)))
        is_list = re.match(r"(an? )?(list|tuple|pair)", doc, re.IGNORECASE)
        counts = [2, 3, 1] if is_list else [1, 2, 3]
        if hints.inputs > 1 or not is_whole:
            counts = [hints.inputs if is_whole else 1]
        # Many ops would stack a list into one tensor, so lists come last unless the docs ask.
        tensors = list(dict.fromkeys(tensors))
        in_lists = list(dict.fromkeys(tensors[:8] + integer_inputs[:3]))
        self._waiting = [(t, n) for n in counts for t in (tensors if n == 1 else in_lists)]

    def __iter__(self) -> Iterator[Any]:
        while self._waiting:
            self._latest = tensor, count = self._waiting.pop(0)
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
        names = " ".join([*description.settings, self._first.name])
        opening = description.prose.partition("\n")[0]
        is_visual = re.search(_IMAGE_WORDS, f"{names} {opening}".lower()) or self._takes_pixels
        for words in docstrings.shapes(self._doc)[:2]:
            if "..." not in words and len(words) < 6 and self._is_graph:
                yield (STEPS, WIDTH) if len(words) == 2 else _documented(words)
        if self._is_graph:
            yield from ((STEPS, WIDTH), (BATCH, STEPS, WIDTH))
        if is_visual and self._hints.rank is None:
            yield IMAGE
        if re.search(_AUDIO_WORDS, names):
            has_channels = "data_format" in names
            yield from (_AUDIO, (*_AUDIO, 1))[:: -1 if has_channels else 1]
        doc = self._doc
        for words in docstrings.shapes(doc)[:1]:
            if any(map(str.isdigit, words)) and "..." not in words:
                yield _documented(words)
        usual = (4, 3, 5, 2) if "data_format" in description.settings else (3, 2, 4, 5)
        yield from map(_of_rank, (*docstrings.ranks(doc), *usual))
        widths = self._hints.widths
        yield from ((BATCH, area, WIDTH) for area in self._hints.areas)
        yield from ((*_of_rank(r)[:-1], w) for w in widths[:2] for r in (3, 2, 4))
        yield from (IMAGE, (BATCH,), *_ONE_CHANNEL)
        for example in list(docstrings.example_shapes(description.docstring))[:4]:
            shape = tuple(BATCH if size is None else size for size in example)
            if 0 < math.prod(shape) <= LARGEST_INPUT:
                yield shape
        yield from _LESS_USUAL
        yield from ((*_of_rank(r)[:-1], w) for w in widths[2:] for r in (3, 2, 4))
        yield from ((BATCH, w, w, 3) for w in widths if WIDTH < w <= 256)
        yield from ((BATCH, w, WIDTH) for w in widths)

    def _fitted(self, shapes: Iterable[Shape]) -> Iterator[Shape]:
        """The shapes that `input_spec` allows, with the sizes that it fixes."""
        hints = self._hints
        rank = hints.rank or hints.min_rank
        for shape in (*shapes, *([_of_rank(rank)] if rank else [])):
            sizes = list(shape)
            if hints.is_channels_first and len(sizes) > 2:
                sizes.insert(1, sizes.pop())
            if len(sizes) >= hints.min_rank and hints.rank in (None, len(sizes)):
                for axis, size in hints.sizes:
                    if -len(sizes) <= axis < len(sizes):
                        sizes[axis] = size
                yield tuple(sizes)

    def _bounds(self, shape: Shape) -> str:
        """Values outside a layer's domain are clipped, which would leave nothing to check."""
        if self._hints.value_range:
            return "low={:g}, high={:g}".format(*self._hints.value_range)
        if self._first.is_named(FRACTIONS):
            return PROBABILITIES
        return "low=0, high=255" if shape == IMAGE and self._takes_pixels else ""


def _documented(words: tuple[str, ...]) -> Shape:
    usual = _of_rank(len(words))
    return tuple(int(word) if word.isdigit() and int(word) else n for word, n in zip(words, usual))


def _of_rank(rank: int) -> Shape:
    return (BATCH, *[STEPS] * (rank - 2), WIDTH)[:rank]
