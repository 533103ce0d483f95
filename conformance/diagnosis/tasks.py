"""Find out why a target's `Task` falls short, by training it again and replaying a step."""

from __future__ import annotations

from typing import Any

from conformance.backends.fitting import Trainee
from conformance.backends.paths import is_within
from conformance.checks.training import training_batches
from conformance.core.policies import FLOAT32
from conformance.diagnosis.graph import Diagnosis
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.steps import explain_step, scale_for_replay
from conformance.execution.histories import train
from conformance.execution.replay import StepReplay
from conformance.execution.session import TargetSession


def explain_task(session: TargetSession, policy: str, locator: SourceLocator) -> Diagnosis | None:
    task, adapter = session.target.task, session.backend.adapter
    assert task is not None
    batches, built = training_batches(session, task), []

    def build() -> Any:
        built.append(session.target.build())
        model = task.model(built[-1]) if task.model else built[-1]
        adapter.compile(model, task.learning_rate, task.loss, session.mode)
        return model

    def trainee(policy: str, scale: float | None = None) -> Trainee:
        return Trainee(session.backend, build, policy, batches, session.settings.seed, scale)

    mixed = trainee(policy)
    root = next((path for path, part in adapter.walk(mixed.model) if part is built[0]), "")
    history = train(mixed, mixed.weights(), batches, excused=(), careful=True)
    pair = (trainee(policy, 1.0), trainee(FLOAT32))
    scale = 1.0 if history.non_finite else scale_for_replay(history)
    for weights in (history.weights, history.start):
        found = explain_step(StepReplay(*pair, weights, history.batch), locator, scale)
        if found is not None:  # its path starts at the task's model, and not at the target
            is_inside = is_within(found.sublayer, root)
            return found._replace(sublayer=found.sublayer[len(root) :].lstrip(".") * is_inside)
    return None
