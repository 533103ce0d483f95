"""Change a rejected guess's inputs in the way that its error message asks for."""

from __future__ import annotations

import inspect
import re
from dataclasses import replace
from typing import Any, Iterator

from conformance.discovery.scan.description import Description
from conformance.discovery.scan.guesses import ANY_KEY, BATCH, Guess, Shape, Tensor, complex_numbers

_SPARSE = re.compile(
    r"(?i)sparse ?(tensor|input|matri|adj)|(be|not) sparse|attribute '(indices|values|dense_shape)'"
)
_RAGGED = re.compile(
    r"(?i)ragged|attribute '(flat_values|row_\w+|value_rowids|nested_\w+|to_tensor)'"
)
_COMPLEX = re.compile(r"(?i)\bcomplex")
_BOOLEAN = re.compile(r"(?i)(expected|must)[^.]{0,30}\bbool")
_ONE_EXAMPLE = re.compile(r"(?i)batch[ _](size|dim\w*) (of|must be|to be|should be) (one|1)\b")
_SQUEEZED = re.compile(r"(?i)squeeze (?:dim\[|axis=)(\d)")
_TEXT = re.compile(r"\bstring\b")
_LARGEST_SIZE = 4100
_MOST_SIZES = 3


def of_another_kind(description: Description, guess: Guess, message: str) -> Iterator[Guess]:
    """The same shapes as sparse, ragged, complex or other tensors, or after a set-up method."""
    plain = [(name, t) for name, t in guess.tensors if not t.form and t.function != "mask"]
    if _SPARSE.search(message):
        matrices = [pair for pair in plain if pair[1].function == "ring"]
        for name, tensor in matrices or plain[::-1]:
            yield guess.with_tensor(name, replace(tensor, form="as_sparse"))
    if _RAGGED.search(message):
        yield guess.map_tensors(lambda _, t: as_ragged(t))
        yield from (guess.with_tensor(name, as_ragged(tensor)) for name, tensor in plain)
    if _COMPLEX.search(message):
        yield guess.map_tensors(lambda _, t: as_complex(t))
        yield from (guess.with_tensor(name, as_complex(tensor)) for name, tensor in plain)
    if _BOOLEAN.search(message):
        yield from (guess.with_tensor(name, _as_mask(tensor)) for name, tensor in plain[:0:-1])
        yield guess.map_tensors(lambda _, t: _as_mask(t))
    if _ONE_EXAMPLE.search(message):
        yield guess.map_tensors(lambda _, t: _with_one(t, 0) if t.shape[:1] == (BATCH,) else t)
    for axis in map(int, _SQUEEZED.findall(message)):
        yield guess.map_tensors(lambda _, t, axis=axis: _with_one(t, axis))  # type: ignore[misc]
    if "int64" in message:
        yield guess.map_tensors(lambda _, t: _as_int64(t))
    if _TEXT.search(message):
        name = next(guess.tensors)[0]
        yield from (guess.with_tensor(name, Tensor("sentences", s)) for s in [(BATCH,), (BATCH, 1)])
    if not guess.set_up:
        named = re.findall(r"`\.?(\w+)(?:\(\w*\))?`|\b(\w+)\(\w*\)", message)
        for method in dict.fromkeys([*map("".join, named), "adapt"]):
            if takes_sample_data(description.cls, method):
                yield replace(guess, set_up=method)


def of_another_size(guess: Guess, message: str) -> Iterator[Guess]:
    """Put each number that the message has and the inputs lack in the place of one of theirs."""
    numbers = [int(text) for text in re.findall(r"(?<![\w.-])\d+(?![\w.]\w)", message)]
    ours = {size for _, tensor in guess.tensors for size in tensor.shape}
    wanted = [n for n in dict.fromkeys(numbers) if n not in ours and 0 < n <= _LARGEST_SIZE]
    for new in wanted[:_MOST_SIZES]:
        for name, tensor in list(guess.tensors)[:3]:
            for axis in reversed(range(1, len(tensor.shape))):
                old = tensor.shape[axis]
                if tensor.is_fixed or (old not in numbers and axis < len(tensor.shape) - 1):
                    continue
                yield guess.map_tensors(lambda _, t, old=old, new=new: _resized(t, old, new))  # type: ignore[misc]
                shape = (*tensor.shape[:axis], new, *tensor.shape[axis + 1 :])
                yield guess.with_tensor(name, replace(tensor, shape=shape))


def with_missing_key(guess: Guess, key: str) -> Guess:
    """Each dict among the inputs gets the key, with a value like its others."""

    def filled(tree: Any) -> Any:
        if isinstance(tree, dict) and tree:
            kept = {name: value for name, value in tree.items() if name != ANY_KEY}
            return {**kept, key: kept.get(key, next(iter(tree.values())))}
        return type(tree)(map(filled, tree)) if isinstance(tree, (list, tuple)) else tree

    kwargs = {name: filled(value) for name, value in guess.kwargs.items()}
    return replace(guess, inputs=filled(guess.inputs), kwargs=kwargs)


def shapes_in(message: str) -> list[Shape]:
    found = re.findall(r"[(\[](\d+(?:, ?\d+)+)[)\]]", message)
    return list(dict.fromkeys(tuple(map(int, text.split(","))) for text in found))


def takes_sample_data(cls: type, name: str) -> bool:
    """Whether it is a public method, not one of every layer, that needs one argument: the data."""
    method = getattr(cls, name, None)
    is_usual = name in ("call", "build", "fit", "predict") or re.match(r"_|[gs]et_|save|load", name)
    if is_usual or not inspect.isfunction(method):
        return False
    parameters = list(inspect.signature(method).parameters.values())[1:]
    required = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return len(required) == 1 and not re.search(r"shape|config|path|file|dir|name", required[0])


def as_ragged(tensor: Tensor) -> Tensor:
    return tensor if tensor.form or len(tensor.shape) < 2 else replace(tensor, form="as_ragged")


def as_complex(tensor: Tensor) -> Tensor:
    is_real = tensor.function == "floats" and not tensor.form
    return complex_numbers(tensor.shape) if is_real else tensor


def _with_one(tensor: Tensor, axis: int) -> Tensor:
    if axis >= len(tensor.shape) or (tensor.is_fixed and axis >= len(tensor.shape) - 2):
        return tensor
    return replace(tensor, shape=(*tensor.shape[:axis], 1, *tensor.shape[axis + 1 :]))


def _as_mask(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_fixed else Tensor("mask", tensor.shape)


def _as_int64(tensor: Tensor) -> Tensor:
    if tensor.function != "ints" or "dtype" in tensor.details:
        return tensor
    return tensor.with_detail('dtype="int64"')


def _resized(tensor: Tensor, old: int, new: int) -> Tensor:
    sizes = (new if size == old else size for size in tensor.shape[1:])
    return tensor if tensor.is_fixed else replace(tensor, shape=(tensor.shape[0], *sizes))
