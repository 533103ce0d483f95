"""An incident as a plain `.npz` file, which holds no code and no pickle."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from conformance.core.errors import ConformanceError
from conformance.core.trees import leaves
from conformance.numerics import Array
from conformance.watching.rewinding import Incident

FILE_NAME = "replay.npz"
_INDEX = "keras-conformance"  # it comes first, and marks the file as ours
_FIELDS = ("step", "symptom", "first_loss", "state", "batch", "start", "earlier", "recurs")


def can_be_saved(incident: Incident) -> bool:
    """Sparse and ragged tensors cannot."""
    parts = (part for _, part in leaves(incident.batch))
    is_dense = all(part is None or isinstance(part, np.ndarray) for part in parts)
    return incident.batch is not None and is_dense


def to_bytes(incident: Incident) -> bytes:
    arrays: dict[str, Array] = {}

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # NumPy's format has no bfloat16.
            arrays[str(len(arrays))] = value.astype("float32") if value.dtype.kind == "V" else value
            return {"array": str(len(arrays) - 1)}
        if isinstance(value, dict):
            return {"dict": [[key, described(item)] for key, item in value.items()]}
        if isinstance(value, (list, tuple)):
            return {"list" if isinstance(value, list) else "tuple": list(map(described, value))}
        return value

    index = {name: described(getattr(incident, name)) for name in _FIELDS}
    stream = io.BytesIO()
    np.savez(stream, **{_INDEX: np.frombuffer(json.dumps(index).encode(), "uint8"), **arrays})  # type: ignore[arg-type]
    return stream.getvalue()


def read_incident(path: Path) -> Incident:
    def made(described: Any) -> Any:
        if not isinstance(described, dict):
            return described
        [(kind, content)] = described.items()
        if kind == "array":
            return arrays[content]
        if kind == "dict":
            return {key: made(item) for key, item in content}
        return {"list": list, "tuple": tuple}[kind](map(made, content))

    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
            index = json.loads(arrays[_INDEX].tobytes())
            return Incident(**{name: made(index[name]) for name in _FIELDS})
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise ConformanceError(
            "bad-replay",
            f"Cannot read {path}: {getattr(error, 'strerror', None) or 'Watch did not write it'}.",
            "Name the directory that `watch.write` made after a training that broke.",
        ) from None
