"""A model with its data, and the float32 training that every other one is compared with."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from functools import partial
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from conformance.backends import optimizers
from conformance.backends.backend import Backend
from conformance.backends.fitting import Trainee
from conformance.backends.predicting import Prediction, Predictor
from conformance.backends.protocol import State, TargetRaised
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32, MIXED_BFLOAT16
from conformance.core.trees import leaves
from conformance.core.wording import describe_cause
from conformance.execution.histories import History, Logs, epoch_length, logs_at, train
from conformance.model_check.training.data import FEWEST_STEPS, Data, bad_data, parts_of
from conformance.models.compiling import Trainable
from conformance.models.layers import is_graph
from conformance.models.rebuilding import calling_with, cannot_rebuild
from conformance.numerics.formats import format_of

_MOST_STEPS = 200
_WORK = 7e9  # multiplications in all the forward passes of a run, unless `steps` is given
_WORK_FOR_A_VARIABLE = 7e5  # what its ops cost beside their arithmetic
_SCORED_BATCHES = 8
_MOST_PREDICTED = 2**25  # values


class Setup(NamedTuple):
    policy: str
    kept: tuple[str, ...] = ()  # the names of layers to run in float32
    scale: float | None = None  # a loss scale that stands in for the step's own


class Evaluation(NamedTuple):
    """What float32 makes of a trained model."""

    scores: Logs
    predictions: Sequence[Prediction] = ()


class Run(NamedTuple):
    history: History
    evaluation: Evaluation


class Experiment:
    """All of it runs in `isolated()`."""

    def __init__(
        self,
        backend: Backend,
        trainable: Trainable,
        data: Data,
        steps: int | None,
        seed: int,
        announce: Callable[[str], None],
    ) -> None:
        self.backend, self.data, self.announce = backend, data, announce
        self._first_call = calling_with(parts_of(data.batches[0])[0])
        self.trainable = trainable.built(self._first_call)
        model = self.trainable.original.model
        self.needs_a_call = backend.adapter.has_call(model) and (
            self.trainable is not trainable or not is_graph(model)
        )
        self._seed, self._wraps_optimizer = seed, False
        self._reruns: list[Run] = []
        try:
            self._train_reference(steps)
        except TargetRaised as raised:
            problem = f"In float32, fit() raises {describe_cause(raised.error)}"
            hint = "Make model.fit() run on this data first: precision is not the cause."
            raise bad_data(problem, hint) from raised.error

    def _train_reference(self, steps: int | None) -> None:
        self.trainee = self.new_trainee(Setup(FLOAT32))
        self.start = self.trainee.weights()
        self.predictor: Predictor | None = None
        self.scored = self.data.alike(_SCORED_BATCHES)
        # A step of the model's own may call it in a way that we cannot know.
        with suppress(TargetRaised):
            if self.trainee.has_call:
                predictor = Predictor(self.trainee)
                first = predictor.predict(parts_of(self.scored[0])[0])
                size = sum(values.size for values in first.values.values())
                self.predictor = predictor if size else None
                self.scored = self.scored[: max(_MOST_PREDICTED // max(size, 1), 1)]
        self.batches = self.data.steps(steps or self._affordable_steps())
        self.scored = self.scored[: max(len(self.batches) // 5, 1)]
        self.announce(f"Training {len(self.batches)} steps in float32")
        history = train(self.trainee, self.start, self.batches)
        if history.raised is not None:
            # Keras 2's usual step for float16 needs methods that only the wrapper has.
            if self._wraps_optimizer or not isinstance(history.raised.error, AttributeError):
                raise history.raised
            self._wraps_optimizer = True
            return self._train_reference(steps)
        self.reference = Run(history, self.evaluate(self.predictor, history.weights))
        self.untrained = self.evaluate(self.predictor, self.start).scores
        self.blind = self._without_information(self.reference.evaluation.predictions)

    def _affordable_steps(self) -> int:
        sizes = [variable.values.size for variable in self.start.variables]
        x = [a for _, a in leaves(parts_of(self.scored[0])[0]) if isinstance(a, np.ndarray)]
        positions = max((a.size // a.shape[-1] for a in x if a.size and a.ndim), default=1)
        work = self.predictor.work if self.predictor else sum(sizes) * positions
        steps = _WORK / (work + sum(sizes) + _WORK_FOR_A_VARIABLE * len(sizes) + 1)
        steps = int(np.clip(steps, FEWEST_STEPS, _MOST_STEPS))
        return steps - steps % epoch_length(steps)

    def new_trainee(self, setup: Setup) -> Trainee:
        def build() -> Any:
            try:
                model = self.trainable.build(setup.kept, self._first_call)
            except Exception as error:
                if setup.policy != FLOAT32 or isinstance(error, ConformanceError):
                    raise
                cause = f"Making a copy raises {describe_cause(error)}"
                raise cannot_rebuild(cause) from error
            if self._wraps_optimizer and setup.policy == FLOAT32:
                model.optimizer = optimizers.with_loss_scaling(model.optimizer)
            return model

        return Trainee(
            self.backend, build, setup.policy, self.data.batches, self._seed, setup.scale
        )

    def train(self, trainee: Trainee, attempt: int = 0, careful: bool = False) -> History:
        """Each later attempt starts one roundoff away, which shows how far chance moves a run."""
        rng = np.random.RandomState([self._seed, attempt])
        nudge = partial(format_of(MIXED_BFLOAT16).perturb, rng=rng)
        start = self.start.map(nudge) if attempt else self.start
        return train(trainee, start, self.batches, self.reference.history.excused, careful)

    def run(self, setup: Setup, attempt: int) -> Run:
        trainee = self.new_trainee(setup)
        history = self.train(trainee, attempt)
        if history.raised is not None or history.non_finite is not None:
            return Run(history, Evaluation({}))
        run = Run(history, self.evaluate(self.predictor and Predictor(trainee), history.weights))
        history.weights, history.checkpoints = self.start, {}  # only its figures are read
        history.start = self.start
        return run

    def reruns(self, count: int) -> list[Run]:
        """The reference, and that many more float32 runs."""
        while len(self._reruns) < count:
            self.announce("Training in float32 again, to see its own spread")
            self._reruns.append(self.run(Setup(FLOAT32), len(self._reruns) + 1))
        return [self.reference, *self._reruns[:count]]

    def evaluate(self, predictor: Predictor | None, weights: State) -> Evaluation:
        """Without a compiled loss, the scores are what the float32 step logs at these weights."""
        predictions: list[Prediction] = []
        scores: Logs = {}
        if predictor is not None:
            predictor.trainee.load(weights)
            predictions = [predictor.predict(parts_of(batch)[0]) for batch in self.scored]
            scores = self.score(predictions)
        if not scores:
            logs = logs_at(self.trainee, itertools.repeat(weights), self.scored)
            scores = {key: float(np.mean([x.get(key, math.nan) for x in logs])) for key in logs[0]}
        return Evaluation(scores, predictions)

    def score(self, predictions: Sequence[Prediction], batches: Sequence[Any] = ()) -> Logs:
        """By the compiled loss and metrics, in float32. Empty if they cannot be used that way."""
        with suppress(TargetRaised):
            if self.predictor is not None and predictions:
                return self.predictor.score(batches or self.scored, predictions)
        return {}

    def _without_information(self, predictions: Sequence[Prediction]) -> Logs:
        """The scores when each example gets the mean prediction."""

        def mean(values: Any) -> Any:
            return (
                np.zeros_like(values) + values.mean(0).astype(values.dtype)
                if values.ndim
                else values
            )

        flat = [p._replace(values={k: mean(v) for k, v in p.values.items()}) for p in predictions]
        return self.score(flat)

    @property
    def sample(self) -> tuple[Any, Any, Any]:
        """The inputs, labels and sample weights of the first batch."""
        return parts_of(self.scored[0])
