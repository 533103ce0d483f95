"""Concrete arguments for one call, drawn from a target's specs."""

from __future__ import annotations

import functools
import zlib
from dataclasses import dataclass, replace
from typing import Any, Callable

import numpy as np

from conformance.core.specs import Extent, Floats, Ints, Labels, Mask, Size
from conformance.core.targets import Target, Task
from conformance.core.trees import leaves, map_leaves
from conformance.numerics import Array

BATCHES = "batches"  # the keyword that tells a metric how often it gets the batch
LABEL_NOISE = 0.3  # of labels("values"), as a share of the spread of the predictions
_HELD_OUT = 256
_GENERATOR = np.random.RandomState(0)


@dataclass(frozen=True)
class Variation:
    """How a draw departs from the declaration. The default is no departure."""

    scale: float = 1.0
    offset: float = 0.0
    zero_rows: bool = False
    masks: str = "declared"
    sizes: tuple[tuple[str, int], ...] = ()
    batches: int = 1

    def extent(self, size: Extent) -> int:
        return dict(self.sizes).get(size.name, size.value) if isinstance(size, Size) else size

    def shape(self, spec: Floats | Ints | Mask) -> tuple[int, ...]:
        return tuple(map(self.extent, spec.shape))


AS_DECLARED = Variation()


@dataclass(frozen=True, eq=False)
class Draw:
    """How an input was drawn, for a reproducer to say in one line."""

    spec: Any
    seed: int
    variation: Variation
    fitted_to: Input | None = None  # the predictions, for labels


@dataclass(frozen=True, eq=False)
class Input:
    """One tensor argument. Floats are held in float32 and reach the target as `dtype`."""

    name: str
    values: Array
    dtype: str
    pinned: str | None = None  # "float32" or "compute"
    continuous: bool = False  # a measurement, unlike a mask or a one-hot label
    draw: Draw | None = None

    @property
    def is_float(self) -> bool:
        return bool(self.values.dtype.kind == "f")

    @property
    def is_compute_mask(self) -> bool:
        return self.pinned == "compute" and not self.continuous


@dataclass(frozen=True, eq=False)
class Batch:
    args: list[Any]
    kwargs: dict[str, Any]

    @property
    def inputs(self) -> list[Input]:
        return [leaf for _, leaf in leaves([self.args, self.kwargs]) if isinstance(leaf, Input)]

    def map(self, change: Callable[[Input], Any]) -> Batch:
        def on_leaf(_: str, leaf: Any) -> Any:
            return change(leaf) if isinstance(leaf, Input) else leaf

        return Batch(map_leaves(on_leaf, self.args), map_leaves(on_leaf, self.kwargs))

    def map_continuous(self, change: Callable[[Array], Array]) -> Batch:
        return self.map(lambda x: replace(x, values=change(x.values)) if x.continuous else x)

    def fed_as(self, dtype: str, compute: str, only: str | None = None) -> Batch:
        """Feed the unpinned floats as `dtype`; with `only`, that one, and the rest as `compute`."""

        def choose(x: Input) -> Input:
            if not x.is_float:
                return x
            if x.pinned:
                return replace(x, dtype=compute if x.pinned == "compute" else x.pinned)
            return replace(x, dtype=dtype if only in (None, x.name) else compute)

        return self.map(choose)


def draw_batch(target: Target, seed: int, variation: Variation = AS_DECLARED) -> Batch:
    def draw(name: str, spec: Any) -> Any:
        how = Draw(spec, stream_seed(seed, name), variation)
        value = _draw(name, spec, _reseeded(how.seed), variation)
        return replace(value, draw=how) if isinstance(value, Input) else value

    kwargs = {key: map_leaves(draw, value, key) for key, value in target.kwargs.items()}
    args = map_leaves(draw, target.inputs, "inputs")
    if args and isinstance(args[0], Labels):
        args[0] = _labels(Draw(args[0], stream_seed(seed, "labels"), variation, args[1]), args[1])
    return Batch(args, kwargs if variation.batches == 1 else {**kwargs, BATCHES: variation.batches})


def task_draws(task: Task, seed: int) -> list[tuple[int, int]]:
    """The seed and the size of its training data, then of its held-out data."""
    return [
        (stream_seed(seed, "training data"), task.steps * task.batch_size),
        (stream_seed(seed, "held-out data"), _HELD_OUT),
    ]


def random_state(seed: int, purpose: str) -> np.random.RandomState:
    """A stream that depends on nothing else, so that order and selection change no verdict."""
    return np.random.RandomState(stream_seed(seed, purpose))


@functools.lru_cache(maxsize=256)
def derived_seed(seed: int, purpose: str) -> int:
    return int(random_state(seed, purpose).randint(2**31 - 1))


def _reseeded(seed: int) -> np.random.RandomState:
    """A new generator's stream, without the cost of making one. It lasts until the next call."""
    _GENERATOR.seed(seed)
    return _GENERATOR


def stream_seed(seed: int, purpose: str) -> int:
    return zlib.crc32(f"{seed}/{purpose}".encode())


def _draw(name: str, spec: Any, rng: np.random.RandomState, variation: Variation) -> Any:
    if isinstance(spec, Floats):
        return Input(name, _floats(spec, rng, variation), "float32", spec.dtype, continuous=True)
    if isinstance(spec, Ints):
        low, high = variation.extent(spec.low), variation.extent(spec.high)
        values = rng.randint(low, max(high, low + 1), variation.shape(spec), dtype="int64")
        return Input(name, np.asarray(values).astype(spec.dtype), spec.dtype)
    if isinstance(spec, Mask):
        dtype = "float32" if spec.dtype in ("float", "compute") else spec.dtype
        pinned = spec.dtype if spec.dtype in ("float32", "compute") else None
        return Input(name, _mask(spec, rng, variation).astype(dtype), dtype, pinned)
    if isinstance(spec, np.ndarray):
        if spec.dtype.kind != "f":
            return Input(name, spec, spec.dtype.name)
        is_indicator = bool(np.all(spec == np.round(spec))) and len(np.unique(spec)) <= 2
        return Input(name, spec.astype("float32"), "float32", continuous=not is_indicator)
    return spec


def _floats(spec: Floats, rng: np.random.RandomState, variation: Variation) -> Array:
    shape = variation.shape(spec)
    if spec.low is not None and spec.high is not None:
        values = np.array(rng.uniform(spec.low, spec.high, shape) * variation.scale)
    else:
        values = np.array(spec.mean + rng.normal(0, spec.std, shape) * variation.scale)
        if spec.low is not None:
            values = np.array(spec.low + np.abs(values - spec.low))
        if spec.high is not None:
            values = np.array(spec.high - np.abs(spec.high - values))
    values += variation.offset
    if variation.zero_rows and shape:
        values[-1] = 0
    if spec.low is not None or spec.high is not None:
        values = np.array(np.clip(values, spec.low, spec.high))
    return values.astype("float32")


def _labels(draw: Draw, predictions: Input) -> Input:
    """Each class is as likely as the logits say, so a confident prediction is seldom wrong."""
    rng, x, form = _reseeded(draw.seed), predictions.values, draw.spec.form
    values: Array
    if form == "values":
        values = x + rng.normal(0, LABEL_NOISE * float(x.std()), x.shape)
    elif form == "binary":
        values = x + rng.logistic(size=x.shape) > 0
    else:
        values = np.asarray((x + rng.gumbel(size=x.shape)).argmax(-1))
    if form == "one_hot":
        values = values[..., None] == np.arange(x.shape[-1])
    dtype = "int32" if form == "index" else "float32"
    return Input("inputs[0]", np.asarray(values, dtype), dtype, draw=draw)


def _mask(spec: Mask, rng: np.random.RandomState, variation: Variation) -> Array:
    shape = variation.shape(spec)
    length = shape[-1]
    kept = rng.randint((length + 1) // 2, length + 1, int(np.prod(shape[:-1])))
    if len(kept) > 1:
        kept[0] = length
    kept[-1] = max(1, length // 2)
    if variation.masks == "full":
        kept[:] = length
    elif variation.masks == "single":
        kept[-1] = 1
    elif variation.masks == "empty" or spec.empty_rows:
        kept[-1] = 0
    return np.reshape(np.arange(length) < kept[:, None], shape)
