"""Constructor arguments to try, as source text, and how an error message suggests others."""

from __future__ import annotations

import itertools
import re
from typing import Dict, Iterable, Iterator, Sequence, TypeVar

from conformance.discovery.scan import docstrings, objects
from conformance.discovery.scan.description import Description, Parameter, describe_argument
from conformance.discovery.scan.guesses import WIDTH, Code, source_of
from conformance.discovery.scan.roles import Role, role_in_constructor
from conformance.discovery.scan.usage import uses
from conformance.discovery.scan.usual_values import (
    ANY_VALUES,
    CALLABLES,
    DENSE,
    NEVER_SET,
    STOCK_LAYERS,
    WIDTHS,
    by_name,
    by_type,
    is_location,
    items_by_name,
)

Arguments = Dict[str, str]
Item = TypeVar("Item")

_MOST_USES = 4
_DEEPEST_OBJECT = 2
_WANTS_SEQUENCE = re.compile(
    r"'(int|float)' (object is not (iterable|subscriptable)|has no len)|non-iterable (int|float)"
)
_DIVISORS = r"(.*_)?(heads?|groups?|(window|patch|block|chunk|group)_size|reduction(_ratio)?)"
_WANTS_MORE_ITEMS = re.compile(r"index out of range|not enough values to unpack")
_WANTS_CALLABLE = re.compile(r"'(int|float)' object is not callable")
_WANTS_ATTRIBUTE = re.compile(r"'(?:int|float)' object has no attribute '(\w+)'")
_SAYS_LAYER = re.compile(r"(?i)\b(layer|model|network|module)\b")
_NUMBER = re.compile(r"[\d.]+")


def likeliest_first(choices: Sequence[Sequence[Item]]) -> Iterator[tuple[Item, ...]]:
    """Combine the first choice from each list, then vary one list at a time, and then two."""
    if not all(choices):
        return
    for count in range(3):
        picks = (
            pick
            for places in itertools.combinations(range(len(choices)), count)
            for pick in itertools.product(
                *(range(1, len(c)) if place in places else [0] for place, c in enumerate(choices))
            )
        )
        for pick in sorted(picks, key=sum):  # a long list must not hold up the others
            yield tuple(options[index] for options, index in zip(choices, pick))


class Constructor:
    """`depth` counts the objects around this one, if it is built as an argument."""

    def __init__(self, description: Description, depth: int = 0) -> None:
        self._description, self._depth = description, depth
        self._uses: list[Arguments] | None = None

    @property
    def uses(self) -> list[Arguments]:
        if self._uses is None:
            self._uses = list(itertools.islice(uses(self._description), _MOST_USES))
        return self._uses

    def guesses(self) -> Iterator[Arguments]:
        required = [p for p in self._description.constructor if p.is_required]
        names = [p.name for p in required]
        combinations = likeliest_first([self.values(p) for p in required])
        guesses = (dict(zip(names, combination)) for combination in combinations)
        first = next(guesses, None)
        if first is not None:
            yield first
            # The package's own calls come next, because their arguments agree with each other.
            yield from ({**first, **use} for use in self.uses)
            yield from guesses

    def values(self, parameter: Parameter) -> list[str]:
        name, annotation = parameter.name, parameter.annotation
        if is_location(name):
            return []
        literals = annotation if "Literal" in annotation else ""
        quoted = [source_of(word) for word in docstrings.choices(f"{literals} {parameter.doc}")[:2]]
        named, typed = by_name(name), by_type(annotation, parameter.doc)
        if literals:
            return list(dict.fromkeys([*quoted, *named] or ANY_VALUES))
        text, role = f"{annotation} {parameter.doc}", role_in_constructor(self._description, name)
        made = self._objects(objects.named_in(text, self._description, name), text)
        used, is_number = self._used(name), bool(named and _NUMBER.fullmatch(named[0]))
        if is_number and typed and DENSE in typed[0]:
            # Docs may speak of layers for `hidden_size`, while `blocks` may really hold some.
            is_list = typed[0].startswith("[") and not name.startswith("n")
            named, typed = (*typed[:1] * is_list, *named), ()
        values = [
            *(made if not named or parameter.is_named(".*(config|params|args|options)") else ()),
            # A size stays small, but the package knows better what a coefficient should be.
            *(filter(_NUMBER.fullmatch, used) if named[:1] == ("0.5",) else ()),
            *(named if not is_number else ()),
            *(used if not named else ()),
            *self._for_role(parameter, role, typed),
            *named,
            *used,
            *quoted,
            *map(source_of, role.choices[:3]),
            *made,
            *typed,
        ]
        return list(dict.fromkeys(values or ANY_VALUES))

    def _for_role(self, parameter: Parameter, role: Role, typed: Sequence[str]) -> Iterator[str]:
        name, items = parameter.name, items_by_name(parameter.name)
        if role.keys and not role.choices:
            yield source_of({key: Code((*by_name(key), "2")[0]) for key in role.keys})
        if role.length > 1 or (items and (role.length or not by_name(name))):
            for length in dict.fromkeys([max(role.length, 2), max(role.length, 3)]):
                yield source_of([Code((*items, "2")[0])] * length)
        elif role.length and not typed and not role.choices:
            yield from ("[2, 2]", f"[{DENSE}, {DENSE}]")
        yield from self._objects(objects.having(role.attributes, self._description))
        if role.is_called or (not by_name(name) and _SAYS_LAYER.search(parameter.doc[:40])):
            yield from objects.layers_like(parameter, self._description)
        yield from CALLABLES if role.is_called else ()

    def suggested_by_error(self, arguments: Arguments, message: str) -> Iterator[Arguments]:
        """The arguments with another value for each parameter that the error message names."""
        words = re.findall(r"\w+", message)
        missing = docstrings.choices(message) if "missing" in words and "required" in words else []
        settings = self._description.settings
        if re.fullmatch(r"'\w+'", message) and self._description.takes_options:
            missing = words  # a KeyError, from a constructor that reads its `**kwargs`
            settings = {words[0]: Parameter(words[0]), **settings}
        if missing and all(name in settings and name not in arguments for name in missing):
            for found in likeliest_first([self.values(settings[name]) for name in missing]):
                yield {**arguments, **dict(zip(missing, found))}
            return
        in_prose = [n for n in settings if "_" in n and n.replace("_", " ") in message.lower()]
        for name in dict.fromkeys([*words, *in_prose]):
            if name in settings and name not in NEVER_SET and not is_location(name):
                texts = self._other_values(settings[name], arguments.get(name, ""), message)
                yield from ({**arguments, name: text} for text in texts)
        numbers = [name for name, text in arguments.items() if _NUMBER.fullmatch(text)]
        for name in sorted(numbers, key=lambda name: bool(by_name(name))):  # blind guesses first
            if _WANTS_SEQUENCE.search(message):
                yield {**arguments, name: f"[{arguments[name]}, {arguments[name]}]"}
            elif _WANTS_CALLABLE.search(message):
                yield {**arguments, name: DENSE}
            elif not by_name(name):
                owners = objects.having(_WANTS_ATTRIBUTE.findall(message), self._description)
                yield from ({**arguments, name: text} for text in self._objects(owners)[:1])
        for name, text in arguments.items() if _WANTS_MORE_ITEMS.search(message) else ():
            pair = re.fullmatch(r"[(\[]([\d.]+), \1[)\]]", text)
            if pair:
                yield {**arguments, name: f"({pair[1]}, {pair[1]}, {pair[1]})"}

    def with_fitting_sizes(self, arguments: Arguments) -> Arguments:
        """A default such as 12 heads does not divide a small input, and 0 units are a stand-in."""
        numbers = [p for p in self._description.settings.values() if type(p.default) is int]
        small = {p.name: "2" for p in numbers if p.is_named(_DIVISORS) and p.default > 2}
        widths = {p.name: str(WIDTH) for p in numbers if p.is_named(WIDTHS) and p.default == 0}
        return {**small, **widths, **arguments}

    def _other_values(self, parameter: Parameter, given: str, message: str) -> list[str]:
        name, settings = parameter.name, self._description.settings
        text = message.replace(self._description.class_name + " ", "")
        made = self._objects(objects.named_in(text, self._description), text)
        made += [STOCK_LAYERS[word] for word in re.findall(r"\w+", text) if word in STOCK_LAYERS]
        if given:
            words = docstrings.choices(message.replace("`", "'"))
            offered = [word for word in words if word not in settings]
            is_choice = re.search(r"one of|must be|[Ee]xpected|[Ss]upported", message)
            texts = map(source_of, offered[:3] if is_choice else ())
            return [*(f"[{text}]" if given.startswith("[") else text for text in texts), *made]
        default = parameter.default
        if default is None or default in _UNSET if type(default) in _PLAIN else False:
            found = [text for text in self.values(parameter) if text != "None"]
            return [] if found == list(ANY_VALUES[:-1]) else found[:3]
        if type(default) is int and re.search(rf"\b{default}\b", message):
            return [*by_name(name), *self._used(name)][:2]
        return []

    def _used(self, name: str) -> list[str]:
        return [use[name] for use in self.uses if name in use][:2]

    def _objects(self, names: Iterable[str], text: str = "") -> list[str]:
        """Objects of the first of these classes, in a list if the text asks for one."""
        description, name = self._description, next(iter(names), "")
        if not name or self._depth >= _DEEPEST_OBJECT:
            return []
        inner = describe_argument(name, description.package)
        guesses = list(itertools.islice(Constructor(inner, self._depth + 1).guesses(), 3))
        guesses[:0] = [{**guess, **_smaller_sizes(inner)} for guess in guesses[:1]]
        texts = list(dict.fromkeys(map(inner.construction, guesses)))
        is_list = re.search(rf"\b(list|sequence|tuple)\b[^.]*?[\w.]*{name}", text, re.IGNORECASE)
        return [f"[{text}]" for text in texts] if is_list else texts


_PLAIN = (type(None), tuple, list, str)
_UNSET: tuple[object, ...] = ((), [], "", (0,), (0, 0))


def _smaller_sizes(description: Description) -> Arguments:
    """The defaults of a config often describe a model of millions of weights."""
    usual = ((p, by_name(p.name)[:1]) for p in description.constructor if type(p.default) is int)
    return {
        p.name: texts[0]
        for p, texts in usual
        if texts and texts[0].isdigit() and 1 < int(texts[0]) < p.default
        if not p.is_named(r"(.*_)?(image|patch|window|kernel|pool)_size")
    }
