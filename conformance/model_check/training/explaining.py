"""From a trial's symptom to its cause, a line of the user's own code, and layers to suspect."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple, Sequence

from conformance.backends.paths import innermost_known
from conformance.backends.protocol import TargetRaised
from conformance.backends.trace import Frame
from conformance.core.policies import FLOAT32
from conformance.core.wording import first_of
from conformance.diagnosis.crashes import explain_crash
from conformance.diagnosis.graph import Diagnosis
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.steps import explain_scaling, explain_step, scale_for_replay
from conformance.execution import invocations
from conformance.execution.invocations import Crash, Invocation
from conformance.execution.replay import StepReplay
from conformance.model_check.training.experiment import Experiment, Setup
from conformance.model_check.training.features import last_layers
from conformance.model_check.training.trials import Trial
from conformance.models.layers import sublayers
from conformance.results import causes
from conformance.results.cells import Location

_LAYER_CODE = f"{os.sep}layers{os.sep}"


class Explanation(NamedTuple):
    message: str
    cause: str
    location: Location | None
    evidence: str | None
    suspects: tuple[str, ...]  # paths of layers
    fix: str | None = None


class Explainer:
    def __init__(self, experiment: Experiment, locator: SourceLocator) -> None:
        self._experiment, self._locator = experiment, locator
        self._layers = sublayers(experiment.trainee.model)
        self._found: dict[Setup, Explanation] = {}

    def explain(self, trial: Trial) -> Explanation:
        if trial.setup not in self._found:
            self._found[trial.setup] = self._explain(trial)
        return self._found[trial.setup]

    def _explain(self, trial: Trial) -> Explanation:
        symptom, experiment = trial.symptom, self._experiment
        assert symptom is not None
        message, diagnosis = symptom.message, Diagnosis(None, ())
        if symptom.raised is not None:
            idle = StepReplay(experiment.trainee, experiment.trainee, experiment.start, None)
            setup = invocations.Setup(trial.setup.policy, fresh=True)
            crash = Crash(Invocation(setup, idle.invocation().call), symptom.raised)
            message, diagnosis = str(crash), explain_crash(crash, idle, self._locator)
        if not symptom.layers and trial.run is not None:
            with suppress(TargetRaised, Crash):  # it may not run eagerly
                diagnosis = self._replayed(trial) or diagnosis
        path = innermost_known(diagnosis.sublayer, self._layers)
        suspects = symptom.layers or ((path,) if path else last_layers(experiment))
        cause = diagnosis.cause or symptom.cause or causes.UNKNOWN
        evidence = diagnosis.evidence and self._locator.scrub(diagnosis.evidence)
        location = self._place(diagnosis.frames, path, suspects)
        fix = diagnosis.fix and self._locator.scrub(diagnosis.fix)
        if symptom.layers or (path and not self._is_own_line(diagnosis.frames, path)):
            names = [self._layers[path].name for path in suspects if path]
            fix = f"Keep {first_of(names, 3)} in float32." if names else None
        return Explanation(self._locator.scrub(message), cause, location, evidence, suspects, fix)

    def _replayed(self, trial: Trial) -> Diagnosis | None:
        experiment, symptom, setup = self._experiment, trial.symptom, trial.setup
        assert symptom is not None
        assert trial.run is not None
        weights, batch, history = symptom.weights, symptom.batch, trial.run.history
        if weights is None:
            if history.steps:
                history = experiment.train(experiment.new_trainee(setup), careful=True)
            weights, batch = history.weights, history.batch
        mixed = experiment.new_trainee(setup._replace(scale=1.0))
        replay = StepReplay(mixed, experiment.new_trainee(Setup(FLOAT32)), weights, batch)
        scale = scale_for_replay(history) if symptom.is_in_updates else 1.0
        return explain_step(replay, self._locator, scale)

    def explain_scaling(self, trial: Trial) -> Explanation:
        """For a trial whose symptom goes away when we scale the loss ourselves."""
        experiment, diagnosis = self._experiment, Diagnosis(None, ())
        assert trial.symptom is not None
        with suppress(TargetRaised, Crash):
            mixed = experiment.new_trainee(trial.setup)
            reference = experiment.new_trainee(Setup(FLOAT32))
            replay = StepReplay(mixed, reference, experiment.start, experiment.batches[0])
            diagnosis = (
                explain_scaling(replay, self._locator, list(mixed.loss_scales())) or diagnosis
            )
        if trial.has_fixed_scale:
            diagnosis = Diagnosis(None, (), "", "The loss scale is fixed, so it cannot adapt.")
        places = (diagnosis.frames, experiment.trainee.compiled_at)
        own = next(filter(self._locator.is_own_code, places), None)
        location = self._locator.locate(own) if own else None
        cause = causes.MISSING_LOSS_SCALING
        return Explanation(trial.symptom.message, cause, location, diagnosis.evidence, ())

    def _place(
        self, frames: Sequence[Frame], path: str, suspects: Sequence[str]
    ) -> Location | None:
        """The line at fault or, if Keras owns that, the one that made the layer."""
        if self._is_own_line(frames, path):
            return self._locator.locate(frames, path)
        made = next(filter(None, map(self.made_at, suspects)), None)
        is_own = self._locator.is_own_code(frames)
        return made or (self._locator.locate(frames, path) if is_own else None)

    def _is_own_line(self, frames: Sequence[Frame], path: str) -> bool:
        """A line that only calls a faulty layer of Keras is not the one at fault."""
        inside = [n for n, frame in enumerate(frames) if _LAYER_CODE in frame.file]
        return self._locator.is_own_code(frames[inside[-1] :] if path and inside else frames)

    def made_at(self, path: str) -> Location | None:
        """None for a layer that was copied, since nothing records where its original was made."""
        made = self._experiment.trainee.made.get(id(self._layers.get(path)))
        frames = made.frames if made else ()
        return self._locator.locate(frames, path) if self._locator.is_own_code(frames) else None
