"""The `cost` check of a whole model. It judges the model that each policy's answer recommends."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path
from typing import Callable, Sequence

from conformance.backends.backend import Backend
from conformance.backends.gpu_steps import CompiledStep, step_compiler
from conformance.backends.protocol import Unavailable
from conformance.checks.cost import CHECK, judge_cost
from conformance.checks.declaration import Outcome, skipped, unavailable
from conformance.checks.verdicts import harness_error
from conformance.core.errors import ConformanceError
from conformance.core.gpus import GPUS
from conformance.core.policies import FLOAT32
from conformance.core.trees import leaves
from conformance.core.wording import first_of
from conformance.diagnosis.locations import SourceLocator
from conformance.execution.builds import Builds
from conformance.execution.invocations import Crash, Setup
from conformance.model_check.cells import Plan
from conformance.model_check.subject import Subject
from conformance.model_check.training.data import DEFAULT_BATCH_SIZE
from conformance.models import signatures
from conformance.models.compiling import optimizer_like
from conformance.results import causes
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, Cell, Reproducer
from conformance.results.summary import NO_VERDICT, NOT_SAFE, Answer
from conformance.runner.steps import BeforeStep, Verdict

_NAMED = 6
# Takes a GPU, a policy, and the layers to keep in float32.
Compiler = Callable[[str, str, Sequence[str]], CompiledStep]


def with_cost(
    cells: list[Cell], answers: list[Answer], compiler: Compiler, backend: Backend, plan: Plan
) -> tuple[list[Cell], list[Answer]]:
    """The first cell is the whole model's, under float32."""
    gpu, first = plan.settings.compile_for, cells[0]
    if gpu is None or first.status == ERROR:
        return cells, answers
    locator = SourceLocator(Path.cwd(), first.library, None, backend.framework_modules)
    compiled = functools.lru_cache(maxsize=None)(functools.partial(compiler, gpu))

    def outcome_of(answer: Answer) -> Outcome:
        if answer.verdict == NOT_SAFE:
            return skipped("It was not compiled, because it does not train as it is.")
        plan.progress(f"Compiling a step for {GPUS[gpu].title} under {answer.policy}")
        try:
            with backend.isolated():
                return judge_cost(
                    lambda policy: compiled(policy, answer.layers if policy != FLOAT32 else ()),
                    answer.policy,
                    GPUS[gpu],
                    is_whole_model=True,
                )
        except (Unavailable, Crash) as reason:
            return unavailable(str(reason))
        except ConformanceError as error:
            return unavailable(error.message)
        except Exception as error:
            return harness_error(error)

    def verdict_of(answer: Answer, announce: BeforeStep) -> Verdict:
        blank = Cell(first.library, first.target, answer.policy, CHECK.name, first.mode)
        status = ERROR if answer.policy == FLOAT32 else FAIL
        announce(replace(blank, status=status, cause=causes.PROCESS_CRASH))
        cell = _cell(blank, outcome_of(answer), locator, plan)
        kept = f"With {first_of(answer.layers, _NAMED)} in float32. " * bool(answer.layers)
        return Verdict(replace(cell, message=kept + cell.message))

    found: list[Cell] = []
    for answer in (Answer(FLOAT32, NO_VERDICT), *answers):
        if found and found[0].status != PASS:  # so there is nothing to compare with
            found.append(replace(found[0], policy=answer.policy))
        else:
            case, judge = (
                (answer.policy, CHECK.name, first.mode),
                functools.partial(verdict_of, answer),
            )
            found.append(plan.journal.cell((first.target, CHECK.name), case, judge))
        plan.journal.tell(found[-1])
    return [*cells, *found], list(map(_answer, answers, found[1:]))


def compiler_of(subject: Subject, backend: Backend, plan: Plan) -> Compiler:
    """For a model without data, whose loss and labels are unknown."""

    def compile_step(gpu: str, policy: str, kept: Sequence[str]) -> CompiledStep:
        model = subject.original.model
        slots = [slot for _, slot in leaves(signatures.declared_signature(model)) if slot]
        is_open = subject.is_made_up and not any(any(slot.shape[:1]) for slot in slots)
        size = plan.settings.batch_size or (DEFAULT_BATCH_SIZE if is_open else None)
        builds = Builds(subject.target(kept), backend, plan.settings)
        instance = builds.instance(Setup(policy))
        instance.settle(instance.variables.so_far())  # a copy is made with all its weights
        batch, optimizer = builds.batch(policy), optimizer_like(model)
        return step_compiler().compile_call(instance, batch, optimizer, gpu, size)

    return compile_step


def _cell(blank: Cell, outcome: Outcome, locator: SourceLocator, plan: Plan) -> Cell:
    has_fault = outcome.status not in (PASS, SKIP)
    is_placed = outcome.status == FAIL or locator.is_own_code(outcome.frames)
    return replace(
        blank,
        status=outcome.status,
        cause=outcome.cause,
        message=locator.scrub(outcome.message),
        location=locator.locate(outcome.frames, outcome.sublayer) if is_placed else None,
        measurements=outcome.measurements,
        evidence=outcome.evidence and locator.scrub(outcome.evidence),
        fix=outcome.fix,
        reproducer=Reproducer(command=plan.command(blank)) if has_fault else None,
    )


def _answer(answer: Answer, cell: Cell) -> Answer:
    if answer.verdict == NOT_SAFE:
        return answer
    if cell.status == FAIL:
        place = f" See {cell.location}." if cell.location else ""
        return Answer(answer.policy, NOT_SAFE, reason=cell.message + place)
    lead = "Its cost is not known. " if cell.status in (SKIP, ERROR) else ""
    # The GPU's program may do in float32 what the model asks for in 16 bits.
    share = cell.measurements.get("matmul_share_16bit", answer.matmul_share_16bit)
    evidence = (*answer.evidence, lead + cell.message)
    return replace(answer, evidence=evidence, matmul_share_16bit=share)
