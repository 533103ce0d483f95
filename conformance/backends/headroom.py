"""How large and how small each layer's numbers are in a live model, which is left as it was."""

from __future__ import annotations

import math
import random
import threading
import weakref
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Hashable, Iterable, Iterator, NamedTuple

import numpy as np

from conformance.backends.listening import watching_calls
from conformance.backends.live import Program, live
from conformance.backends.outputs import outputs_in
from conformance.backends.patching import patched
from conformance.backends.selection import keras_adapter
from conformance.backends.tensors import dtype_of, is_dense, is_tensor, shape_of, to_numpy
from conformance.core.errors import ignoring_warnings
from conformance.core.policies import FLOAT32
from conformance.core.trees import leaves, map_leaves
from conformance.numerics import Array
from conformance.numerics.formats import SIXTEEN_BIT, format_of

_KEPT_PROGRAMS = 4  # for each model
_programs: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()

# A tensor's layer and dtype, and what `Live.summary` makes of it.
_Found = Iterable["tuple[str, str, Any]"]


class Reading(NamedTuple):
    dtype: str
    largest: float  # of the finite magnitudes
    underflow: float  # a share of the values that are not truly zero
    is_output: bool = False  # whether its largest value is also the largest that the model returns


def largest_activations(model: Any, inputs: Any) -> dict[str, float]:
    """By layer path: the largest finite magnitude in its float outputs, in one training call.

    Layers come in the order in which they finish. Those inside a traced loop are left out.
    """
    largest: dict[str, float] = {}
    for (path, _), row in _activations(model, inputs).items():
        largest[path] = max(largest.get(path, 0.0), float(row[0]))
    return largest


def narrow_activations(model: Any, inputs: Any) -> dict[str, Reading]:
    """Of the 16-bit outputs. `underflow` is the share below the smallest normal number."""
    found = _activations(model, inputs)
    returned = {row[0] for (path, _), row in found.items() if not path}
    return {
        path: Reading(dtype, float(largest), float(tiny / max(nonzero, 1)), largest in returned)
        for (path, dtype), (largest, nonzero, tiny) in found.items()
        if dtype in SIXTEEN_BIT
    }


def scaled_gradients(model: Any, batch: Any, scale: float) -> dict[str, Reading]:
    """Of the compiled loss, for the weights of each 16-bit layer.

    `underflow` is the share that is zero at this scale, and not zero at the highest that fits.
    """
    adapter = keras_adapter()
    owners = {
        id(variable): (path, layer.compute_dtype, variable)
        for path, layer in _layers(model).items()  # an inner layer replaces its parent
        for variable in layer.trainable_weights
    }
    narrow = [owner for owner in owners.values() if owner[1] in SIXTEEN_BIT]
    if not narrow:
        return {}

    def find(arguments: Any) -> _Found:
        (x, y, weights), factor = arguments

        def loss() -> Any:
            total = adapter.compiled_loss(model, x, y, model(x, training=True), weights)
            return adapter.cast(total, FLOAT32) * factor

        gradients = live().gradients(loss, [variable for _, _, variable in narrow])
        for (path, dtype, _), gradient in zip(narrow, gradients):
            if gradient is not None:
                yield _summary(path, dtype, gradient)

    def at(factor: float) -> dict[tuple[str, str], Array]:
        parts = adapter.keras.utils.unpack_x_y_sample_weight(batch)
        return _measured(model, "gradients", find, (parts, np.asarray(factor, FLOAT32)))

    found = raised = at(scale)
    peak = max((row[0] for row in found.values()), default=0.0)
    room = format_of("float16").largest / max(float(peak), 1e-30)
    if room >= 8 and any(dtype == "float16" for _, dtype in found):
        raised = at(scale * 2.0 ** min(int(math.log2(room)) - 2, 24))
    return {
        path: Reading(dtype, float(largest), _lost(nonzero, raised[path, dtype][1]))
        for (path, dtype), (largest, nonzero, _) in found.items()
    }


def _lost(nonzero: float, at_best: float) -> float:
    return float(1 - nonzero / at_best) if at_best > nonzero else 0.0


def _activations(model: Any, inputs: Any) -> dict[tuple[str, str], Array]:
    def find(inputs: Any) -> _Found:
        paths = {id(layer): path for path, layer in _layers(model).items()}
        found: list[tuple[str, str, Any]] = []
        place = (threading.get_ident(), live().scope())

        def note(path: str, outputs: Any) -> None:
            for _, tensor, _ in outputs_in(outputs):
                dtype = keras_adapter().float_dtype(tensor)
                if dtype is not None and is_dense(tensor):
                    found.append(_summary(path, dtype, tensor))

        def listen(layer: Any, args: Any, kwargs: Any) -> Callable[[Any], None] | None:
            if id(layer) not in paths or (threading.get_ident(), live().scope()) != place:
                return None
            return lambda outputs: note(paths[id(layer)], outputs)

        with watching_calls(listen):
            model(inputs, training=True)
        return found

    return _measured(model, "activations", find, inputs)


def _layers(model: Any) -> dict[str, Any]:
    adapter = keras_adapter()
    return {path: part for path, part in adapter.walk(model) if adapter.is_layer(part)}


def _summary(path: str, dtype: str, tensor: Any) -> tuple[str, str, Any]:
    tiny = format_of(dtype if dtype in SIXTEEN_BIT else FLOAT32).smallest_normal
    return path, dtype, live().summary(keras_adapter().value_of(tensor), tiny)


def signature_of(nest: Any) -> Hashable:
    """Arguments with the same signature share a compiled program."""
    return tuple(
        (name, shape_of(x), dtype_of(x)) if is_tensor(x) else (name, repr(x))
        for name, x in leaves(nest)
    )


def _measured(
    model: Any, kind: str, find: Callable[[Any], _Found], arguments: Any
) -> dict[tuple[str, str], Array]:
    """For each layer and dtype: the largest magnitude, and the nonzero and the tiny counts."""
    to_tensor = keras_adapter().to_tensor
    arguments = map_leaves(lambda _, x: to_tensor(x) if isinstance(x, np.ndarray) else x, arguments)
    programs, key = _programs.setdefault(model, {}), (kind, signature_of(arguments))
    names: list[tuple[str, str]] = []

    def summaries(arguments: Any) -> list[Any]:
        with _python_state_kept(model):
            found = list(find(arguments))
        names[:] = [(path, dtype) for path, dtype, _ in found]
        return [summary for _, _, summary in found]

    program: Program
    with keras_adapter().isolated(), ignoring_warnings():
        if key in programs:
            program, names = programs[key]
        else:
            program = live().stateless(summaries, model, arguments)
        rows = to_numpy(program(arguments))
    if live().compiles:  # otherwise the program holds the model, which would never be freed
        programs[key] = (program, names)
        if len(programs) > _KEPT_PROGRAMS:
            del programs[next(iter(programs))]
    merged: dict[tuple[str, str], Array] = {}
    for name, row in zip(names, rows):
        before = merged.get(name, np.zeros(3))
        merged[name] = np.array([max(before[0], row[0]), *(before[1:] + row[1:])])
    return merged


@contextmanager
def _python_state_kept(model: Any) -> Iterator[None]:
    """A call may count in an attribute, as Keras 2 does for seeds, or draw in Python."""
    layers = list(_layers(model).values())
    holders = [vars(x) for x in (*layers, *keras_adapter().seed_holders(layers))]
    counters = [{k: v for k, v in held.items() if type(v) in (int, float)} for held in holders]
    try:
        with private_draws():
            yield
    finally:
        for held, before in zip(holders, counters):
            held.update(before)


@contextmanager
def private_draws() -> Iterator[None]:
    """This thread draws from streams of its own.

    To save and restore the global ones would repeat what a data loader's thread draws meanwhile.
    """
    thread = threading.get_ident()

    def either(own: Any, native: Any) -> Any:
        return lambda *a, **k: (own if threading.get_ident() == thread else native)(*a, **k)

    with ExitStack() as stack:
        for module, stream in ((random, random.Random(0)), (np.random, np.random.RandomState(0))):
            for name, native in list(vars(module).items()):
                if isinstance(getattr(native, "__self__", None), type(stream)):
                    own = getattr(stream, native.__name__)
                    stack.enter_context(patched(module, name, either(own, native)))
        yield
