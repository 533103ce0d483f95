"""Descriptions of inputs. Values are drawn from them later, in `numerics.batches`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Tuple, Union

from conformance.core.errors import declaration_error


@dataclass(frozen=True)
class Size:
    name: str
    value: int
    up_to: int
    down_to: int = 1


Extent = Union[int, Size]
Shape = Tuple[Extent, ...]


@dataclass(frozen=True)
class Floats:
    shape: Shape
    std_range: tuple[float, float]
    mean: float
    low: float | None
    high: float | None
    dtype: str | None

    @property
    def std(self) -> float:
        return math.sqrt(self.std_range[0] * self.std_range[1])


@dataclass(frozen=True)
class Ints:
    shape: Shape
    low: Extent
    high: Extent
    dtype: str


@dataclass(frozen=True)
class Mask:
    shape: Shape
    dtype: str
    empty_rows: bool


@dataclass(frozen=True)
class Labels:
    form: str


SPECS = (Floats, Ints, Mask, Labels)
_LABEL_FORMS = ("one_hot", "index", "binary", "values")


def free(name: str, value: int, *, up_to: int | None = None, down_to: int = 1) -> Size:
    """A size that `stress` may vary from `down_to` to `up_to` (by default 16 times `value`).

    Sizes with one name move together. Sizes up to `value` count as declared.
    """
    if not isinstance(name, str) or not _is_count(value):
        raise declaration_error(
            f"free() got {name!r} and {value!r}.", 'Give a name and a size: free("length", 64).'
        )
    limit = 16 * value if up_to is None else up_to
    if not _is_count(limit) or limit < value:
        raise declaration_error(
            f"free({name!r}) has up_to={up_to!r}.", f"Give a whole number of at least {value}."
        )
    if not _is_count(down_to) or down_to > value:
        raise declaration_error(
            f"free({name!r}) has down_to={down_to!r}.", f"Give a whole number from 1 to {value}."
        )
    return Size(name, int(value), int(limit), int(down_to))


def floats(
    *shape: Extent,
    std: float | tuple[float, float] = 1.0,
    mean: float = 0.0,
    low: float | None = None,
    high: float | None = None,
    dtype: str | None = None,
) -> Floats:
    """Normal values, folded at a single bound, or uniform ones between two bounds.

    `std=(smallest, largest)` declares a range that `stress` holds the target to.
    `dtype="float32"` or `"compute"` pins the dtype, which otherwise each check chooses.
    """
    std_range = tuple(std) if isinstance(std, (tuple, list)) else (std, std)
    if not (
        len(std_range) == 2 and all(map(_is_number, std_range)) and 0 < std_range[0] <= std_range[1]
    ):
        raise declaration_error(
            f"floats() got std={std!r}.", "Give a positive number, or (smallest, largest)."
        )
    for name, value in (("mean", mean), ("low", low), ("high", high)):
        if not _is_number(value) and (value is not None or name == "mean"):
            raise declaration_error(f"floats() got {name}={value!r}.", "Give a finite number.")
    if low is not None and high is not None:
        _require_order("floats", low, high)
        std_range = ((high - low) / math.sqrt(12),) * 2
    _require_dtype("floats", dtype, (None, "float32", "compute"))
    return Floats(_shape("floats", shape), (std_range[0], std_range[1]), mean, low, high, dtype)


def ints(*shape: Extent, low: Extent = 0, high: Extent = 10, dtype: str = "int32") -> Ints:
    """Uniform integers from `low` up to, but not including, `high`."""
    bounds = [bound.value if isinstance(bound, Size) else bound for bound in (low, high)]
    if not all(isinstance(bound, Integral) for bound in bounds):
        raise declaration_error(f"ints() got low={low!r}, high={high!r}.", "Give whole numbers.")
    _require_order("ints", *bounds)
    _require_dtype("ints", dtype, ("int32", "int64", "uint8"))
    return Ints(_shape("ints", shape), low, high, dtype)


def mask(*shape: Extent, dtype: str = "bool", empty_rows: bool = False) -> Mask:
    """A padding mask: each row along the last axis keeps a prefix, and the first keeps all.

    `dtype="float"` follows the other floats, and `"compute"` is always the compute dtype.
    `empty_rows=True` declares rows that keep nothing.
    """
    _require_dtype("mask", dtype, ("bool", "int32", "int64", "float", "float32", "compute"))
    if not shape:
        raise declaration_error("mask() got no sizes.", "Give them, as in mask(8, 16).")
    return Mask(_shape("mask", shape), dtype, empty_rows)


def labels(form: str) -> Labels:
    """The first input of a loss or a metric, drawn to fit the second as in a trained model.

    `"one_hot"` and `"index"` pick a class from the softmax of the second input's last axis, and
    `"binary"` picks 0 or 1 from the sigmoid of each entry. `"values"` adds noise to it.
    """
    if form not in _LABEL_FORMS:
        choices = ", ".join(map(repr, _LABEL_FORMS))
        raise declaration_error(f"labels() got {form!r}.", f"Choose from: {choices}.")
    return Labels(form)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _shape(maker: str, shape: tuple[Any, ...]) -> Shape:
    if len(shape) == 1 and isinstance(shape[0], (tuple, list)):
        shape = tuple(shape[0])
    if not all(isinstance(size, Size) or _is_count(size) for size in shape):
        raise declaration_error(
            f"{maker}() got the shape {shape!r}.",
            f'Give positive whole numbers, as in {maker}(8, 16), or free("batch", 8).',
        )
    return shape


def _require_order(maker: str, low: float, high: float) -> None:
    if low >= high:
        raise declaration_error(f"{maker}() got low={low}, high={high}.", "Make low the smaller.")


def _require_dtype(maker: str, dtype: object, valid: tuple[str | None, ...]) -> None:
    if dtype not in valid:
        choices = ", ".join(map(repr, valid))
        raise declaration_error(f"{maker}() got dtype={dtype!r}.", f"Choose from: {choices}.")
