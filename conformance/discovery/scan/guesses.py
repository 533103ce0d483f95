"""A guess at how to build and call a layer, and its text as a `Target`."""

from __future__ import annotations

import json
import re
import textwrap
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterator, Mapping, Tuple

from conformance.core.trees import leaves, map_leaves
from conformance.core.wording import call_text

# These differ, so that an argument of the wrong shape raises instead of broadcasting.
BATCH, STEPS, WIDTH, HEADS = 4, 6, 16, 2
IMAGE = (BATCH, 16, 16, 3)
LARGEST_INPUT = 200_000  # entries, for a shape from an example or an error message
PROBABILITIES = "low=0.05, high=0.95"
# A build function passes this on, so that inner layers get the `dtype=` of the override check.
OPTIONS = "**options"
EXAMPLE = "example"  # the variant with the options that the package itself uses
ANY_KEY = "1"  # for a dict whose keys are free, or are the numbers of levels
LINE_WIDTH = 100  # of the suite file
_SAMPLES = 64  # for a set-up method such as `adapt`

Shape = Tuple[int, ...]


class Free(int):
    """A size that the suite leaves free, for `stress` to vary."""

    name: str
    least: int
    most: int

    @staticmethod
    def of(name: str, value: int, least: int, most: int) -> Free:
        size = Free(value)
        size.name, size.least, size.most = name, least, most
        return size

    def __repr__(self) -> str:
        """The name of a variable in the suite, which no other range may share."""
        only_grows = self.least == self and self.name in ("side", "length")
        return f"{self.name}_{int(self)}_{'up_' * only_grows}to_{self.most}"

    @property
    def definition(self) -> str:
        limits = f"up_to={self.most}, down_to={self.least}"
        return f'{self!r} = free("{self.name}", {int(self)}, {limits})'


@dataclass(frozen=True)
class Tensor:
    function: str  # floats, ints, mask, or a function that makes a fixed array
    shape: Shape
    details: str = ""
    form: str = ""  # the helper that turns it into what the layer takes, such as as_sparse
    counts_steps: bool = False  # it holds lengths or positions, which grow with the sequence

    def __repr__(self) -> str:
        shape = (*self.shape, 2) if self.form == "as_complex" else self.shape
        return f"{self.function}({', '.join(filter(None, [*map(repr, shape), self.details]))})"

    @property
    def is_fixed(self) -> bool:
        return self.function not in ("floats", "ints", "mask")

    def with_detail(self, text: str) -> Tensor:
        return replace(self, details=f"{self.details}, {text}" if self.details else text)

    def in_form(self, text: str) -> str:
        return f"{self.form}({text})" if self.form else text


def indices(shape: Shape) -> Tensor:
    """Integers that are valid both as positions in a sequence and as entries of a vocabulary."""
    return Tensor("ints", shape, f"high={STEPS}")


def one_hot(rows: int, classes: int) -> Tensor:
    return Tensor("np.eye", (int(rows), int(classes)))


def complex_numbers(shape: Shape) -> Tensor:
    """Complex numbers have no 16-bit dtype, so a layer gets the same ones under every policy."""
    return Tensor("floats", shape, 'dtype="float32"', "as_complex")


class Code(str):
    """Source text, which `source_of` does not put in quotes."""


def source_of(value: Any) -> str:
    if isinstance(value, str):
        return str(value) if isinstance(value, Code) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{source_of(k)}: {source_of(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(source_of, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(source_of, value))}{',' * (len(value) == 1)})"
    return repr(value)


@dataclass(frozen=True)
class Guess:
    layer: str
    arguments: Mapping[str, str]  # the constructor's, as source text
    inputs: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""
    adds_noise: bool = False  # this variant turns on dropout or the like
    set_up: str = ""  # a method that must see sample data before the first call
    takes_training: bool = False

    @property
    def name(self) -> str:
        return f"{self.layer}({self.variant})" if self.variant else self.layer

    @property
    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        """Each input tensor, with the name that it has in a batch."""
        for name, tree in (("inputs", self.inputs), *self.kwargs.items()):
            yield from ((n, leaf) for n, leaf in leaves(tree, name) if isinstance(leaf, Tensor))

    @property
    def first(self) -> Tensor:
        return next(self.tensors)[1]

    def map_tensors(self, change: Callable[[str, Tensor], Any]) -> Guess:
        def on_leaf(name: str, leaf: Any) -> Any:
            return change(name, leaf) if isinstance(leaf, Tensor) else leaf

        kwargs = {key: map_leaves(on_leaf, value, key) for key, value in self.kwargs.items()}
        return replace(self, inputs=map_leaves(on_leaf, self.inputs, "inputs"), kwargs=kwargs)

    def with_tensor(self, name: str, tensor: Tensor) -> Guess:
        return self.map_tensors(lambda other, old: tensor if other == name else old)

    @property
    def build(self) -> str:
        if self._build_function:
            return self._build_name
        arguments = ", ".join(self._keywords)
        return f"partial({self.layer}, {arguments})" if arguments else self.layer

    @property
    def definitions(self) -> list[str]:
        """The source of the free sizes and the functions that the target names."""
        sizes = (n for _, tensor in self.tensors for n in tensor.shape if isinstance(n, Free))
        texts = (*(size.definition for size in sizes), self._build_function, self._call_function)
        return list(dict.fromkeys(filter(None, texts)))

    @property
    def source(self) -> str:
        parts = [source_of(self.name), self.build, source_of(list(self.inputs))]
        parts += [f"kwargs={source_of(dict(self.kwargs))}"] if self.kwargs else []
        parts += [f"call={self._call_name}"] if self._call_function else []
        return call_text("Target", parts, LINE_WIDTH - 5)

    def __str__(self) -> str:
        """The guess written as a call, for messages."""
        text = f"{self.layer}({', '.join(self._keywords)})".replace(f", {OPTIONS}", "")
        shown = self.map_tensors(lambda _, tensor: Code(tensor.in_form(repr(tensor))))
        given = [*map(source_of, shown.inputs)]
        given += [f"{key}={source_of(value)}" for key, value in shown.kwargs.items()]
        return f"{text}({', '.join(given)})" if given else text

    @property
    def _keywords(self) -> list[str]:
        return [f"{name}={text}" for name, text in self.arguments.items()]

    @property
    def _build_name(self) -> str:
        ending = "_with_noise" * self.adds_noise + f"_and_{self.set_up}" * bool(self.set_up)
        setting = self.variant.partition("=")[0]
        is_own = setting == EXAMPLE or (setting in self.arguments and not self.adds_noise)
        return f"build_{self.layer}{f'_{setting}' * is_own}{ending}"

    @property
    def _build_function(self) -> str:
        """Needed for a set-up, and for an argument that is mutable and so cannot be shared."""
        is_mutable = any(re.search(r"[\[{]|\w\(", text) for text in self.arguments.values())
        if not is_mutable and not self.set_up:
            return ""
        start = "layer =" if self.set_up else "return"
        body = call_text(f"{start} {self.layer}", [*self._keywords, OPTIONS], LINE_WIDTH - 4)
        if self.set_up:
            body += f"\nlayer.{self.set_up}({_sample(self.first)})\nreturn layer"
        return f"def {self._build_name}({OPTIONS}):\n{textwrap.indent(body, '    ')}"

    @property
    def _call_name(self) -> str:
        return re.sub(r"\W+", "_", f"call_{self.name}").rstrip("_")

    @property
    def _call_function(self) -> str:
        """Specs give dense, real tensors, so any other kind is made on the way to the layer."""
        if not any(tensor.form for _, tensor in self.tensors):
            return ""

        def passed(name: str, tree: Any) -> str:
            def in_form(path: str, leaf: Any) -> Code:
                path = path.replace("'", '"')
                return Code(leaf.in_form(path) if isinstance(leaf, Tensor) else path)

            has_form = any(getattr(leaf, "form", "") for _, leaf in leaves(tree))
            return source_of(map_leaves(in_form, tree, name)) if has_form else name

        names = [f"inputs_{n + 1}" if n else "inputs" for n in range(len(self.inputs))]
        given = [*map(passed, names, self.inputs)]
        given += [f"{key}={passed(key, tree)}" for key, tree in self.kwargs.items()]
        given += ["training=training"] * self.takes_training
        parameters = ["layer", *names, *self.kwargs, *["training=None"] * self.takes_training]
        body = textwrap.indent(call_text("return layer", given, LINE_WIDTH - 4), "    ")
        return f"def {self._call_name}({', '.join(parameters)}):\n{body}"


def _sample(tensor: Tensor) -> str:
    """Data like the input's, and the same in every build."""
    shape, rng = (_SAMPLES, *map(int, tensor.shape[1:])), "np.random.RandomState(0)"
    bounds = ", ".join(re.findall(r"(?:low|high)=([-+.\de]+)", tensor.details))
    if tensor.function == "ints":
        return f"{rng}.randint({bounds or STEPS}, size={shape})"
    if tensor.function == "floats":
        draw = f"uniform({bounds}, " if bounds else "normal("
        return f'{rng}.{draw}size={shape}).astype("float32")'
    return repr(tensor)
