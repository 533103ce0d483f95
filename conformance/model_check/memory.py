"""Give back the memory of a large model's discarded builds and runs."""

from __future__ import annotations

import ctypes
import gc
import sys


def reclaim() -> None:
    gc.collect()  # a build is a cycle of references
    # glibc keeps freed blocks of a few megabytes, which is the size of most weights.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    if trim is not None:
        trim(0)
