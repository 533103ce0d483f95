"""Choose the variables to move off their initial values, and move them as a training could."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Collection, NamedTuple

import numpy as np

from conformance.backends.protocol import VARIABLE, Call, Run, State, Variable
from conformance.core.policies import FLOAT32
from conformance.execution.builds import Builds
from conformance.execution.invocations import REFERENCE, Invocation, attempting
from conformance.numerics import Array
from conformance.numerics.batches import random_state
from conformance.numerics.distance import all_finite, finite_entries, is_float, rms
from conformance.numerics.noise import Noise
from conformance.numerics.weights import has_pattern, is_tiny, moved

TRAINING_CALLS = 200  # running statistics go where this many would take them
_OFF_COURSE = 0.01


class Move(NamedTuple):
    weights: tuple[str, ...]
    statistics: tuple[str, ...] = ()  # variables that the target updates itself
    cautious: bool = False  # as in `numerics.weights.change_of`

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.weights, *self.statistics)

    def without(self, names: Collection[str]) -> Move:
        weights = tuple(name for name in self.weights if name not in names)
        statistics = tuple(name for name in self.statistics if name not in names)
        return Move(weights, statistics, self.cautious)


def planned_move(builds: Builds, in_training: Run) -> Move:
    """All of a fresh target moves. Of a trained one, only the weights that are still untrained.

    Biases and gains start from constants, so one without a pattern is the sign of a training.
    """
    inputs = (x.values for x in builds.batch(FLOAT32).inputs if x.is_float)
    magnitude = max([1.0, *(rms(finite_entries(values)) for values in inputs)])
    variables = [v for v in builds.state.variables if _can_move(v)]
    # Zeros come first, since a message names only a few.
    weights = sorted((v for v in variables if v.trainable), key=lambda v: not is_tiny(v.values))
    vectors = (v.values for v in weights if v.values.ndim <= 1)
    is_trained = any(not has_pattern(v) and not is_tiny(v * magnitude) for v in vectors)

    def moves(values: Array) -> bool:
        suits_large_inputs = is_tiny(values) and not is_tiny(values * magnitude)
        return not suits_large_inputs and (not is_trained or has_pattern(values))

    def is_updated(v: Variable) -> bool:
        return not np.array_equal(in_training.outputs.get(VARIABLE + v.name, v.values), v.values)

    return Move(
        tuple(v.name for v in weights if moves(v.values)),
        () if is_trained else tuple(v.name for v in variables if is_updated(v)),
    )


def biases_of_kernels(state: State) -> set[str]:
    """The zeros that have an entry for each output of a kernel in the same layer."""
    kernels = [v for v in state.variables if v.trainable and v.values.ndim > 1]
    outputs = {
        (kernel.name.rpartition(".")[0], int(np.prod(kernel.values.shape[-axes:])))
        for kernel in kernels
        for axes in (1, 2)  # the second is for heads, and for a depthwise kernel
        if kernel.values.ndim > axes and kernel.values.any()
    }
    zeros = (v for v in state.variables if v.trainable and not v.values.any())
    return {v.name for v in zeros if (v.name.rpartition(".")[0], v.values.size) in outputs}


def _can_move(variable: Variable) -> bool:
    values = variable.values
    return is_float(values) and values.size > 0 and all_finite(values)


def moved_state(builds: Builds, move: Move) -> State:
    """Raises a `Crash` of the float32 instance if a constraint or a training call does."""
    instance = builds.instance(REFERENCE)
    call = Call(builds.batch(FLOAT32), builds.state, True, Noise(builds.seed("noise")))

    def moving(variable: Variable) -> Variable:
        if variable.name not in move.weights:
            return variable
        rng = random_state(builds.settings.seed, f"move {variable.name}")
        constrain = partial(instance.constrained, variable.name)
        return variable._replace(values=moved(variable.values, rng, move.cautious, constrain))

    def after_a_call(state: State) -> State:
        outputs = instance.run(replace(call, state=state)).outputs
        return _with(state, {name: outputs[VARIABLE + name] for name in move.statistics})

    with attempting(Invocation(REFERENCE, call)):
        instance.load(call)  # a constraint may read the other weights
        start = State(tuple(map(moving, builds.state.variables)))
        if not move.statistics:
            return start
        once = after_a_call(start)
        histories = zip(start.variables, once.variables, after_a_call(once).variables)
    wanted = (history for history in histories if history[0].name in move.statistics)
    return _with(start, {h[0].name: _extrapolated(*(v.values for v in h)) for h in wanted})


def _with(state: State, values: dict[str, Array]) -> State:
    return State(tuple(v._replace(values=values.get(v.name, v.values)) for v in state.variables))


def _extrapolated(start: Array, once: Array, twice: Array) -> Array:
    """Each step of a moving average is a fixed share of the last, so two steps tell the rest.

    A variable that goes another way stays where the two calls have left it.
    """
    if not start.shape == once.shape == twice.shape:
        return twice
    first, second = (np.subtract(b, a, dtype="float64") for a, b in ((start, once), (once, twice)))
    share = np.sum(first * second) / np.sum(first * first) if first.any() else 0.0
    if not (
        0 < share < 1 + _OFF_COURSE and rms(second - share * first) <= _OFF_COURSE * rms(first)
    ):
        return twice
    end = start + first * np.sum(min(share, 1.0) ** np.arange(TRAINING_CALLS))
    # Rounding must not carry a variance that is on its way to zero below it.
    if min(start.min(), twice.min()) >= 0:
        end = np.maximum(end, 0)
    return np.asarray(end, start.dtype)
