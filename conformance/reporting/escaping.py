"""Keep names and messages from a library as text, wherever they are shown."""

from __future__ import annotations

import re
import textwrap

# Control characters, and the lone surrogates that no output stream can encode.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# An underscore inside a word is no emphasis, and most names have one.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
_COMMAND_START = re.compile(r"(?<!\S)::")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def one_line(text: str, limit: int | None = None) -> str:
    line = _UNPRINTABLE.sub("?", " ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3] + "..."


def markdown_text(text: str, limit: int | None = None) -> str:
    """For a paragraph, a list item or a table cell."""
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text, limit))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def markdown_with_code(text: str) -> str:
    """As `markdown_text`, but each pair of backticks makes a code span."""
    parts = re.split(r"((?<!`)`[^`]+`(?!`))", one_line(text))
    return "".join(
        part if index % 2 else _MARKDOWN_SYNTAX.sub(r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )


def log_text(text: str, limit: int | None = None) -> str:
    """For the middle of a line in a CI log, where GitHub obeys `##[command]` at any column."""
    return one_line(text, limit).replace("##[", "## [")


def printable(text: str) -> str:
    """One line that a terminal, or a CI runner reading the log, cannot take for a command."""
    return _COMMAND_START.sub(": :", log_text(text))


def printable_command(command: str) -> str:
    """A line from `shlex.join`, spelled so that `printable` does not change what it means."""

    def escaped(match: re.Match[str]) -> str:
        octal = "".join(f"\\{byte:03o}" for byte in match[0].encode())
        return f"'$'{octal}''"

    # All of these stand inside single quotes, where two more quotes change nothing.
    parted = re.sub(r"(?<= )(?= |::)|(?<=##)(?=\[)", "''", command)
    return printable(re.sub(r"[^\S ]", escaped, parted))


def printable_lines(text: str) -> list[str]:
    """Code or a traceback, with its line breaks and indentation kept."""
    return [
        " " * (len(line) - len(line.lstrip(" "))) + printable(line) for line in text.splitlines()
    ]


def has_several_lines(text: str) -> bool:
    return "\n" in text.strip()


def wrap(text: str, width: int, first_indent: str, later_indent: str) -> list[str]:
    """Paths and ids stay whole, to be copied."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=first_indent,
        subsequent_indent=later_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def markdown_block(text: str) -> str:
    """A paragraph, or a code block if the text has lines to keep, as a traceback has."""
    if has_several_lines(text):
        return fenced("\n".join(printable_lines(text)), "text")
    return markdown_text(text)
