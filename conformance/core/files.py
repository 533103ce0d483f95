"""Read input files within limits, and write output files safely."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
import zlib
from pathlib import Path
from typing import Any

from conformance.core.errors import ConformanceError

MAX_DEPTH, MAX_DIGITS = 32, 100
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
TOO_LONG = f"it has a number of more than {MAX_DIGITS} digits"
_MAX_JSON_MIB = 512


def read_file(path: Path, max_mib: int) -> bytes:
    """It raises OSError. A pipe can be read, but one that nobody writes to is not waited for."""
    limit, no_waiting = max_mib * 2**20, getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | no_waiting)) as stream:
        status = os.fstat(stream.fileno())
        is_pipe = stat.S_ISFIFO(status.st_mode)
        if is_pipe:
            os.set_blocking(stream.fileno(), True)
        content = stream.read((status.st_size or limit) + 1) if status.st_size <= limit else None
    if content is None or len(content) > limit:
        raise OSError(errno.EFBIG, f"it is larger than {max_mib} MiB")
    if is_pipe and not content:
        raise OSError(errno.EPIPE, "it is a pipe that nothing writes to")
    return content


def read_json(path: Path) -> Any:
    """It raises OSError, or ValueError if the file is not JSON or is past a limit."""
    content = read_file(path, _MAX_JSON_MIB)
    if path.suffix == ".gz":
        content = _unzipped(content)
    try:
        data = json.loads(content, parse_int=_integer)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        members = (part.values() if isinstance(part, dict) else part for part in level)
        level = [one for some in members for one in some if isinstance(one, (dict, list))]
    if level:
        raise ValueError(TOO_DEEP)
    return data


def _unzipped(content: bytes) -> bytes:
    stream = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)  # with gzip's header
    try:
        text = stream.decompress(content, _MAX_JSON_MIB * 2**20)
    except zlib.error as error:
        raise ValueError(f"it is not in gzip's format: {error}") from None
    if not stream.eof:
        raise ValueError(f"it is cut short, or unpacks to more than {_MAX_JSON_MIB} MiB")
    return text


def _integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(TOO_LONG)
    return int(digits)


def write_atomically(path: Path, text: str | bytes, *, durable: bool = True) -> None:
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
                stream.write(text.encode("utf-8", "replace") if isinstance(text, str) else text)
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


def require_temporary_directory() -> None:
    """pytest and the frameworks need one, and raise from deep inside if every disk is full."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError as error:
        hint = "Make room, or set TMPDIR to a directory that has some."
        raise ConformanceError("disk-full", f"{error.strerror}.", hint) from None


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
