"""Values to try for a call's first argument. Each failure reorders the ones that are left."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Any, Iterable, Iterator

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.companions import (
    FRACTIONS,
    LABELS,
    holds_floats,
    holds_integers,
    integers,
    is_one_hot,
)
from conformance.discovery.scan.description import Description
from conformance.discovery.scan.expectations import Expectation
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

NOT_FINITE = "Its float32 output is not finite."
READS_INDICES = "It reads its input as integers."

_AUDIO = (BATCH, 4096)
_AUDIO_WORDS = r"audio|speech|sampl\w+_rate|fft|frame_length"
_IMAGE_WORDS = r"image|pixel|value_range|height|bounding"
_TOKEN_SETTINGS = r"vocabulary|(mask|pad|oov|unk)_token(_id)?"
_LARGEST_EXAMPLE = 200_000
_RANK = re.compile(r"(?:ndim|rank)(?:=| of | | must be )(?:at least )?(\d)\b|\b(\d)-?D\b")
_WANTS_LIST = re.compile(r"\b(list|tuple|pair) of\b|\b(two|2|three|3) (input|tensor)s", re.I)


class Leads:
    def __init__(self, subject: Description, expected: Expectation) -> None:
        self._subject, self._expected = subject, expected
        doc, first = subject.input_doc, subject.tensors[0]
        self._is_sequence = any(
            p.is_named(r"(.*_)?(mask|sequences?|positions)") for p in subject.call
        )
        self._takes_pixels = re.search(r"\b255\b", subject.prose) is not None
        shapes = list(dict.fromkeys(self._fitted(self._shapes())))
        floats = [Tensor("floats", shape, self._bounds(shape)) for shape in shapes]
        whole = [integers(first, s) for s in self._fitted([(BATCH, STEPS), (BATCH,), (BATCH, 1)])]
        if holds_floats(first):
            whole = []
        elif first.is_named(LABELS):
            whole.insert(0 if is_one_hot(first) else 1, one_hot(BATCH, STEPS))
        has_tokens = any(p.is_named(_TOKEN_SETTINGS) for p in subject.constructor)
        is_integer = has_tokens or holds_integers(first, doc)
        tensors = whole + floats if is_integer else floats + whole
        is_list = re.match(r"(an? )?(list|tuple|pair)", doc, re.IGNORECASE)
        counts = [2, 3, 1] if is_list else [1, 2, 3]
        if expected.inputs > 1:
            counts = [expected.inputs]
        self._waiting = [(tensor, count) for count in counts for tensor in tensors]

    def __iter__(self) -> Iterator[Any]:
        while self._waiting:
            self._latest = tensor, count = self._waiting.pop(0)
            if self._is_sequence and tensor.shape == (BATCH, STEPS, WIDTH):
                tensor = replace(tensor, shape=(BATCH, LENGTH, WIDTH))
            yield tensor if count == 1 else [tensor] * count

    def learn(self, message: str) -> None:
        tensor, count = self._latest
        if message == READS_INDICES:
            self._waiting = [(t, n) for t, n in self._waiting if t.maker == "ints"]
            self._waiting.append((indices(tensor.shape), count))
        elif message == NOT_FINITE and tensor.maker == "floats" and not tensor.details:
            self._waiting.insert(0, (replace(tensor, details=PROBABILITIES), count))
        elif count == 1 and _WANTS_LIST.search(message):
            self._waiting.sort(key=lambda lead: lead[1] == 1)
        else:
            ranks = {int(a or b) for a, b in _RANK.findall(message)} - {len(tensor.shape)}
            if ranks:
                self._waiting.sort(
                    key=lambda lead: (lead[1] != count, len(lead[0].shape) not in ranks)
                )

    def _shapes(self) -> Iterator[Shape]:
        subject = self._subject
        names = " ".join([*subject.settings, subject.tensors[0].name])
        opening = subject.prose.partition("\n")[0]
        is_visual = re.search(_IMAGE_WORDS, f"{names} {opening}".lower()) or self._takes_pixels
        if is_visual and self._expected.rank is None:
            yield IMAGE
        if re.search(_AUDIO_WORDS, names):
            yield from (_AUDIO, (*_AUDIO, 1))
        doc = subject.input_doc
        for words in docstrings.shapes(doc)[:1]:
            if words[-1].isdigit() and "..." not in words:
                yield (*_of_rank(len(words))[:-1], int(words[-1]))
        usual = (4, 3, 5, 2) if "data_format" in subject.settings else (3, 2, 4, 5)
        yield from map(_of_rank, (*docstrings.ranks(doc), *usual))
        yield from ((*_of_rank(r)[:-1], w) for w in self._expected.widths for r in (3, 2, 4))
        yield from (IMAGE, (BATCH,))
        for example in list(docstrings.example_shapes(subject.docstring))[:4]:
            shape = tuple(BATCH if size is None else size for size in example)
            if 0 < math.prod(shape) <= _LARGEST_EXAMPLE:
                yield shape

    def _fitted(self, shapes: Iterable[Shape]) -> Iterator[Shape]:
        """Those that `input_spec` allows, with the sizes that it fixes."""
        expected = self._expected
        rank = expected.rank or expected.least_rank
        for shape in (*shapes, *([_of_rank(rank)] if rank else [])):
            sizes = list(shape)
            if len(sizes) >= expected.least_rank and expected.rank in (None, len(sizes)):
                for axis, size in expected.sizes:
                    if -len(sizes) <= axis < len(sizes):
                        sizes[axis] = size
                yield tuple(sizes)

    def _bounds(self, shape: Shape) -> str:
        """Values outside a layer's domain are clipped, which would leave nothing to check."""
        if self._expected.value_range:
            return "low={:g}, high={:g}".format(*self._expected.value_range)
        if self._subject.tensors[0].is_named(FRACTIONS):
            return PROBABILITIES
        return "low=0, high=255" if shape == IMAGE and self._takes_pixels else ""


def _of_rank(rank: int) -> Shape:
    return (BATCH, *[STEPS] * (rank - 2), WIDTH)[:rank]
