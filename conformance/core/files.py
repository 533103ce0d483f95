"""Write output files safely."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
from pathlib import Path

from conformance.core.errors import ConformanceError


def write_atomically(path: Path, text: str, *, durable: bool = True) -> None:
    """Replace a file in one step, so that a killed run leaves the old one whole.

    The file keeps its mode, and a symbolic link to it stays a link.
    """
    require_writable(path)
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                if path.exists():
                    shutil.copymode(path, draft)
                stream.write(text.encode("utf-8", "replace"))
                stream.flush()
                if durable:
                    os.fsync(stream.fileno())
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


def require_writable(path: Path) -> None:
    """Raise now for what would stop `write_atomically` later."""
    folder = next(place for place in path.absolute().parents if os.path.lexists(place))
    if not os.path.isdir(folder):
        raise cannot_write(path, f"{folder.name} is a file")
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise cannot_write(path, "it is not a regular file")
    except FileNotFoundError:
        pass
    except OSError as error:
        raise cannot_write(path, error.strerror) from None
    if not os.path.islink(path) and not os.access(folder, os.W_OK):
        raise cannot_write(path, "Permission denied")


def cannot_write(path: Path, cause: str | None) -> ConformanceError:
    return ConformanceError(
        "cannot-write",
        f"Cannot write {path.name} in {path.absolute().parent.name}: {cause}.",
        "Choose a place that you can write to, and that has room.",
    )


def slug(name: str) -> str:
    """A file name part for any text. A name that had to change gets a digest, to stay distinct."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_-")[:60]
    if plain and plain == name:
        return plain
    digest = hashlib.sha256(name.encode("utf-8", "replace")).hexdigest()[:6]
    return f"{plain}_{digest}".lstrip("_")
