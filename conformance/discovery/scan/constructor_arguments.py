"""Constructor arguments to try, as source text, and how an error message suggests others."""

from __future__ import annotations

import itertools
import re
from typing import Any, Dict, Iterator, Sequence, TypeVar

from conformance.discovery.scan import docstrings
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.guesses import HEADS, OPTIONS, WIDTH, source_of

_DENSE, _LSTM, _CELL = (
    f"keras.layers.{kind}({WIDTH}, {OPTIONS})" for kind in ("Dense", "LSTM", "GRUCell")
)
_WIDE = str(WIDTH)
WIDTHS = (
    r"(.*_)?(units?|dims?|dimension|filters|channels|features|depth|hidden|model)"
    r"|d_.*|(hidden|embed(ding)?|intermediate|head|feature|model|state|proj(ection)?)_size"
)
# A guess here could read a file or start a download.
_LOCATIONS = r".*(path|file(name)?|dir(ectory)?|url|uri|handle|preset|checkpoint)s?"

# The first pattern that matches a parameter's name gives its values.
_BY_NAME: tuple[tuple[str, tuple[str, ...]], ...] = (
    (r"(.*_)?layer|(sub)?module|block", (_DENSE, _LSTM)),
    (r"layers|sublayers", (f"[{_DENSE}, {_DENSE}]",)),
    (r"cell", (_CELL,)),
    (r"cells", (f"[{_CELL}, {_CELL}]",)),
    (r"(.*_)?activation", ('"tanh"',)),
    (r"(.*_)?initializer", ('"glorot_uniform"',)),
    (r"(.*_)?(function|fn|func)", ("keras.activations.tanh",)),
    (r"data_format", ('"channels_last"',)),
    (r"padding", ('"same"', "1")),
    (r"(.*_)?(axis|axes)", ("-1", "1")),
    (r"(.*_)?value_range", ("(0, 255)",)),
    (r"(sampling|sample)_rate", ("16000",)),
    (r"(.*_)?dilation(_rate)?|strides?(_\d)?|pad|min_.*|.*_(id|value)", ("1",)),
    (r"(.*_)?eps(ilon)?", ("1e-3",)),
    (r"(.*_)?factor", ("0.2", "2", "(0.2, 0.5)", "4")),
    (r"(.*_)?(rate|dropout|prob|probability|p|stddev|sigma|noise)|drop_path", ("0.2",)),
    (r"(.*_)?(scale|alpha|beta|gamma|momentum|temperature|threshold|ratio)", ("0.5", "2")),
    (r"(.*_)?(heads?|groups?|layers|blocks|stages|stacks|experts|scales)|n|k", (str(HEADS),)),
    (r"vocab(ulary)?_size|(num|max|n)_(tokens|bins|classes|buckets|embeddings)", (_WIDE,)),
    (r"vocab(ulary)?", ("[1, 2, 3]",)),
    (r"(.*_)?(length|len|positions|position_embeddings)", ("128",)),
    (r"(.*_)?boundaries", ("[-1.0, 0.0, 1.0]",)),
    (r"(.*_)?kernel_size", ("3", "1")),
    (r"image_(shape|size)", ("(16, 16)", "(16, 16, 3)", "16")),
    (r"target_shape", ("(-1, 2)",)),
    (r"num_units", ("4",)),
    (WIDTHS, (_WIDE, f"[{WIDTH}, {WIDTH}]", "4")),
    (r"height|width", ("8",)),
    (r"(.*_)?size|max_.*", ("2", "(2, 2)", "(2, 2, 2)", "(4, 12, 12, 16)")),
    (r"(use|is|has|from|return|with|do|add|apply)_.*", ("True", "False")),
    (r"(num|n|nb)_.*", ("2",)),
)
_BY_TYPE: tuple[tuple[str, tuple[str, ...]], ...] = (
    (r"(list|tuple|sequence|iterable)s?\W+(of )?(\w+ )?float", ("[0.5, 1.0]",)),
    (r"list|tuple|sequence|iterable", ("[1, 2]", "(2, 2, 2)", "[2]")),
    (r"bool(ean)?", ("True", "False")),
    (r"int(eger)?", ("2", _WIDE, "1")),
    (r"float", ("0.5", "2.0")),
    (r"layer", (_DENSE,)),
)
_UNKNOWN = ("2", "0.5", _WIDE)


def _by_name(parameter: Parameter) -> tuple[str, ...]:
    return next((values for name, values in _BY_NAME if parameter.is_named(name)), ())


def is_location(parameter: Parameter) -> bool:
    return parameter.is_named(_LOCATIONS)


def _values(description: Description, parameter: Parameter) -> list[str]:
    if is_location(parameter):
        return []
    literals = parameter.annotation if "Literal" in parameter.annotation else ""
    quoted = [source_of(word) for word in docstrings.choices(f"{literals} {parameter.doc}")[:2]]
    named, examples = _by_name(parameter), _examples_of(description, parameter.name)
    typed = _by_type(parameter) if parameter.annotation or not named else ()
    values = [*quoted, *named] if literals else [*named, *examples, *quoted, *typed]
    return list(dict.fromkeys(values or _UNKNOWN))


def _by_type(parameter: Parameter) -> tuple[str, ...]:
    """Values for the first type that the annotation names, or else the start of the docs."""
    for text in (parameter.annotation, parameter.doc[:40]):
        matches = ((re.search(rf"\b(?:{kind})", text, re.IGNORECASE), v) for kind, v in _BY_TYPE)
        found = [(match.start(), values) for match, values in matches if match]
        if found:
            return min(found, key=lambda pair: pair[0])[1]
    return ()


Arguments = Dict[str, str]
Item = TypeVar("Item")

# The policy and the name are for the harness to choose.
_NEVER_SET = ("dtype", "name", "trainable", "seed", "weights")


def likeliest_first(choices: Sequence[Sequence[Item]]) -> Iterator[tuple[Item, ...]]:
    """Combine the first choice from each list, then vary one list at a time, and then two."""
    if not all(choices):
        return
    for count in range(3):
        for places in itertools.combinations(range(len(choices)), count):
            options = [c[1:] if place in places else c[:1] for place, c in enumerate(choices)]
            yield from itertools.product(*options)


def first_guesses(description: Description) -> Iterator[Arguments]:
    required = [p for p in description.constructor if p.is_required]
    names = [p.name for p in required]
    combinations = likeliest_first([_values(description, p) for p in required])
    guesses = (dict(zip(names, combination)) for combination in combinations)
    first = next(guesses, None)
    if first is not None:
        yield first
        # The docstring's examples come next, because their arguments agree with each other.
        yield from ({**first, **example} for example in _examples(description)[:3])
        yield from guesses


def suggested_by_error(
    description: Description, arguments: Arguments, message: str
) -> Iterator[Arguments]:
    """The arguments with another value for each parameter that the error message names."""
    words = re.findall(r"\w+", message)
    missing = docstrings.choices(message) if "missing" in words and "required" in words else []
    settings = description.settings
    if missing and all(name in settings for name in missing):
        for found in likeliest_first([_values(description, settings[name]) for name in missing]):
            yield {**arguments, **dict(zip(missing, found))}
        return
    for name in dict.fromkeys(words):
        parameter = settings.get(name)
        if parameter is None or name in _NEVER_SET or is_location(parameter):
            continue
        is_quoted = type(parameter.default) is int and str(parameter.default) in words
        if name in arguments:
            offered = [word for word in docstrings.choices(message) if word not in settings]
            is_choice = re.search(r"one of|must be|[Ee]xpected|[Ss]upported", message)
            texts = list(map(source_of, offered[:3])) if is_choice else []
        elif parameter.default is None or is_quoted:
            texts = [*_by_name(parameter), *_examples_of(description, name)][:2]
        else:
            continue
        yield from ({**arguments, name: text} for text in texts)


def _examples_of(description: Description, name: str) -> list[str]:
    return [example[name] for example in _examples(description) if name in example][:2]


def _examples(description: Description) -> list[Arguments]:
    names, settings = [p.name for p in description.constructor], description.settings

    def is_usable(name: str, value: Any) -> bool:
        if name not in settings or name in _NEVER_SET or is_location(settings[name]):
            return False
        return value is not ... and "/" not in repr(value)

    return [
        {k: source_of(v) for k, v in (*zip(names, args), *kwargs.items()) if is_usable(k, v)}
        for args, kwargs in docstrings.example_calls(description.docstring, description.class_name)
    ]
