"""Write the files that can be made again from the results, of which there may be thousands."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Mapping

from conformance.core.files import write_atomically


def write_derived(directory: Path, files: Mapping[str, str]) -> None:
    """Leaves alone those that have not changed, and does not wait for the disk."""
    for name, text in files.items():
        with suppress(OSError):
            if (directory / name).read_bytes() == text.encode("utf-8", "replace"):
                continue
        write_atomically(directory / name, text, durable=False)
