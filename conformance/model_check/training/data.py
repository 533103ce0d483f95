"""Read a bounded number of batches from anything that `fit()` takes."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from conformance.backends import keras_adapter
from conformance.backends.tensors import is_dense, is_tensor, shape_of, to_numpy
from conformance.core.errors import ConformanceError
from conformance.core.trees import leaves, map_leaves
from conformance.core.wording import describe_error
from conformance.numerics import Array

DEFAULT_BATCH_SIZE = 32
FEWEST_STEPS = 20
_MOST_BYTES = 2**30
_MOST_SEARCHED = 2**26  # values of one array, among which its extremes are looked for
_MOST_COLUMNS = 64
_PARTS = ("x", "y", "sample_weight")
_FORMS = "Pass what fit() takes: (x, y), (x, y, sample_weight), a dataset, or a generator."


class FileArrays(NamedTuple):
    """What a file held. The model's inputs tell which array is which."""

    arrays: Any


class _Cut(NamedTuple):
    """How to cut arrays into batches."""

    size: int
    first_steps: int  # that every run takes
    rng: np.random.RandomState


class Data:
    """`batches` holds those that were read. Each is as `train_step` gets it, in NumPy arrays."""

    def __init__(
        self, data: Any, batch_size: int, steps: int | None, seed: int, input_names: Sequence[str]
    ) -> None:
        self.batches: list[Any] = []
        self._bytes, first = 0, min(steps or FEWEST_STEPS, FEWEST_STEPS)
        cut = _Cut(batch_size, first, np.random.RandomState(seed))
        self._source = _batches(data, cut, input_names)
        if not self.steps(first):
            raise bad_data("The data is empty.", "If it is a generator, pass a new one.")

    def steps(self, count: int) -> list[Any]:
        """A batch for each step. Data that ends, or that has filled its memory, is repeated."""
        while len(self.batches) < count and self._bytes < _MOST_BYTES and self._read():
            pass
        return list(itertools.islice(itertools.cycle(self.batches), count))

    def _read(self) -> bool:
        try:
            batch = next(self._source, None)
        except ConformanceError:
            raise
        except Exception as error:
            raise bad_data(f"Reading the data raises {describe_error(error)}") from error
        if batch is not None:
            self.batches.append(batch)
            self._bytes += sum(getattr(values, "nbytes", 0) for _, values in leaves(batch))
        return batch is not None

    def alike(self, most: int) -> list[Any]:
        """Some batches with the shapes of the first, which one compiled program can take."""
        wanted = _shapes(self.batches[0])
        return [batch for batch in self.batches if _shapes(batch) == wanted][:most]

    def non_finite(self) -> str | None:
        """The name of an array that holds a NaN or an inf."""
        for batch in self.batches:
            for name, values in named_arrays(batch):
                if values.dtype.kind == "f" and not np.isfinite(values).all():
                    return name
        return None


def parts_of(batch: Any) -> tuple[Any, Any, Any]:
    """The inputs, the labels and the sample weights."""
    x, y, weights = (*(batch if isinstance(batch, tuple) else (batch,)), None, None)[:3]
    return x, y, weights


def named_arrays(batch: Any) -> Iterator[tuple[str, Array]]:
    found = (leaf for name, part in zip(_PARTS, parts_of(batch)) for leaf in leaves(part, name))
    return ((name, values) for name, values in found if isinstance(values, np.ndarray))


def _shapes(batch: Any) -> list[Any]:
    return [shape_of(values) for _, values in leaves(batch)]


def _batches(data: Any, cut: _Cut, input_names: Sequence[str]) -> Iterator[Any]:
    if callable(data) and not hasattr(data, "__iter__") and not hasattr(data, "__getitem__"):
        data = data()
    if isinstance(data, FileArrays):
        data = _by_role(data.arrays, input_names)
    elif isinstance(data, Mapping) and {"x", "y"} <= {*data} <= {*_PARTS}:
        data = data if {*data} <= {*input_names} else tuple(map(data.get, _PARTS))
    parts = _parts(data if isinstance(data, tuple) else (data,))
    x = parts[0]
    if isinstance(x, keras_adapter().keras.utils.Sequence):
        stream = _items(x, cut.rng)
    elif isinstance(x, (str, bytes)) or (not hasattr(x, "__iter__") and not is_tensor(x)):
        raise bad_data(f"The data is a {type(x).__name__}.")
    elif isinstance(x, (Mapping, list, tuple)) or hasattr(x, "shape"):
        yield from _slices(parts, cut)
        return
    else:
        stream = iter(x)
    if len(parts) > 1:
        hint = "A dataset or a generator yields its own labels, so pass it alone."
        raise bad_data(f"The data is a {type(x).__name__} together with labels.", hint)
    # TensorFlow keeps a dataset's float64, and Keras narrows that of everything else.
    yield from _whole(_yielded(batch, hasattr(x, "element_spec")) for batch in stream)


def _by_role(arrays: Any, input_names: Sequence[str]) -> Any:
    if not isinstance(arrays, Mapping):
        return tuple(arrays) if isinstance(arrays, list) else arrays
    rest = dict(arrays)
    x = {name: rest.pop(name) for name in input_names if name in rest}
    for ending in ("", "_train"):
        y, weights = (rest.pop(name + ending, None) for name in _PARTS[1:])
        if f"x{ending}" in rest and not x:
            return rest[f"x{ending}"], y, weights
        if x and (y is not None or not rest):
            return (x if len(input_names) > 1 else x[input_names[0]]), y, weights
        if y is not None and rest:
            return rest, y, weights
    raise bad_data(
        f"The file has the arrays {', '.join(arrays)}.",
        "Name them x, y and sample_weight. For several inputs, use their names in place of x.",
    )


def _parts(parts: Sequence[Any]) -> tuple[Any, ...]:
    parts = tuple(parts)
    while len(parts) > 1 and parts[-1] is None:
        parts = parts[:-1]
    if not 1 <= len(parts) <= len(_PARTS) or any(part is None for part in parts):
        raise bad_data(f"The data has {len(parts)} parts, or lacks one.")
    return parts


def _items(sequence: Any, rng: np.random.RandomState) -> Iterator[Any]:
    order: Iterable[int] = itertools.count()
    with suppress(TypeError, NotImplementedError):  # an endless one has no length
        count = getattr(sequence, "num_batches", None) or len(sequence)
        order = [*rng.permutation(max(count - 1, 0)), count - 1][:count]  # the last may be short
    return (sequence[int(index)] for index in order)


def _yielded(batch: Any, keeps_float64: bool) -> Any:
    is_packed = isinstance(batch, (tuple, list))
    parts = tuple(_nest(part) for part in _parts(batch if is_packed else (batch,)))
    parts = map_leaves(lambda _, leaf: _array(leaf, keeps_float64), parts)
    return parts if is_packed else parts[0]


def _whole(batches: Iterator[Any]) -> Iterator[Any]:
    """Without a short last batch, for which the step would be compiled a second time."""
    held, first = next(batches, None), None
    for batch in batches:
        first = held if first is None else first
        yield held
        held = batch
    if held is not None and (first is None or _shapes(held)[0][:1] == _shapes(first)[0][:1]):
        yield held


def _nest(value: Any) -> Any:
    """Lists of numbers and tables become arrays, and other lists tuples, as in `fit()`."""
    if isinstance(value, Mapping):
        return {key: _nest(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        is_array = not hasattr(next(leaves(value), ("", 0))[1], "shape") or (
            len(value) > 0 and isinstance(value[0], np.generic)
        )
        return np.asarray(value) if is_array else tuple(map(_nest, value))
    if hasattr(value, "to_numpy"):
        return value.to_numpy().reshape(len(value), -1)
    return value if is_tensor(value) else np.asarray(value)


def _array(leaf: Any, keeps_float64: bool = False) -> Any:
    leaf = leaf.toarray() if hasattr(leaf, "toarray") else leaf
    if not is_dense(leaf):
        return leaf
    values = to_numpy(leaf, widen=False)
    if values.dtype.kind == "O":
        raise bad_data("The data holds Python objects, or rows of unequal length.")
    return values.astype("float32") if values.dtype == "float64" and not keeps_float64 else values


def _slices(parts: Sequence[Any], cut: _Cut) -> Iterator[Any]:
    def sliceable(name: str, leaf: Any) -> Any:
        if hasattr(leaf, "tocsr"):
            return leaf.tocsr()
        if not is_dense(leaf) or not leaf.shape:
            hint = "Pass arrays with one row for each example, or a dataset of batches."
            raise bad_data(f"{name} is ragged, sparse or a single value.", hint)
        return leaf if isinstance(leaf, np.ndarray) else np.asarray(to_numpy(leaf, widen=False))

    nests = tuple(map_leaves(sliceable, _nest(part), name) for name, part in zip(_PARTS, parts))
    named = (leaf for name, part in zip(_PARTS, nests) for leaf in leaves(part, name))
    counts = {name: values.shape[0] for name, values in named}
    if len({*counts.values()}) != 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise bad_data(f"The arrays differ in their number of rows: {listed}.")
    order, size = _order(nests, max(counts.values()), cut), cut.size
    for start in range(0, max(len(order) - size + 1, min(len(order), 1)), size):
        rows = order[start : start + size]
        batch = map_leaves(lambda _, values: _array(values[rows]), nests)  # noqa: B023
        yield batch if len(batch) > 1 else batch[0]


def _order(nests: Any, count: int, cut: _Cut) -> Array:
    """Shuffled, with the rows that hold an extreme value among those of the first steps."""
    is_rare = np.zeros(count, bool)
    for _, values in leaves(nests):
        is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "iuf"
        if is_numeric and 0 < values.size <= _MOST_SEARCHED:
            rows = values.reshape(count, -1)
            columns = [*rows.T] if rows.shape[1] <= _MOST_COLUMNS else []
            for column in (*columns, np.maximum(rows.max(1), -1.0 * rows.min(1))):
                is_rare[[column.argmin(), column.argmax()]] = True
    order = cut.rng.permutation(count)
    order = order[np.argsort(~is_rare[order], kind="stable")]
    cut.rng.shuffle(order[: min(cut.first_steps, count // cut.size) * cut.size])
    return order


def bad_data(message: str, hint: str = _FORMS) -> ConformanceError:
    return ConformanceError("bad-data", message, hint)
