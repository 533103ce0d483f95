"""The steps of checking a model, from the whole to its parts and back."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from conformance.backends.paths import outermost
from conformance.checks.registry import USUAL_CHECKS
from conformance.core.policies import FLOAT32, POLICIES
from conformance.core.targets import Target
from conformance.core.wording import first_of
from conformance.model_check.answers import AnswerSearch, Source, rebuilding_lines
from conformance.model_check.cells import (
    DECISIVE,
    EXCUSED,
    ModelRunner,
    Plan,
    breaks,
    fails,
    results_of,
)
from conformance.model_check.cost import compiler_of, with_cost
from conformance.model_check.mixed_run import MixedRun
from conformance.model_check.subject import Subject, prepare
from conformance.model_check.sublayer_calls import SublayerCalls
from conformance.model_check.sublayer_checks import LayerResults, check_layers
from conformance.models.layers import global_policy, is_layer
from conformance.models.rebuilding import Original
from conformance.reporting.checkup import Checkup
from conformance.reproducers.commands import with_command
from conformance.results.cells import ERROR, Cell, Workaround
from conformance.results.summary import (
    NO_VERDICT,
    SAFE,
    SAFE_WITH_FLOAT32,
    Answer,
    answer_from_cells,
)
from conformance.runner import Runner
from conformance.workarounds import KEEP_FLOAT32

_NAMED = 6
_ONLY_THE_CALL = (
    "Not checked: the loss, the labels and the training step. To have them checked, give the "
    "compiled model its data: conformance.check(model, data=(x, y)), or --data FILE.npz."
)


def check_model(
    name: str, get: Callable[[], tuple[Any, Source]], inputs: Any, plan: Plan
) -> Checkup:
    """`get` gives the model, or its factory, and runs where it cannot change the process."""
    runner, journal = ModelRunner(plan), plan.journal
    journal.tell(results_of((), runner.backend, plan))
    journal.limit_memory()
    with runner.backend.isolated():
        journal.stage("loading the model")
        model, source = get()
        original = Original.of(model)
        journal.stage("running the model in float32")
        subject = prepare(name, original, inputs, plan.settings.seed)
    journal.stage("preparing the next case")
    runner.saves_memory = subject.is_large
    mixed_run = MixedRun(subject.original.model)
    crashes = _crashes_of_factory(model, subject, runner)
    runner.plan = plan = replace(plan, policies=[p for p in plan.policies if p not in crashes])
    whole = _check_whole(subject, mixed_run, runner)
    runner.free_memory()
    layers = (
        _check_sublayers(subject, mixed_run, runner)
        if plan.policies and whole[0].status != ERROR
        else LayerResults()
    )
    answers = []
    for policy in plan.policies:
        faulty, out_of_range = layers.faulty.get(policy, ()), layers.out_of_range.get(policy, ())
        answer = AnswerSearch(subject, runner, mixed_run, policy).answer(
            whole, faulty, out_of_range
        )
        is_safe, unfinished = answer.verdict in (SAFE, SAFE_WITH_FLOAT32), layers.unfinished
        if is_safe and policy in unfinished:
            reason = f"{unfinished[policy].target}: {unfinished[policy].message}"
            answer = Answer(policy, NO_VERDICT, reason=reason)
        elif is_safe:
            batch = subject.batch if subject.needs_a_call else None
            lines = rebuilding_lines(source, batch, policy, answer.layers)
            answer = replace(answer, recipe="\n".join(lines))
        answers.append(answer)
    cells = [_with_recipe(cell, answers) for cell in (*whole, *layers.cells)]
    for policy, own in crashes.items():
        cells += own
        answers.append(answer_from_cells(policy, own))
    answers.sort(key=lambda answer: POLICIES.index(answer.policy))
    compiler = compiler_of(subject, runner.backend, plan)
    cells, answers = with_cost(cells, answers, compiler, runner.backend, plan)
    excused = (f"{c.target}, {c.policy}: {c.message}" for c in cells if EXCUSED in c.message)
    notes = (*_notes(subject, mixed_run, layers), *excused)
    results = results_of(cells, runner.backend, plan)
    return Checkup(results, answers, notes, preface=_ONLY_THE_CALL, recipes_in_answers=True)


def check_target(target: Target, plan: Plan) -> Checkup:
    """A declared target has no parts to check, and gets the usual workarounds."""
    runner = Runner(plan.settings, Path.cwd())
    found = (
        runner.cell(target, policy, check, mode)
        for mode in plan.modes
        for policy in (FLOAT32, *plan.policies)
        for check in plan.checks
    )
    cells = [with_command(cell, plan.command(cell)) for cell in found]
    answers = [answer_from_cells(policy, cells) for policy in plan.policies]
    return Checkup(results_of(cells, runner.backend, plan), answers)


def _crashes_of_factory(model: Any, subject: Subject, runner: ModelRunner) -> dict[str, list[Cell]]:
    """The user's script calls the function under the policy, which a copy never goes through."""
    found = {}
    for policy in () if is_layer(model) else runner.plan.policies:
        try:
            with runner.backend.isolated(), global_policy(policy):
                model()
        except Exception:
            cells = list(runner.cells(subject.target_of(model), policy))
            found.update({policy: cells} if any(map(fails, cells)) else {})
        runner.free_memory()
    return found


def _check_whole(subject: Subject, mixed_run: MixedRun, runner: ModelRunner) -> list[Cell]:
    target, plan = subject.target(on_build=mixed_run.note_build), runner.plan

    def under(policy: str) -> Iterator[Cell]:
        plan.progress(f"Checking the whole model under {policy}")
        if policy in plan.policies[:1]:
            with mixed_run.watching():
                runner.forward(target, policy, repeats=True)
        elif policy != FLOAT32 and subject.is_large:
            runner.free_memory()  # float32 runs again, but the last policy's build is not held
        cells = list(runner.cells(target, policy))
        if policy != FLOAT32:
            broken = next(filter(breaks, cells), None)
            said = f"is not safe as it is. {broken.message}" if broken else "passes."
            unknown = not broken and answer_from_cells(policy, cells).verdict == NO_VERDICT
            plan.progress(f"{policy}: the whole model {'has no verdict.' if unknown else said}")
        yield from cells

    return [cell for policy in (FLOAT32, *plan.policies) for cell in under(policy)]


def _check_sublayers(subject: Subject, mixed_run: MixedRun, runner: ModelRunner) -> LayerResults:
    recorded = SublayerCalls(subject, mixed_run)
    with runner.backend.isolated():
        recorded.record()
    runner.saves_memory = False  # a collection takes longer than a small layer's check
    try:
        return check_layers(recorded, runner)
    finally:
        runner.saves_memory = subject.is_large


def _with_recipe(cell: Cell, answers: Sequence[Answer]) -> Cell:
    for answer in answers:
        if fails(cell) and answer.policy == cell.policy and answer.layers and answer.recipe:
            summary = f"Keep {first_of(answer.layers, _NAMED)} in float32"
            found = Workaround(KEEP_FLOAT32, summary, answer.recipe, answer.matmul_share_16bit)
            others = tuple(check for check in USUAL_CHECKS if check not in DECISIVE)
            return replace(cell, workarounds=(replace(found, not_checked=others),))
    return cell


def _notes(subject: Subject, mixed_run: MixedRun, layers: LayerResults) -> Iterator[str]:
    more = f", and {len(layers.covered)} more through a twin with like weights and activations"
    yield f"Sublayers: {len(layers.checked)} checked on their own{more if layers.covered else ''}."
    pinned = [path for path, policy in mixed_run.policies.items() if path and policy == FLOAT32]
    if pinned:
        yield f"Left in float32, as the model has them: {first_of(outermost(pinned), _NAMED)}."
    for reason in dict.fromkeys(layers.left_out.values()):
        paths = [path for path, why in layers.left_out.items() if why == reason]
        yield f"Checked only within the model: {first_of(paths, _NAMED)}. {reason}"
    if layers.rounded:
        yield f"Raw inputs that the model rounds: {'; '.join(layers.rounded)}."
    if subject.is_made_up:
        yield "The inputs were made up. Overflow depends on real magnitudes, so give a real batch."
