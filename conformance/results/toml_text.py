"""Edit valid TOML as text, so that every character outside the change stays as it is.

tomlkit's own editing drops the comments that follow a removed table, and can turn dotted keys and
inline tables into text that does not parse. Arrays are not handled: a baseline has none.
"""

from __future__ import annotations

import itertools
import json
import re
from dataclasses import dataclass
from typing import Collection, Iterable, Iterator, Mapping, Tuple

Key = Tuple[str, ...]
_Edit = Tuple[int, int, str]  # start, end, and what to put there

# The closing quotes are optional, which keeps the search linear on text that is not valid.
_STRING = (
    r'"""(?:[^"\\]+|\\[\s\S]|"(?!""))*"{0,5}'
    r"|'''(?:[^']+|'(?!''))*'{0,5}"
    r'|"(?:[^"\\\r\n]+|\\.)*"?'
    r"|'[^'\r\n]*'?"
)
_COMMENT = r"#[^\r\n]*"
_TOKEN = re.compile(rf"{_STRING}|{_COMMENT}|[\w+-]+|[^\s\ufeff]")
_NEWLINE = re.compile(r"\r\n|\r|\n")
_LINE_END = re.compile(r"[\r\n]|\Z")


@dataclass
class _Item:
    """A table's header, or a key with its value."""

    key: Key
    start: int
    name_start: int = 0  # of the last part of a dotted key
    value_start: int = 0
    end: int = 0
    is_in_braces: bool = False
    comma: int | None = None  # the one that follows it


def without_strings(text: str) -> str:
    """The keys, numbers and punctuation of any text, valid or not."""
    return re.sub(f"{_STRING}|{_COMMENT}", "", text)


def set_values(text: str, tables: Mapping[Key, Mapping[str, str]]) -> str:
    """Set keys in tables that hold some already. A new key is written like the table's last."""
    items = {item.key: item for item in _items(text)}
    last = {key[:-1]: item for key, item in items.items()}
    edits: list[_Edit] = []
    for table, values in tables.items():
        sibling = last[table]
        prefix = text[sibling.start : sibling.name_start]
        for name, value in values.items():
            item, pair = items.get((*table, name)), prefix + _pair(name, value)
            if item is not None:
                edits.append((item.value_start, item.end, _quoted(value)))
            elif sibling.is_in_braces:
                edits.append((sibling.end, sibling.end, f", {pair}"))
            else:
                indent = text[_line_start(text, sibling.start) : sibling.start].lstrip("\ufeff")
                end = _line_end(text, sibling.end)
                edits.append((end, end, f"{_newline(text)}{indent}{pair}"))
    return _edited(text, edits)


def remove_tables(text: str, parent: str, names: Collection[str]) -> str:
    """Their comments stay, each on its own line."""
    edits: list[_Edit] = []
    done, kept_comma = 0, None
    for item in _items(text):
        if item.start < done or len(item.key) < 2 or item.key[0] != parent:
            continue
        if item.key[1] in names:
            edits.append(_removal(text, item, done))
            done = edits[-1][1]
            if item.comma is not None:
                edits.append((item.comma, _after_spaces(text, item.comma + 1), ""))
            elif item.is_in_braces and kept_comma is not None:  # TOML 1.0 allows no last comma
                edits.append((kept_comma, kept_comma + 1, ""))
        else:
            done, kept_comma = item.end, item.comma
    return _edited(text, edits)


def add_tables(text: str, parent: str, tables: Mapping[str, Mapping[str, str]]) -> str:
    if not tables:
        return text
    pairs = {name: list(itertools.starmap(_pair, table.items())) for name, table in tables.items()}
    items, newline = _items(text), _newline(text)
    braces = next((item for item in items if item.key == (parent,) and item.value_start), None)
    if braces is not None:  # nothing may be added to an inline table from outside it
        new = ", ".join(f"{_key(name)} = {{ {', '.join(rows)} }}" for name, rows in pairs.items())
        ends = [item.end for item in items if braces.start < item.start < braces.end]
        at = max(ends, default=braces.value_start + 1)
        return _edited(text, [(at, at, f", {new}" if ends else new)])
    lines = [""] if text[-1:] not in "\r\n\ufeff" else []
    for name, rows in pairs.items():
        lines += ["", f"[{parent}.{_key(name)}]", *rows]
    return text + newline.join(lines) + newline


def _items(text: str) -> list[_Item]:
    """In the order in which they begin."""
    tokens = (token for token in _TOKEN.finditer(text) if token[0][0] != "#")
    items: list[_Item] = []
    table: Key = ()
    braces: list[_Item] = []
    latest = _Item((), 0)
    for token in tokens:
        if token[0] == "[":
            table, _, bracket = _read_key(next(tokens), tokens)
            items.append(_Item(table, token.start(), end=bracket.end()))
        elif token[0] == "}":
            latest = braces.pop()
            latest.end = token.end()
        elif token[0] == ",":
            latest.comma = token.start()
        else:
            key, name_start, _ = _read_key(token, tokens)
            value = next(tokens)
            key = (*(braces[-1].key if braces else table), *key)
            latest = _Item(key, token.start(), name_start, *value.span(), bool(braces))
            items.append(latest)
            if value[0] == "{":
                braces.append(latest)
    return items


def _read_key(
    part: re.Match[str], tokens: Iterator[re.Match[str]]
) -> tuple[Key, int, re.Match[str]]:
    """A dotted key, where its last part starts, and the token after it."""
    import tomlkit

    names = []
    while True:
        names.append(str(tomlkit.value(part[0])) if part[0][0] in "\"'" else part[0])
        following = next(tokens)
        if following[0] != ".":
            return tuple(names), part.start(), following
        part = next(tokens)


def _removal(text: str, item: _Item, earliest: int) -> _Edit:
    tokens = _TOKEN.findall(text, item.start, item.end)
    comments = "".join(token + _newline(text) for token in tokens if token[0] == "#")
    start, end = _line_start(text, item.start), _after_spaces(text, item.end)
    if item.is_in_braces or text.startswith("#", end):
        return item.start, end, comments
    # The whole line goes, and so does the empty line that sets a table apart.
    start += text.startswith("\ufeff", start)
    newline = _NEWLINE.match(text, end)
    above = re.search(r"(?:\n|\r(?!\n))(\r\n|\r|\n)\Z", text[max(start - 4, 0) : start])
    if above and not item.value_start:
        start = max(start - len(above[1]), earliest)
    return start, newline.end() if newline else end, comments


def _edited(text: str, edits: Iterable[_Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]


def _line_start(text: str, position: int) -> int:
    start = text.rfind("\n", 0, position) + 1
    return max(start, text.rfind("\r", start, position) + 1)


def _line_end(text: str, position: int) -> int:
    return next(_LINE_END.finditer(text, position)).start()


def _after_spaces(text: str, position: int) -> int:
    while text.startswith((" ", "\t"), position):
        position += 1
    return position


def _newline(text: str) -> str:
    first = _NEWLINE.search(text)
    return first[0] if first else "\n"


def _pair(name: str, value: str) -> str:
    return f"{name} = {_quoted(value)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _quoted(value: str) -> str:
    """JSON's escapes are all in TOML 1.0, which every parser reads. Only DEL needs one more."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
