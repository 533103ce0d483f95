"""Write output files safely."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from conformance.core.errors import ConformanceError


def write_atomically(path: Path, text: str, *, durable: bool = True) -> None:
    """Replace a file in one step, so that a killed run leaves the old one whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                stream.write(text.encode("utf-8", "replace"))
                stream.flush()
                if durable:
                    os.fsync(stream.fileno())
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


def cannot_write(path: Path, cause: str | None) -> ConformanceError:
    return ConformanceError(
        "cannot-write",
        f"Cannot write {path.name} in {path.parent.name}: {cause}.",
        "Choose a directory that you can write to.",
    )


def slug(name: str) -> str:
    """A file name part for any text. A name that had to change gets a digest, to stay distinct."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_-")[:60]
    if plain and plain == name:
        return plain
    digest = hashlib.sha256(name.encode("utf-8", "replace")).hexdigest()[:6]
    return f"{plain}_{digest}".lstrip("_")
