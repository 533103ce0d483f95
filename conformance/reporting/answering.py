"""The answers of `check` in words, as plain text and as Markdown."""

from __future__ import annotations

import textwrap
from typing import Iterable, Iterator

from conformance.reporting.escaping import fenced, markdown_text
from conformance.reporting.explanation import wrap
from conformance.results.answers import NO_VERDICT, NOT_SAFE, SAFE, SAFE_WITH_FLOAT32, Answer

_WIDTH = 100
_WORDS = {SAFE: "safe as it is", NOT_SAFE: "not safe", NO_VERDICT: "no verdict"}


def answers_as_text(answers: Iterable[Answer], notes: Iterable[str]) -> str:
    blocks = ["\n".join(line for note in notes for line in wrap(note, _WIDTH, "", "  "))]
    blocks += ["\n".join(_lines(answer)) for answer in answers]
    return "\n\n".join(filter(None, blocks))


def answers_as_markdown(answers: Iterable[Answer], notes: Iterable[str]) -> str:
    blocks = ["# Is it safe in mixed precision?", *map(markdown_text, notes)]
    for answer in answers:
        blocks += [f"## {markdown_text(_headline(answer))}", markdown_text(_detail(answer))]
        blocks += [fenced(answer.recipe, "python")] if answer.recipe else []
    return "\n\n".join(filter(None, blocks)) + "\n"


def _lines(answer: Answer) -> Iterator[str]:
    yield from wrap(_headline(answer), _WIDTH, "", "  ")
    yield from wrap(_detail(answer), _WIDTH, "  ", "  ")
    if answer.recipe:
        yield f"\n{textwrap.indent(answer.recipe, '    ')}"


def _headline(answer: Answer) -> str:
    if answer.verdict != SAFE_WITH_FLOAT32:
        return f"{answer.policy}: {_WORDS[answer.verdict]}"
    return f"{answer.policy}: safe with these layers in float32: {', '.join(answer.layers)}"


def _detail(answer: Answer) -> str:
    share = answer.matmul_share_16bit
    work = "" if share is None else f"{share:.0%} of matrix products run in 16 bits. "
    if answer.recipe is None:
        return answer.reason or ""
    return f"{work}This makes the model that passed:"
