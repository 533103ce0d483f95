"""Write arrays as NumPy expressions, as briefly as their values allow."""

from __future__ import annotations

import base64
import textwrap
import zlib
from typing import Any, Callable, Iterator

import numpy as np

from conformance.core.specs import Floats, Ints, Labels
from conformance.numerics import Array
from conformance.numerics.batches import LABEL_NOISE, Draw, Input
from conformance.reproducers.source.syntax import Unwritable

_LONGEST_LITERAL = 2_000
_LONGEST_PACKED = 40_000
_ROUNDING = 2.0**-7  # checks round their inputs to 16 bits, and so does the script


def input_expression(tensor: Input, require: Callable[[str], None]) -> str:
    """The draw that made these values, if it can be said, and otherwise the values."""
    values = tensor.values
    text = _drawing(tensor.draw, values.shape) if tensor.draw else None
    if text is not None:
        drawn = eval(text, {"np": np})  # numbers of our own; the check is on our arithmetic
        if np.allclose(drawn, values, rtol=_ROUNDING if tensor.is_float else 0, atol=1e-30):
            return text
    return array_expression(values, require)


def _drawing(draw: Draw, shape: tuple[int, ...]) -> str | None:
    spec, variation, rng = draw.spec, draw.variation, f"np.random.RandomState({draw.seed})"
    if isinstance(spec, Ints):
        low, high = int(variation.extent(spec.low)), int(variation.extent(spec.high))
        return f"{rng}.randint({low}, {max(high, low + 1)}, {shape})"
    if isinstance(spec, Labels) and draw.fitted_to is not None:
        return _labels(spec.form, rng, draw.fitted_to)
    if not isinstance(spec, Floats):
        return None
    scale, bounds = variation.scale, (spec.low, spec.high)
    if spec.low is not None and spec.high is not None:
        text = f"{rng}.uniform({spec.low * scale:.12g}, {spec.high * scale:.12g}, {shape})"
    else:
        text = f"{rng}.normal({spec.mean:.12g}, {spec.std * scale:.12g}, {shape})"
        for bound, sign in zip(bounds, "+-"):
            if bound is not None:
                text = f"{bound:.12g} {sign} np.abs({text} - {bound:.12g})"
                text = text.replace("0 + np", "np").replace(" - 0)", ")") if bound == 0 else text
    if variation.offset:
        text = f"{text} + {variation.offset:.12g}"
    if variation.zero_rows and shape:
        rows = f"np.arange({shape[0]})" + (f"[:{', None' * (len(shape) - 1)}]" if shape[1:] else "")
        text = f"np.where({rows} < {shape[0] - 1}, {text}, 0)"
    if bounds != (None, None) and (scale != 1 or variation.offset or variation.zero_rows):
        low, high = (None if bound is None else float(bound) for bound in bounds)  # type: ignore[assignment]
        text = f"np.clip({text}, {low}, {high})"
    return text


def _labels(form: str, rng: str, predictions: Input) -> str | None:
    shape = predictions.values.shape
    drawn = _drawing(predictions.draw, shape) if predictions.draw else None
    if drawn is None:
        return None
    x = f"np.float32({drawn})"
    if form == "values":
        return f"{x} + {rng}.normal(0, {LABEL_NOISE * float(predictions.values.std())!r}, {shape})"
    if form == "binary":
        return f"np.float32({x} + {rng}.logistic(size={shape}) > 0)"
    index = f"np.argmax({x} + {rng}.gumbel(size={shape}), -1)"
    return index if form == "index" else f"np.float32({index}[..., None] == np.arange({shape[-1]}))"


def array_expression(values: Array, require: Callable[[str], None]) -> str:
    if values.dtype.kind not in "biufcUS":
        raise Unwritable(f"it uses an array of dtype {values.dtype}")
    text = min(_descriptions(values), key=len, default=None)
    if text is not None and len(text) <= _LONGEST_LITERAL:
        return text
    packed = base64.b64encode(zlib.compress(values.tobytes())).decode()
    if len(packed) > _LONGEST_PACKED:
        raise Unwritable(
            f"it uses an array of {values.size:,} values, too many to write out",
            hint="floats() and ints() of any size can be",
        )
    require("import base64")
    require("import zlib")
    lines = "".join(f'    "{line}"\n' for line in textwrap.wrap(packed, 92))
    data = f"zlib.decompress(base64.b64decode(\n{lines}))"
    return f'np.frombuffer({data}, "{values.dtype.str}").reshape({values.shape}).copy()'


def _descriptions(values: Array) -> Iterator[str]:
    kind, shape = values.dtype.kind, values.shape
    dtype = f'"{values.dtype.str if kind in "US" else values.dtype.name}"'
    if not values.size:
        yield f"np.zeros({shape}, {dtype})"
        return
    if values.size <= _LONGEST_LITERAL:
        yield f"np.array({_nested(values)}, {dtype})"
    if not shape or kind not in "biuf":
        return
    if np.all(values == values.flat[0]):
        yield f"np.full({shape}, {_nested(values.flat[0])}, {dtype})"
    if kind != "b" and np.array_equal(values.ravel(), np.arange(values.size)):
        yield f"np.arange({values.size}, dtype={dtype})" + (f".reshape{shape}" if shape[1:] else "")
    if not np.isin(values, (0, 1)).all():
        return
    if len(shape) == 2 and np.array_equal(values, np.eye(*shape)):
        yield f"np.eye({shape[0]}, {shape[1]}, dtype={dtype})"
    positions = np.arange(shape[-1])
    for sign, marks in (("<", np.count_nonzero(values, -1)), ("==", values.argmax(-1))):
        marks = np.asarray(marks)[..., None]
        if np.array_equal(values, positions < marks if sign == "<" else positions == marks):
            rows = f"np.array({_nested(marks[..., 0])})[..., None]"
            yield f"(np.arange({shape[-1]}) {sign} {rows}).astype({dtype})"


def _nested(values: Any) -> str:
    if np.ndim(values):
        return f"[{', '.join(map(_nested, values))}]"
    scalar = np.asarray(values)[()]
    if scalar.dtype.kind != "f":
        return repr(scalar.item())
    return str(scalar).replace("inf", "np.inf").replace("nan", "np.nan")
