"""Train under one setup, and judge the run."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Sequence

from conformance.backends import optimizers
from conformance.backends.fitting import Trainee
from conformance.backends.predicting import Predictor
from conformance.backends.protocol import State, TargetRaised
from conformance.core.policies import FLOAT32, POLICY
from conformance.diagnosis.steps import LEAST_SCALE
from conformance.model_check.raw_values import Feature
from conformance.model_check.training import features, foresight, symptoms
from conformance.model_check.training.experiment import Evaluation, Experiment, Run, Setup
from conformance.model_check.training.symptoms import Symptom
from conformance.models.layers import NARROW, policy_of, sublayers


@dataclass(eq=False)
class Trial:
    setup: Setup
    symptom: Symptom | None = None
    run: Run | None = None  # None if the model could not be made
    is_mixed: bool = True  # whether any innermost layer takes the policy
    has_fixed_scale: bool = False
    harmless: Sequence[Feature] = ()  # features that it rounds, to no effect
    unscaled: list[str] = field(default_factory=list)  # optimizers that lack a loss scale

    @property
    def share_16bit(self) -> float | None:
        work = self.run.history.work if self.run else {}
        total = sum(work.values())
        return 1 - work.get(FLOAT32, 0) / total if total else None


class Trials:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.done: dict[Setup, Trial] = {}

    def __getitem__(self, setup: Setup) -> Trial:
        if setup not in self.done:
            trial = self.done[setup] = Trial(setup)
            try:
                trial.symptom = self._judge(trial, self.experiment.new_trainee(setup))
            except TargetRaised as raised:
                trial.symptom = Symptom(
                    "", raised=raised, batch=trial.run and trial.run.history.batch
                )
            if trial.run is not None:  # a large model's weights would add up
                trial.run.history.weights, trial.run.history.checkpoints = self.experiment.start, {}
        return self.done[setup]

    @cached_property
    def _ahead(self) -> State | None:
        return foresight.destination(self.experiment)

    def _judge(self, trial: Trial, trainee: Trainee) -> Symptom | None:
        experiment, setup = self.experiment, trial.setup
        trial.has_fixed_scale = any(map(optimizers.has_fixed_scale, trainee.optimizers.values()))
        if POLICY[setup.policy].needs_loss_scaling:
            held = trainee.optimizers.items()
            trial.unscaled = [name for name, each in held if not optimizers.scales_loss(each)]
        history = experiment.train(trainee)
        trial.run = Run(history, Evaluation({}))
        inner = (layer for layer in sublayers(trainee.model).values() if len(sublayers(layer)) == 1)
        trial.is_mixed = any(policy_of(layer) in NARROW for layer in inner) or bool(
            trial.share_16bit
        )
        predictor, broken = experiment.predictor and Predictor(trainee), symptoms.breakdown(history)
        try:
            if predictor is not None and broken is not None:
                predictor.predict(experiment.sample[0])
            elif broken is None:
                trial.run = Run(history, experiment.evaluate(predictor, history.weights))
        except TargetRaised:
            if broken is None:
                raise
            return broken
        broken = symptoms.wrong_first_step(history, experiment.reference.history) or broken
        # What the data itself causes comes first: it explains whatever else has gone wrong.
        if predictor is not None:
            harmful, trial.harmless = features.rounded_features(experiment, predictor)
            if harmful:
                return features.of_features(experiment, harmful)
            broken = features.of_labels(experiment, predictor) or broken
        found = (
            broken
            or symptoms.poisoned_batch(trainee, history)
            or symptoms.small_updates(history, experiment.reference.history)
            or symptoms.shortfall(experiment, setup, trial.run)
        )
        if found is None and POLICY[setup.policy].needs_loss_scaling:
            found = foresight.overflow_ahead(experiment, trainee, history, self._ahead)
            if found is None and not trial.unscaled and self._passes_over_its_scale(trainee):
                trial.unscaled = list(trainee.optimizers)
        return found

    def _passes_over_its_scale(self, trainee: Trainee) -> bool:
        """On Keras 2, a step can neither scale nor unscale, and still apply true gradients."""
        if not trainee.has_own_step or self.experiment.backend.adapter.optimizers_unscale:
            return False
        losses = []
        for each in (trainee, self.experiment.trainee):
            each.load(self.experiment.start)
            losses.append(
                [abs(e.loss) for e in each.step(self.experiment.batches[0])[1] if not e.optimizer]
            )
        is_scaled = all(found > LEAST_SCALE * wanted for found, wanted in zip(*losses))
        is_low = min(trainee.loss_scales().values(), default=1) < 2 * LEAST_SCALE
        return not is_scaled and not is_low
