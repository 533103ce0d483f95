"""What can be wrong with a training under a policy, as its history shows beside float32's."""

from __future__ import annotations

import itertools
import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from conformance.backends.fitting import Listener, Trainee
from conformance.backends.protocol import State, TargetRaised
from conformance.execution.histories import MOST_HALVINGS, History, distances
from conformance.model_check.training.experiment import Experiment, Run, Setup
from conformance.results import causes

_TOO_SMALL, _TOO_LARGE = 1 / 16, 64.0  # for gradients and first updates, as ratios to float32's
_BARELY_MOVED = 1 / 8
_MINOR = 0.01  # of the largest relative update. A weight that moves less may be moved by noise
_SHORTFALL = 0.05  # of what float32 has learned
# A model that float32 makes very accurate may lose less than that, and still triple its loss.
_EXCESS, _LEAST_SHORTFALL = 2.0, 0.003
_FLOOR = 0.02  # of the score itself
_LOG_ERROR = 0.1
_MOST_RERUNS = 3
_FAR = 5.0  # times the spread
_HALVINGS_FOR_A_BATCH = 16


class Symptom(NamedTuple):
    message: str
    cause: str | None = None  # if the symptom itself tells it
    weights: State | None = None  # with `batch`, a step that shows it
    batch: Any = None
    raised: TargetRaised | None = None
    layers: tuple[str, ...] = ()  # the paths of those that are known to be at fault
    is_in_updates: bool = False  # loss scaling could be to blame


def breakdown(history: History) -> Symptom | None:
    if history.raised is not None:
        return Symptom("", None, history.weights, history.batch, history.raised)
    if history.non_finite is None:
        return None
    what = "The weights are" if history.non_finite == "weights" else f"`{history.non_finite}` is"
    return Symptom(f"{what} not finite at step {max(history.steps, 1)}, unlike in float32.")


def wrong_first_step(history: History, reference: History) -> Symptom | None:
    """Adam hides a wrong factor for a while, but its moments show it at once."""
    problems = []
    is_stuck = history.first_update and not any(history.first_update.values())
    is_at_the_floor = history.settling and 1 in history.scales.values()  # of Keras 2
    if history.settling == MOST_HALVINGS or (
        is_at_the_floor and is_stuck and any(reference.first_update.values())
    ):
        problems.append("Every step is skipped: the gradients are not finite at any loss scale.")
    for name, wanted in reference.moments.items():
        ratio = history.moments.get(name, wanted) / wanted if wanted else 1.0
        if ratio < _TOO_SMALL or _TOO_LARGE < ratio < math.inf:
            problems.append(f"The gradients that `{name}` applies are {_times(ratio)}.")
    for name, ratio in _ratios(history.first_update, reference.first_update, reference.start):
        if _TOO_LARGE < ratio < math.inf:
            problems.append(f"The first update of {name} is {_times(ratio)}.")
    return _in_updates(problems[0], history) if problems else None


def small_updates(history: History, reference: History) -> Symptom | None:
    moved, wanted = (distances(h.start, h.weights) for h in (history, reference))
    first = dict(_ratios(history.first_update, reference.first_update, reference.start))
    for name, ratio in _ratios(moved, wanted, reference.start):
        if ratio < (0.5 if first.get(name, 1) < _TOO_SMALL else _BARELY_MOVED):
            return _in_updates(f"The updates of {name} add up to {_times(ratio)}.", history)
    return None


def _in_updates(message: str, history: History) -> Symptom:
    message = message.replace("._", ".")  # Keras 3 keeps a kernel in a private attribute
    return Symptom(message, None, history.start, history.first_batch, is_in_updates=True)


def _ratios(
    found: dict[str, float], wanted: dict[str, float], start: State
) -> Iterator[tuple[str, float]]:
    """Of the kernels that train. A bias before a normalization has only noise for a gradient."""
    trained = [v for v in start.variables if v.name in found and wanted.get(v.name, 0) > 0]
    kernels = [v for v in trained if v.values.ndim > 1] or trained
    sizes = {v.name: wanted[v.name] / math.sqrt(v.values.size) for v in kernels}
    for name, size in sizes.items():
        if size >= _MINOR * max(sizes.values()):
            yield name, found[name] / wanted[name]


def _times(ratio: float) -> str:
    return f"{ratio:.2g} times float32's" if ratio else "zero, unlike float32's"


def poisoned_batch(trainee: Trainee, history: History) -> Symptom | None:
    """A batch that no loss scale helps halves the scale in each epoch, until nothing is learned."""
    if not history.skipped and not (history.settling and 1 in history.scales.values()):
        return None
    batch = history.skipped[-1] if history.skipped else history.batch
    weights, scales, skips = history.weights, [history.scales], []

    class Stopper(Listener):
        def after_step(self, logs: dict[str, float]) -> bool:
            scales.append(trainee.loss_scales())
            has_fallen = any(scale < scales[-2][name] for name, scale in scales[-1].items())
            # Keras 2 stops halving at 1.
            is_stuck = 1 in scales[-1].values() and not any(
                distances(weights, trainee.weights()).values()
            )
            skips.append(has_fallen or is_stuck)
            return skips[-1]

    trainee.load(weights)
    trainee.fit([batch] * _HALVINGS_FOR_A_BATCH, Stopper())
    if not skips[-1]:
        return None
    message = "On some batches the gradients are not finite at any loss scale, so it collapses."
    return Symptom(message, None, weights, batch)


class _Figure(NamedTuple):
    key: str
    is_score: bool  # of the trained model in float32. If not, it is what fit() logged
    tolerance: float
    signs: Sequence[int] = (1, -1)  # the directions in which it can be wrong

    def of(self, run: Run) -> float:
        if run.history.raised is not None or run.history.non_finite is not None:
            return math.nan
        scores = run.evaluation.scores
        return scores.get(self.key, math.nan) if self.is_score else run.history.late(self.key)

    def gap(self, runs: Sequence[Run], references: Sequence[Run]) -> tuple[float, float]:
        """How far all the runs lie beyond all the references, and the spread of those."""
        wanted = np.array([value for value in map(self.of, references) if math.isfinite(value)])
        found = np.array([value for value in map(self.of, runs) if math.isfinite(value)])
        gaps = ((sign * found).min(initial=math.inf) - (sign * wanted).max() for sign in self.signs)
        # A float32 run that diverges shows that the training is unstable in any precision.
        spread = np.ptp(wanted) if len(wanted) == len(references) else math.inf
        return float(max(gaps)), float(spread)


def shortfall(experiment: Experiment, setup: Setup, run: Run) -> Symptom | None:
    """Training amplifies rounding, so a gap counts only if reruns keep it beyond float32's own."""
    runs, references = [run], [experiment.reference]
    figures = [f for f in _figures(experiment, run) if f.gap(runs, references)[0] > f.tolerance]
    for attempt in range(1, _MOST_RERUNS + 1):
        if not figures:
            return None
        references = experiment.reruns(max(attempt, 2))
        gaps = {figure: figure.gap(runs, references) for figure in figures}
        figures = [f for f, (gap, spread) in gaps.items() if gap >= max(f.tolerance, spread)]
        far = [f for f in figures if gaps[f][0] >= _FAR * max(gaps[f][1], f.tolerance / 2)]
        if far or attempt == _MOST_RERUNS:
            figures = far or figures
            break
        if figures:
            experiment.announce(f"Training under {setup.policy} again, to rule out chance")
            runs.append(experiment.run(setup, attempt))
    if not figures:
        return None
    figure, history = figures[0], run.history
    found, wanted = figure.of(run), figure.of(experiment.reference)
    what = "The trained model's" if figure.is_score else "Late in the run, fit() logs"
    message = f"{what} `{figure.key}` {'is' if figure.is_score else 'as'} {found:.4g}, against "
    message += f"{wanted:.4g} in float32."
    cause = None if math.isfinite(found) else causes.VALUE_OVERFLOW
    return Symptom(message, cause, history.weights, history.batch, is_in_updates=True)


def _figures(experiment: Experiment, run: Run) -> Iterator[_Figure]:
    history, evaluation = experiment.reference
    loss, blind = evaluation.scores.get("loss", math.nan), experiment.blind.get("loss", math.nan)
    has_one_loss = math.isfinite(loss) and not (
        experiment.trainee.has_own_step and not experiment.blind
    )
    if has_one_loss:
        learned = (blind if math.isfinite(blind) else experiment.untrained["loss"]) - loss
        allowed = _SHORTFALL * learned
        if _predictions_differ(run, experiment.reference):
            allowed = min(allowed, max(_EXCESS * abs(loss), _LEAST_SHORTFALL * learned))
        yield _Figure("loss", True, max(allowed, _FLOOR * abs(loss)), (1,))
    keys = (key for key in history.logs[-1] if key not in run.history.excused)
    for key, is_score in itertools.product(keys, (False,) if has_one_loss else (True, False)):
        figure = _Figure(key, is_score, 0)
        sizes = [figure.of(experiment.reference), np.ptp(history.curve(key))]
        sizes.append(experiment.blind.get(key, 0))
        if np.isfinite(sizes).all() and not _follows_the_scale(key, run.history):
            yield figure._replace(tolerance=_LOG_ERROR * max(*np.abs(sizes), 1e-30))


def _predictions_differ(run: Run, reference: Run) -> bool:
    """By over 5% of what float32's vary by. Unlike a share of a loss, that suits any loss."""
    error = spread = 0.0
    for found, wanted in zip(run.evaluation.predictions, reference.evaluation.predictions):
        for place, values in wanted.values.items():
            if (
                values.ndim
                and values.dtype.kind == "f"
                and found.values[place].shape == values.shape
            ):
                error += float(np.sum(np.square(found.values[place] - values, dtype="float64")))
                spread += float(np.sum(np.square(values - values.mean(0), dtype="float64")))
    return error > _SHORTFALL**2 * spread


def _follows_the_scale(key: str, history: History) -> bool:
    """A step may log its loss scale, or its scaled loss."""
    return bool(history.scales) and "scale" in key
