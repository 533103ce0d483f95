"""Find a setup under which the training is sound. Each candidate is trained and judged in full."""

from __future__ import annotations

from contextlib import suppress
from typing import Iterable, Sequence

from conformance.backends import keras_adapter
from conformance.backends.paths import is_within
from conformance.core.errors import ConformanceError
from conformance.core.policies import POLICY
from conformance.core.wording import first_of
from conformance.model_check.training.experiment import Setup
from conformance.model_check.training.explaining import Explainer
from conformance.model_check.training.trials import Trial, Trials
from conformance.models.layers import sublayers
from conformance.precision import naming
from conformance.workarounds.sublayers import SublayerSearch

_SCALES = (2.0**15, 2.0**7)
_MOST_ROUNDS = 5  # faults hide behind each other
_MOST_SEARCHED = 10


class RemedySearch:
    def __init__(self, trials: Trials, explainer: Explainer) -> None:
        self._trials, self._explainer, self._experiment = trials, explainer, trials.experiment
        model = self._experiment.trainee.model
        self._layers = sublayers(model)
        names = {"": naming.INPUTS, **naming.names_of(keras_adapter(), model)}
        originals = sublayers(self._experiment.trainable.original.model)
        # An op that Keras 2 turns into a layer has a new name in each build, and takes no dtype.
        self.names = {
            path: names.get(path, path)
            for path, layer in self._layers.items()
            if not path or (path in originals and originals[path].name == layer.name)
        }
        self.misscaled: set[Setup] = set()  # those whose symptom a right loss scale takes away

    def run(self, trial: Trial) -> Trial | None:
        """A layer that was found to be at fault is never dropped again."""
        for _ in range(_MOST_ROUNDS):
            better = self._with_scaling(trial)
            if better is None:
                suspects = self._explainer.explain(trial).suspects
                better = self._tried(self._with(trial.setup, suspects))
            if better is None or better is trial:
                break
            if better.symptom is None:
                return better
            if self._is_unchanged(trial, better):
                break
            trial = better
        return self._searched(trial)

    def _is_unchanged(self, before: Trial, after: Trial) -> bool:
        """If so, the layers that were added were only a guess."""
        old, new = map(self._explainer.explain, (before, after))
        return (old.cause, old.location, old.suspects) == (new.cause, new.location, new.suspects)

    def _with(self, setup: Setup, paths: Iterable[str]) -> Setup:
        kept = {*setup.kept, *(self.names[path] for path in paths if path in self.names)}
        own = [path for path, name in self.names.items() if name in kept]
        outer = (p for p in own if not any(o and o != p and is_within(p, o) for o in own))
        return setup._replace(kept=tuple(self.names[path] for path in outer))

    def _tried(self, setup: Setup) -> Trial | None:
        if setup not in self._trials.done:
            changes = [f"{first_of(setup.kept, 3)} in float32"] * bool(setup.kept)
            changes += [f"a loss scale of {setup.scale or 1:g}"] * bool(setup.scale)
            self._experiment.announce(f"Training under {setup.policy} with {' and '.join(changes)}")
        with suppress(ConformanceError):  # a model that is given by a function may have no copy
            return self._trials[setup]
        del self._trials.done[setup]
        return None

    def _with_scaling(self, trial: Trial) -> Trial | None:
        setup, symptom = trial.setup, trial.symptom
        assert symptom is not None
        if not POLICY[setup.policy].needs_loss_scaling or setup.scale or trial.run is None:
            return None
        has_own_step, is_scaled = self._experiment.trainee.has_own_step, trial.run.history.scales
        is_suspect = symptom.is_in_updates and (has_own_step or not is_scaled)
        if not is_suspect and not trial.has_fixed_scale:
            return None
        for scale in _SCALES:
            scaled = self._tried(setup._replace(scale=scale))
            if scaled is not None and scaled.symptom is None:
                self.misscaled.add(setup)
                return scaled
        return None

    def _searched(self, trial: Trial) -> Trial | None:
        """By halving, when the diagnosis has no more layers to name."""
        sound: list[Trial] = []
        limit = len(self._trials.done) + _MOST_SEARCHED

        def works(paths: Sequence[str]) -> bool:
            setup = self._with(trial.setup, paths)
            is_affordable = setup in self._trials.done or len(self._trials.done) < limit
            found = self._tried(setup) if is_affordable else None
            sound.extend([found] if found and found.symptom is None else [])
            return found is not None and found.symptom is None

        free = [p for p in self.names if p and self.names[p] not in trial.setup.kept]
        SublayerSearch(
            [p for p in free if not _is_input(self._layers[p])], works, _MOST_SEARCHED
        ).run("")
        mixed = [found for found in sound if found.is_mixed]
        return max(mixed, key=lambda t: (t.share_16bit or 0, -len(t.setup.kept)), default=None)


def _is_input(layer: object) -> bool:
    return isinstance(layer, keras_adapter().keras.layers.InputLayer)
