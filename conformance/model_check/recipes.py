"""The code that puts a model under a policy as it was checked, ready to paste."""

from __future__ import annotations

import json
from typing import Any, Mapping, NamedTuple, Sequence

from conformance.backends import keras_adapter
from conformance.core.wording import call_text
from conformance.model_check.subject import Subject


class Source(NamedTuple):
    """How the user's own code gets the model."""

    imports: Sequence[str] = ()
    statement: str = ""
    expression: str = "model"


def recipe(source: Source, subject: Subject, policy: str, kept: Sequence[str]) -> str:
    imports = {"import conformance", keras_adapter().keras_import}
    arguments = [source.expression]
    if subject.needs_a_call:
        imports.add("import numpy as np")
        arguments.append(f"inputs={_zeros(subject.batch)}")
    if kept:
        arguments.append(f"keep_float32={json.dumps(list(kept))}")
    lines = [
        *sorted({*imports, *source.imports}),
        "",
        *filter(None, [source.statement]),
        f'{keras_adapter().keras_name}.mixed_precision.set_global_policy("{policy}")',
        call_text("model = conformance.rebuild", arguments),
    ]
    return "\n".join(lines)


def _zeros(batch: Any) -> str:
    """The call only makes the weights, so any values do."""
    if isinstance(batch, Mapping):
        return f"{{{', '.join(f'{json.dumps(k)}: {_zeros(v)}' for k, v in batch.items())}}}"
    if isinstance(batch, (list, tuple)):
        items = ", ".join(map(_zeros, batch))
        return f"[{items}]" if isinstance(batch, list) else f"({items},)"
    dtype = "str" if batch.dtype.kind in "SU" else batch.dtype.name
    return f'np.zeros({batch.shape}, "{dtype}")'
