"""Errors that a user can fix, each with a stable code, the cause and the fix."""

from __future__ import annotations

import contextlib
import difflib
import warnings
from typing import Iterable, Iterator, Sequence

from conformance.core.wording import encodable


class ConformanceError(Exception):
    """Wrong usage or set-up. Front ends print it without a traceback and exit 2."""

    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint} [{self.code}]"


def declaration_error(message: str, hint: str) -> ConformanceError:
    return ConformanceError("bad-declaration", message, hint)


def require_choice(kind: str, value: str, valid: Iterable[str]) -> str:
    choices = list(valid)
    if value in choices:
        return value
    close = difflib.get_close_matches(str(value), choices, n=1)
    suggestion = f"Did you mean {close[0]!r}? " if close else ""
    raise ConformanceError(
        f"unknown-{kind.replace(' ', '-')}",
        f"Unknown {kind} {value!r}.",
        f"{suggestion}Choose from: {', '.join(choices)}.",
    )


def require_choices(kind: str, given: Iterable[str], valid: Sequence[str]) -> tuple[str, ...]:
    """Without repeats, and in the order of `valid`."""
    names = {require_choice(kind, name, valid) for name in given}
    return tuple(name for name in valid if name in names)


def require_in_range(kind: str, value: float | None, least: int, most: int) -> None:
    """None stands for an option that was not given."""
    if value is not None and not least <= value <= most:
        raise ConformanceError(
            f"bad-{kind.replace(' ', '-')}",
            f"The {kind} cannot be {value!s:.30}.",
            f"Give a number from {least} to {most}.",
        )


def require_utf8(texts: Iterable[str]) -> None:
    """Python keeps an argument's invalid bytes as lone surrogates, which no worker can be sent."""
    for text in texts:
        if encodable(text) != text:
            hint = "Write it in UTF-8, and rename any file that it names."
            raise ConformanceError("not-utf8", f"{text!r} is not valid text.", hint)


@contextlib.contextmanager
def ignoring_warnings() -> Iterator[None]:
    """A project's `-W error` must not stop the harness, or change a verdict."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
