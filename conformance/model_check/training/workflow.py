"""The steps of checking a training: float32, each policy, and then the way out of each failure."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from conformance.backends.gpu_steps import CompiledStep, step_compiler
from conformance.backends.protocol import Unavailable
from conformance.checks import cost
from conformance.checks.verdicts import harness_error
from conformance.core.errors import ConformanceError
from conformance.core.policies import FLOAT32
from conformance.core.settings import Settings, require_count
from conformance.core.targets import listed
from conformance.core.trees import leaves
from conformance.core.wording import first_of
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.histories import distances
from conformance.model_check.answers import Source, rebuilding_lines
from conformance.model_check.cells import ModelRunner, Plan, results_of
from conformance.model_check.cost import with_cost
from conformance.model_check.subject import WHOLE
from conformance.model_check.training import wording
from conformance.model_check.training.data import DEFAULT_BATCH_SIZE, Data
from conformance.model_check.training.experiment import Experiment, Setup
from conformance.model_check.training.explaining import Explainer
from conformance.model_check.training.remedies import RemedySearch
from conformance.model_check.training.trials import Trial, Trials
from conformance.models import signatures
from conformance.models.compiling import Trainable, is_compiled
from conformance.models.layers import refuse_quantized, sublayers
from conformance.reporting.checkup import Checkup
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, NOT_COMPARED, SKIP, Cell, Reproducer, Workaround
from conformance.results.summary import NO_VERDICT, NOT_SAFE, SAFE, SAFE_WITH_FLOAT32, Answer
from conformance.workarounds import KEEP_FLOAT32

CHECK = "training"


class Training(NamedTuple):
    """What to train on. Without `steps`, a small model gets more of them than a large one."""

    data: Any
    batch_size: int | None = None
    steps: int | None = None


def training_of(
    data: Any, batch_size: Any, steps: Any, inputs: Any, checks: Sequence[str], modes: Sequence[str]
) -> Training | None:
    """None without data. Raises for arguments that do not go together."""
    if data is None:
        if steps is not None:
            problem = "A number of steps is for a training, and there is no data."
            raise ConformanceError("bad-argument", problem, "Give the data too, or leave it out.")
        return None
    if inputs is not None or modes or {*listed(checks)} - {CHECK, cost.CHECK.name}:
        raise ConformanceError(
            "bad-argument",
            "With data, the model trains as compile() has set it up.",
            "Leave out the inputs, checks and modes, or check the layers in a call without data.",
        )
    require_count("batch size", batch_size)
    require_count("number of steps", steps)
    return Training(data, batch_size, steps)


def compiling(settings: Settings, gpu: str | None, batch_size: Any, data: Any) -> Settings:
    """The settings with a GPU to compile for. With data, the batch size is the training's."""
    return replace(settings, compile_for=gpu, batch_size=batch_size if data is None else None)


def check_training(
    name: str, get: Callable[[], tuple[Any, Source]], training: Training, plan: Plan
) -> Checkup:
    """`get` gives the model, or its factory, and runs where it cannot change the process."""
    plan, backend = replace(plan, checks=(CHECK,)), ModelRunner(plan).backend
    plan.journal.tell(results_of((), backend, plan))
    plan.journal.limit_memory()

    def announce(line: str) -> None:
        plan.progress(line)
        plan.journal.stage(line[0].lower() + line[1:])

    with backend.isolated():
        plan.journal.stage("loading the model and the data")
        model, source = get()
        trainable = _trainable(model)
        slots = leaves(signatures.declared_signature(trainable.original.model))
        names = [slot.name for _, slot in slots if slot is not None]
        size, seed = training.batch_size or DEFAULT_BATCH_SIZE, plan.settings.seed
        data = Data(training.data, size, training.steps, seed, names)
        experiment = Experiment(backend, trainable, data, training.steps, seed, announce)
        found = list(_Check(name, source, experiment, plan).run())
    cells, answers = [cell for cell, _ in found], [answer for _, answer in found[1:]]

    def compile_step(gpu: str, policy: str, kept: Sequence[str]) -> CompiledStep:
        trainee = experiment.new_trainee(Setup(policy, tuple(kept)))
        return step_compiler().compile_fit(trainee, data.batches[0], gpu, training.batch_size)

    cells, answers = with_cost(cells, answers, compile_step, backend, plan)
    note = (
        f"Trained {len(experiment.batches)} steps under each policy, with the model's own loss, "
        "metrics, optimizers and step."
    )
    return Checkup(results_of(cells, backend, plan), answers, [note], recipes_in_answers=True)


def _trainable(model: Any) -> Trainable:
    trainable = Trainable.of(model)
    refuse_quantized(trainable.original.model)
    if not hasattr(trainable.original.model, "fit") or not is_compiled(trainable.original.model):
        raise ConformanceError(
            "not-compiled",
            "The model is not compiled, so it has no loss and no optimizer to train with.",
            "Call model.compile(...) first, or pass a function that returns the compiled model.",
        )
    return trainable


class _Check:
    def __init__(self, name: str, source: Source, experiment: Experiment, plan: Plan) -> None:
        self._source, self._experiment, self._plan = source, experiment, plan
        self._locator = SourceLocator(Path.cwd(), name, None, experiment.backend.framework_modules)
        self._blank = Cell(name, WHOLE, FLOAT32, CHECK)
        self._trials, self._explainer = Trials(experiment), Explainer(experiment, self._locator)
        self._search = RemedySearch(self._trials, self._explainer)

    def run(self) -> Iterator[tuple[Cell, Answer]]:
        """Each policy gets its verdict, and says so, before any search for a remedy."""
        obstacle = self._obstacle()
        if obstacle is not None:
            cell = replace(
                self._blank, status=ERROR, cause=causes.BROKEN_IN_FLOAT32, message=obstacle
            )
            yield from (_without_verdict(cell, p) for p in (FLOAT32, *self._plan.policies))
            return
        cell = replace(self._blank, measurements=wording.measurements(self._experiment, None))
        self._plan.journal.tell(cell)
        yield cell, Answer(FLOAT32, SAFE)
        first = {policy: self._guarded(self._verdict, policy) for policy in self._plan.policies}
        for policy, (cell, answer) in first.items():
            yield (
                self._guarded(self._way_out, policy, cell)
                if cell.status == FAIL
                else (cell, answer)
            )

    def _obstacle(self) -> str | None:
        history = self._experiment.reference.history
        if history.non_finite is not None or history.loss_key in history.excused:
            array = self._experiment.data.non_finite()
            hint = f"{array} holds a NaN or an inf." if array else "Try a lower learning rate."
            return f"It is not finite in float32 either, so precision is not the cause. {hint}"
        if not any(distances(history.start, history.weights).values()):
            return "No weight moves in float32, so there is no training to compare."
        return None

    def _guarded(
        self, work: Callable[..., tuple[Cell, Answer]], policy: str, *arguments: Cell
    ) -> tuple[Cell, Answer]:
        try:
            cell, answer = work(policy, *arguments)
        except Unavailable as reason:
            skip = replace(self._blank, status=SKIP, message=str(reason), measurements=NOT_COMPARED)
            cell, answer = _without_verdict(skip, policy)
        except ConformanceError:
            raise
        except Exception as error:
            outcome = harness_error(error)
            message, evidence = outcome.message, self._locator.scrub(outcome.evidence or "")
            if arguments:  # the verdict stands
                cell = replace(arguments[0], cause=causes.UNKNOWN, evidence=evidence)
                answer = Answer(policy, NOT_SAFE, reason=f"{cell.message} {message}")
            else:
                broken = replace(self._blank, status=ERROR, cause=outcome.cause, message=message)
                cell, answer = _without_verdict(replace(broken, evidence=evidence), policy)
        self._plan.journal.tell(cell)
        return cell, answer

    def _verdict(self, policy: str) -> tuple[Cell, Answer]:
        experiment = self._experiment
        lack = experiment.backend.lacks(policy, experiment.trainee.mode)
        if lack is not None:
            raise Unavailable(lack)
        experiment.announce(f"Training under {policy}")
        trial = self._trials[Setup(policy)]
        if trial.symptom is None and not trial.is_mixed:
            raise Unavailable(
                "No layer takes the policy: the model's code asks for float32 throughout."
            )
        cell = replace(
            self._blank, policy=policy, measurements=wording.measurements(experiment, trial)
        )
        if trial.symptom is None:
            self._plan.progress(f"{policy}: safe as it is")
            return cell, self._answer(SAFE, trial, trial)
        message = trial.symptom.message or "It raises an error."
        self._plan.progress(f"{policy}: not safe as it is. {message}")
        command = Reproducer(command=self._plan.command(cell))
        cell = replace(cell, status=FAIL, cause=causes.UNKNOWN, message=message, reproducer=command)
        return cell, Answer(policy, NOT_SAFE, reason=message)

    def _way_out(self, policy: str, cell: Cell) -> tuple[Cell, Answer]:
        trial = self._trials[Setup(policy)]
        mended = self._search.run(trial)
        is_misscaled = trial.setup in self._search.misscaled
        found = (self._explainer.explain_scaling if is_misscaled else self._explainer.explain)(
            trial
        )
        cell = replace(
            cell,
            cause=found.cause,
            message=found.message,
            location=found.location,
            evidence=found.evidence,
            fix=found.fix,
        )
        reason = found.message + (f" See {found.location}." if found.location else "")
        if mended is None:
            reason += " No set of layers in float32 was found that mends it, short of all."
            evidence = tuple(wording.evidence(self._experiment, trial))
            return cell, Answer(policy, NOT_SAFE, reason=reason, evidence=evidence)
        setup = mended.setup
        if cell.cause == causes.UNKNOWN and trial.symptom and trial.symptom.is_in_updates:
            cell = replace(
                cell, cause=causes.LOST_PRECISION
            )  # no op is wrong, yet float32 mends it
        answer = self._answer(NOT_SAFE if setup.scale else SAFE_WITH_FLOAT32, trial, mended)
        changes = [f"keep {first_of(setup.kept, 6)} in float32"] * bool(setup.kept)
        summary = " and ".join(["scale the loss"] * bool(setup.scale) + changes)
        kind = causes.MISSING_LOSS_SCALING if setup.scale else KEEP_FLOAT32
        way = Workaround(
            kind, summary[0].upper() + summary[1:], answer.recipe or "", mended.share_16bit
        )
        return replace(cell, workarounds=(way,)), replace(answer, reason=reason)

    def _answer(self, verdict: str, trial: Trial, mended: Trial) -> Answer:
        experiment, (policy, kept, scale) = self._experiment, mended.setup
        evidence = list(wording.evidence(experiment, trial))
        if mended is not trial:
            after = " ".join(wording.evidence(experiment, mended))
            evidence.append(f"With the changes below. {after}")
        layers = sublayers(experiment.trainee.model)
        chosen = [(n, p) for p, n in self._search.names.items() if n in kept]
        plain = [(name, layers[path], self._explainer.made_at(path)) for name, path in chosen]
        lines = wording.layer_lines(plain) if kept else []
        if scale:
            lines += wording.scaling_lines(experiment.backend, experiment.trainee.has_own_step)
        else:
            lines += ["# Or have a compiled copy made:"] * bool(kept)
            inputs = experiment.sample[0] if experiment.needs_a_call else None
            lines += rebuilding_lines(self._source, inputs, policy, kept)
        recipe, share = "\n".join(lines), mended.share_16bit
        return Answer(policy, verdict, kept, recipe, None, share, tuple(evidence))


def _without_verdict(cell: Cell, policy: str) -> tuple[Cell, Answer]:
    return replace(cell, policy=policy), Answer(policy, NO_VERDICT, reason=cell.message)
