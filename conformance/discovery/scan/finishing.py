"""Try a guess that runs in the harness itself, to choose its dtypes, magnitude and sizes."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import Iterator, NamedTuple

import numpy as np

from conformance.backends import load_backend
from conformance.backends.protocol import Run, Unavailable
from conformance.backends.trace import Trace
from conformance.checks.verdicts import Judge
from conformance.core.policies import FLOAT32, MIXED_POLICIES
from conformance.core.settings import Settings
from conformance.discovery.scan.description import Description, Parameter
from conformance.discovery.scan.evaluation import Evaluator, Rejected
from conformance.discovery.scan.guesses import BATCH, STEPS, Free, Guess, Tensor
from conformance.discovery.scan.other_inputs import FRACTIONS, LABELS, MASK_DTYPES, STATES
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE, Crash, Invocation
from conformance.execution.session import TargetSession
from conformance.numerics.batches import Variation
from conformance.results.cells import FAIL, WARN

_COMPUTE, _FLOAT32 = 'dtype="compute"', 'dtype="float32"'
# A size grows no further than this much work for one call, which keeps `stress` to seconds.
_MOST_ELEMENTS, _MOST_OPS, _MOST_MULTIPLICATIONS = 5e7, 3000, 4e8
_SATURATION_DRAWS = 4
_SURELY_CHEAP = 1 / 16  # of those, up to which a call is measured, and not estimated


class _Trouble(NamedTuple):
    """How badly the first checks go, worst field first."""

    forward_failures: int
    input_failures: int
    input_warnings: int


class Finisher:
    def __init__(self, description: Description, evaluator: Evaluator) -> None:
        self._description, self._evaluator = description, evaluator
        self._settings = Settings(device="cpu")
        self._backend = load_backend(self._settings)

    def without_saturation(self, guess: Guess) -> Guess:
        """A tanh or a sigmoid that guessed inputs drive to 1 has no gradient left in 16 bits."""

        def smaller(_: str, tensor: Tensor) -> Tensor:
            is_plain = tensor.function == "floats" and not tensor.details
            return tensor.with_detail("std=0.1") if is_plain else tensor

        other = guess.map_tensors(smaller)
        helps = other != guess and self._saturates(guess) and not self._saturates(other)
        return other if helps and self._runs(other) else guess

    def with_working_dtypes(self, guess: Guess) -> tuple[Guess, list[str]]:
        """A guessed dtype must not cause a failure. The notes say which ones would have."""
        notes, trouble = [], None
        for argument in dict.fromkeys(_argument_of(name) for name, _ in guess.tensors):
            for dtype, other in self._other_dtypes(guess, argument):
                trouble = trouble or self._trouble(guess)
                if any(trouble) and self._runs(other) and self._trouble(other) < trouble:
                    guess, trouble = other, self._trouble(other)
                    name = self._parameter(argument).name
                    notes.append(
                        f"`{name}` is given as {dtype}, since another dtype raises or breaks."
                    )
        return guess, notes[-1:]

    def with_free_size(self, guess: Guess) -> Guess:
        """Let `stress` grow an image, a sequence or a batch to an ordinary size, if it can."""
        if any(tensor.is_fixed for _, tensor in guess.tensors):
            return guess
        for size, batch in _sizes_to_free(guess.first):
            freed = _freed(guess, size, batch)
            most = self._largest_affordable(freed, size)
            if most is None:
                break
            if most > size:
                shrinks = size.least < size and not self._is_emptied(freed, size)
                least = size.least if shrinks else int(size)
                return _freed(guess, Free.of(size.name, size, least, most), batch)
        return guess

    def _parameter(self, argument: str) -> Parameter:
        position = re.fullmatch(r"inputs\[(\d+)\]", argument)
        named = (p for p in self._description.call if p.name == argument)
        return self._description.tensors[int(position[1])] if position else next(named)

    def _other_dtypes(self, guess: Guess, argument: str) -> Iterator[tuple[str, Guess]]:
        """Other layers hand on the compute dtype. Masks and data can come in float32 too."""
        parameter = self._parameter(argument)
        is_first = parameter is self._description.tensors[0]
        is_data = parameter.is_named(f"{FRACTIONS}|{LABELS}") and not parameter.is_named(".*pred.*")
        is_guessed = is_data or not parameter.is_required or parameter.is_named(STATES)

        def changed(name: str, tensor: Tensor, dtype: str) -> Tensor:
            if _argument_of(name) != argument:
                return tensor
            if tensor.function == "mask":
                return replace(tensor, details=dtype)
            if is_first or tensor.form or dtype not in (_COMPUTE, _FLOAT32):
                return tensor
            if tensor.function in ("ring", "np.eye") and dtype == _FLOAT32:
                return replace(tensor, form="as_float32")
            if tensor.function == "floats" and (is_data or (is_guessed and dtype == _COMPUTE)):
                return tensor.with_detail(dtype)
            return tensor

        for dtype in (*MASK_DTYPES, _FLOAT32):
            other = guess.map_tensors(lambda name, t, dtype=dtype: changed(name, t, dtype))  # type: ignore[misc]
            if other != guess:
                name = dtype.partition("=")[2].strip('"') or "bool"
                yield "the compute dtype" if name == "compute" else name, other

    def _runs(self, guess: Guess) -> bool:
        try:
            self._evaluator.call(guess)
        except Rejected:
            return False
        return True

    def _session(self, guess: Guess) -> TargetSession:
        return TargetSession(Builds(self._evaluator.target(guess), self._backend, self._settings))

    def _saturates(self, guess: Guess) -> bool:
        session = self._session(guess)
        with self._backend.isolated(), suppress(Crash, Unavailable):
            for draw in range(_SATURATION_DRAWS):
                run = session.run(Invocation(REFERENCE, session.call(FLOAT32, True, draw)))
                sizes = np.abs(np.float32(next(iter(run.outputs.values()), 0)))
                if sizes.max(initial=0) > 1:
                    break
                if np.mean(sizes > 0.999) > 0.5:
                    return True
        return False

    def _trouble(self, guess: Guess) -> _Trouble:
        with self._backend.isolated():
            judge = Judge(self._session(guess))
            forward, inputs = (
                [judge.outcome(check, policy).status for policy in MIXED_POLICIES]
                for check in ("forward", "inputs")
            )
        return _Trouble(forward.count(FAIL), inputs.count(FAIL), inputs.count(WARN))

    def _is_emptied(self, guess: Guess, size: Free) -> bool:
        """Whether the least size leaves no output. Some kernels then crash, in float32 too."""
        session = self._session(guess)
        with self._backend.isolated(), suppress(Crash, Unavailable):
            outputs = _run_at(session, size.name, size.least).outputs
            return any(output.size == 0 for output in outputs.values())
        return False

    def _largest_affordable(self, guess: Guess, size: Free) -> int | None:
        """It doubles the size while the same weights fit, and counts work, since a clock varies.

        None if the call is too much work as it is.
        """
        session, value, growth = self._session(guess), int(size), 1.0
        with self._backend.isolated():
            cost = _cost(session, size.name, value)
            if 1 < cost < math.inf:
                return None
            while value < size.most and cost * growth <= 1:
                is_measured = value == size or cost * growth <= _SURELY_CHEAP
                larger = _cost(session, size.name, 2 * value) if is_measured else cost * growth
                if larger > 1:
                    break
                value, cost, growth = 2 * value, larger, larger / cost
        return min(value, size.most)


def _run_at(session: TargetSession, name: str, value: int, trace: Trace | None = None) -> Run:
    batch = session.batch(FLOAT32, Variation(sizes=((name, value),)))
    call = replace(session.call(FLOAT32, training=True), batch=batch)
    return session.run(Invocation(REFERENCE, call), trace)


def _cost(session: TargetSession, name: str, value: int) -> float:
    """The work of a call as a share of the most that is allowed, or inf if it raises."""
    trace = Trace()
    try:
        run = _run_at(session, name, value, trace)
    except (Crash, Unavailable):
        return math.inf
    elements = sum(math.prod(output.shape) for op in trace.ops for output in op.outputs)
    return max(
        elements / _MOST_ELEMENTS,
        (1 + len(trace.ops)) * session.backend.framework.eager_op_cost / _MOST_OPS,
        sum(run.matmul_work.values()) / _MOST_MULTIPLICATIONS,
    )


def _argument_of(tensor_name: str) -> str:
    return re.split(r"(?<!^inputs)\[", tensor_name)[0]


def _sizes_to_free(first: Tensor) -> Iterator[tuple[Free, int]]:
    """Each with the batch size to use. None goes down to 1, which few layers are meant for."""
    shape = first.shape
    is_channels_first = len(shape) > 3 and shape[-1] == shape[-2] != shape[1]
    middle = shape[-1] if is_channels_first or len(shape) == 2 else shape[min(1, len(shape) - 1)]
    if len(shape) > 3 and 1 < middle < 256:
        yield Free.of("side", middle, min(middle, 4), 256 if len(shape) == 4 else 64), 2
    elif len(shape) in (2, 3) and middle >= 1024:
        yield Free.of("samples", middle, middle, 65536), BATCH
    elif len(shape) in (2, 3) and middle == STEPS:
        # A layer that takes any rank then sees more entries than float16 can count.
        yield Free.of("length", middle, 2, 1024), BATCH
    if shape[0] == BATCH:
        yield Free.of("batch", BATCH, BATCH, 1024 if len(shape) < 4 else 64), BATCH
    elif shape[0] == STEPS:
        yield Free.of("rows", STEPS, STEPS, 1024), BATCH


def _freed(guess: Guess, size: Free, batch: int) -> Guess:
    first = guess.first.shape

    def free(_: str, tensor: Tensor) -> Tensor:
        shape = list(tensor.shape)
        if size.name in ("batch", "rows"):
            return replace(tensor, shape=(size if shape[0] == size else shape[0], *shape[1:]))
        # A last axis of features can have the size of an image's side by chance.
        has_features = tensor.function == "floats" and size.name == "side"
        is_last_free = not has_features or (len(shape) > 3 and first[-1] == first[-2] != first[1])
        for axis in range(len(shape) > 1, len(shape) - (not is_last_free)):
            shape[axis] = size if shape[axis] == size else shape[axis]
        shape[0] = batch if shape[0] == BATCH else shape[0]
        is_bound = tensor.counts_steps and size.name == "length"
        details = tensor.details.replace(f"high={STEPS}", f"high={size!r}")
        return replace(tensor, shape=tuple(shape), details=details if is_bound else tensor.details)

    return guess.map_tensors(free)
