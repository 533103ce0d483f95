"""Read a batch, fit it to a model's inputs, or make one up."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np

from conformance.backends.tensors import TensorSpec, is_dense, is_tensor, to_numpy
from conformance.core.errors import ConformanceError
from conformance.core.targets import is_ragged
from conformance.core.trees import leaves, map_leaves
from conformance.numerics import Array

_BATCH, _LENGTH, _IMAGE_SIDE = 4, 16, 64
_LARGEST_BATCH = 2**30
_SAVE = "Save numeric arrays with np.save, or with np.savez under the names of the model's inputs."


def read_batch(
    path: Path, if_too_large: str = "Save one batch, and not the whole data set."
) -> Any:
    """An array, a dict of named ones, or a list of those that `np.savez` got by position."""
    try:
        _require_arrays_within_the_limit(path, if_too_large)
        # A mapped file is checked against its header before any memory is taken.
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.array(loaded)
        with loaded:
            arrays = {key: loaded[key] for key in loaded.files}
    except (FileNotFoundError, PermissionError) as error:
        raise _bad(f"Cannot read {path.name}: {error.strerror}.", "Check the path.") from None
    except ConformanceError:
        raise
    except Exception as error:  # NumPy, zipfile and zlib each have several of their own
        if "pickle" in str(error) or "Python objects" in str(error):
            problem = "holds ragged arrays or other pickled objects, which can run code"
            raise _bad(f"{path.name} {problem}.", _SAVE) from None
        raise _bad(f"{path.name} is truncated or damaged.", "Save it again.") from None
    if not arrays or not all(isinstance(values, np.ndarray) for values in arrays.values()):
        raise _bad(f"{path.name} is no archive of arrays.", _SAVE)
    by_position = [f"arr_{index}" for index in range(len(arrays))]
    return [arrays[key] for key in by_position] if set(by_position) == set(arrays) else arrays


def _require_arrays_within_the_limit(path: Path, hint: str) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise _bad(f"Cannot read {path.name}: it is not a plain file.", "Check the path.")
    with path.open("rb") as stream:
        start = stream.read(6)
    if not start.startswith((b"PK", b"\x93NUMPY")):
        raise _bad(f"{path.name} is no .npy or .npz file, and pickles are refused.", _SAVE)
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > _LARGEST_BATCH:
        problem = f"{path.name} holds more than {_LARGEST_BATCH >> 30} GiB of arrays."
        raise _bad(problem, hint)


def as_arrays(batch: Any) -> Any:
    def convert(name: str, leaf: Any) -> Array:
        if not is_tensor(leaf) and not hasattr(leaf, "__array__"):
            hint = "Pass one batch: an array, or a list or dict of arrays."
            raise _bad(f"{name} is a {type(leaf).__name__}.", hint)
        if (is_tensor(leaf) and not is_dense(leaf)) or is_ragged(leaf):
            hint = "Pad it to one shape, or declare a Target whose `call` makes it from arrays."
            raise _bad(f"{name} is ragged or sparse.", hint)
        values = to_numpy(leaf)
        if not values.size or values.dtype.kind not in "biufSU":
            raise _bad(f"{name} holds {values.size} values of dtype {values.dtype}.", _SAVE)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise _bad(f"{name} is not finite in float32.", "Remove the NaN or inf entries.")
        return values

    return map_leaves(convert, batch, "inputs")


def fitted(batch: Any, slots: Any) -> Any:
    """The batch in the structure and the dtypes that the model declares."""
    wanted = dict(leaves(slots))
    keys = [*slots] if isinstance(slots, Mapping) else [slot.name for slot in wanted.values()]
    given = [values for _, values in leaves(batch)]
    if isinstance(batch, Mapping) and (len(given) > 1 or len(wanted) > 1):
        if set(batch) != set(keys):
            raise _bad(
                f"The batch has the keys {_names(batch)}, and the model takes {_names(keys)}.",
                "Name the arrays as the model names its inputs, and leave out any labels.",
            )
        given = [values for key in keys for _, values in leaves(batch[key])]
    if len(given) != len(wanted):
        raise _bad(
            f"The batch has {len(given)} arrays, and the model takes {_names(keys)}.",
            "Give one array for each input, and leave out any labels.",
        )
    arrays = {path: _fit(values, wanted[path]) for path, values in zip(wanted, given)}
    return map_leaves(lambda path, _: arrays[path], slots)


def _fit(values: Array, slot: TensorSpec) -> Array:
    if values.ndim == len(slot.shape) - 1 and slot.shape[-1] == 1:
        values = values[..., None]  # as Keras does
    sizes = zip(values.shape[1:], slot.shape[1:])
    if values.ndim != len(slot.shape) or any(want not in (None, got) for got, want in sizes):
        raise _bad(
            f"The input {slot.name} takes the shape {slot.shape}, and got {values.shape}.",
            "Give a batch of that shape, with the batch size first.",
        )
    if (slot.dtype == "string") != (values.dtype.kind in "SU"):
        raise _bad(f"The input {slot.name} takes {slot.dtype}, and got {values.dtype}.", _SAVE)
    if slot.dtype == "string":
        return values
    converted = values.astype("float32" if "float" in slot.dtype else slot.dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, values):
        problem = f"The input {slot.name} takes {slot.dtype}, which cannot hold the batch's values."
        raise _bad(problem, "Check that the arrays are not swapped.")
    return converted


def interpretations(batch: Any) -> Iterator[Any]:
    """What a batch may mean to a model that declares no inputs, likeliest first."""
    arrays = [values for _, values in leaves(batch)]
    for nest in [batch, arrays[0]] if len(arrays) == 1 and arrays[0] is not batch else [batch]:
        if any(values.dtype == "int64" for values in arrays):
            yield map_leaves(lambda _, values: _narrowed(values), nest)
        yield nest
        if any(values.dtype.kind in "iu" for values in arrays):
            yield map_leaves(lambda _, v: v.astype("float32") if v.dtype.kind in "iu" else v, nest)


def _narrowed(values: Array) -> Array:
    fits = values.dtype == "int64" and np.array_equal(values.astype("int32"), values)
    return values.astype("int32") if fits else values


def made_up(slots: Any, vocabulary: int | None, seed: int) -> Iterator[Any]:
    """Normal values and small ids; failing that ids throughout, since a float input may be one."""
    rng = np.random.RandomState(seed)

    def draw(slot: TensorSpec, floats_are_ids: bool) -> Array:
        free = _IMAGE_SIDE if len(slot.shape) == 4 else _LENGTH
        shape = [size or (free if axis else _BATCH) for axis, size in enumerate(slot.shape)]
        if slot.dtype == "string":
            raise needs_inputs("The model takes strings")
        if "float" in slot.dtype and not floats_are_ids:
            return rng.normal(size=shape).astype("float32")
        high = 256 if slot.dtype == "uint8" else 2 if slot.dtype == "bool" else vocabulary or 2
        dtype = "float32" if "float" in slot.dtype else slot.dtype
        return np.asarray(rng.randint(high, size=shape)).astype(dtype)

    has_ints = any("int" in slot.dtype for _, slot in leaves(slots))
    for floats_are_ids in (True, False) if vocabulary and not has_ints else (False, True):
        yield map_leaves(lambda _, slot: draw(slot, floats_are_ids), slots)  # noqa: B023


def needs_inputs(cause: str) -> ConformanceError:
    hint = "Give a batch: --inputs batch.npz, or conformance.check(model, inputs)."
    return ConformanceError("missing-inputs", f"{cause.rstrip('.')}.", hint)


def _names(keys: Any) -> str:
    return ", ".join(map(str, keys))


def _bad(message: str, hint: str) -> ConformanceError:
    return ConformanceError("bad-inputs", message, hint)
