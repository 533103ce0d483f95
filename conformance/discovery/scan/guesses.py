"""A guess at how to build and call a layer, and its text as a `Target`."""

from __future__ import annotations

import json
import re
import textwrap
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Tuple

from conformance.core.trees import leaves, map_leaves
from conformance.core.wording import call_text


class Length(int):
    """A sequence's length, which the suite leaves free for `stress` to vary."""

    def __repr__(self) -> str:
        return "length"


# These differ, so that an argument of the wrong shape raises instead of broadcasting.
BATCH, STEPS, WIDTH, HEADS = 4, 6, 16, 2
IMAGE = (BATCH, 16, 16, 3)
PROBABILITIES = "low=0.05, high=0.95"
LENGTH = Length(STEPS)
LENGTH_SOURCE = f'length = free("length", {STEPS}, up_to=128)'
# A build function passes this on, so that inner layers get the `dtype=` of the override check.
OPTIONS = "**options"
LINE_WIDTH = 100  # of the suite file

Shape = Tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    function: str  # floats, ints, mask or np.eye
    shape: Shape
    details: str = ""

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(filter(None, [*map(repr, self.shape), self.details]))})"


def indices(shape: Shape) -> Tensor:
    """Integers that are valid both as positions in a sequence and as entries of a vocabulary."""
    return Tensor("ints", shape, f"high={STEPS}")


def one_hot(rows: int, classes: int) -> Tensor:
    return Tensor("np.eye", (int(rows), int(classes)))


def source_of(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{source_of(k)}: {source_of(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    return repr(value)


@dataclass(frozen=True)
class Guess:
    layer: str
    arguments: Mapping[str, str]  # the constructor's, as source text
    inputs: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.layer}({self.variant})" if self.variant else self.layer

    @property
    def adds_noise(self) -> bool:
        """Whether this variant turns on dropout or the like. Other variants add a call argument."""
        return bool(self.variant) and self.variant not in self.kwargs

    @property
    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Each input tensor, with the name that it has in a batch."""
        for name, tree in (("inputs", self.inputs), *self.kwargs.items()):
            yield from ((n, leaf) for n, leaf in leaves(tree, name) if isinstance(leaf, Tensor))

    def with_tensor(self, name: str, tensor: Tensor) -> Guess:
        def swap(leaf_name: str, leaf: Any) -> Any:
            return tensor if leaf_name == name else leaf

        kwargs = {key: map_leaves(swap, value, key) for key, value in self.kwargs.items()}
        return replace(self, inputs=map_leaves(swap, self.inputs, "inputs"), kwargs=kwargs)

    @property
    def build(self) -> str:
        if self.definition:
            return self._function_name
        arguments = ", ".join(self._keywords)
        return f"partial({self.layer}, {arguments})" if arguments else self.layer

    @property
    def definition(self) -> str:
        """The source of a build function, if an argument is mutable and so cannot be shared."""
        if not any(re.search(r"[\[{]|\*\*", text) for text in self.arguments.values()):
            return ""
        construction = call_text(f"return {self.layer}", [*self._keywords, OPTIONS], LINE_WIDTH - 4)
        return f"def {self._function_name}({OPTIONS}):\n{textwrap.indent(construction, '    ')}"

    @property
    def _function_name(self) -> str:
        return f"build_{self.layer}{'_with_noise' if self.adds_noise else ''}"

    @property
    def source(self) -> str:
        parts = [source_of(self.name), self.build, source_of(list(self.inputs))]
        parts += [f"kwargs={source_of(dict(self.kwargs))}"] if self.kwargs else []
        return call_text("Target", parts, LINE_WIDTH - 5)

    def __str__(self) -> str:
        """The guess written as a call, for messages."""
        text = f"{self.layer}({', '.join(self._keywords)})".replace(f", {OPTIONS}", "")
        given = [*map(source_of, self.inputs)]
        given += [f"{key}={source_of(value)}" for key, value in self.kwargs.items()]
        return f"{text}({', '.join(given)})".replace("length, ", f"{STEPS}, ") if given else text

    @property
    def _keywords(self) -> list[str]:
        return [f"{name}={text}" for name, text in self.arguments.items()]
