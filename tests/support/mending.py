"""Search for edits and prove them in this process, and leave its code as it was."""

from conformance.checks.registry import CHECKS
from conformance.core.policies import MIXED_POLICIES
from conformance.core.settings import EAGER, Settings
from conformance.fixing.changes import Changes, Question
from conformance.fixing.patches import diff_text
from conformance.fixing.proof import Prover
from conformance.fixing.search import Lessons, Search
from conformance.fixing.trials import Subject, Trials, needs_mending
from conformance.runner.supervision import Journal
from tests.support.pairs import ROOT

QUICK_CHECKS = ("forward", "inputs", "dtypes", "gradient", "parity")


def judged(trials, target, checks):
    subject = Subject(target, target.name, {})
    for question in (Question(p, c, EAGER) for p in MIXED_POLICIES for c in CHECKS if c in checks):
        subject.before[question] = trials.cell(Changes(), subject, question)
    return subject


def mend(target, checks=QUICK_CHECKS):
    """The changes, and why they do not mend the target. That is empty if they do."""
    trials = Trials(Settings(profile="quick"), ROOT, Journal())
    subject = judged(trials, target, checks)
    search = Search(trials, {target.name: subject}, Lessons(), Changes())
    try:
        search.mend(subject)
        if not search.changes:
            return search.changes, [left.reason for left in search.left.values()]
        proof = Prover(trials, search.changes, [2]).prove(subject, [])
    finally:
        trials.swapper.load(Changes())
    problems = [cell.id for cell in proof.after.values() if needs_mending(cell)]
    problems += ["A hunk is needless."] * (proof.needed != set(search.changes.hunks))
    return search.changes, [*problems, *proof.objections.values()]


def new_lines(changes):
    lines = (line.text for changed in changes.files.values() for line in changed.values())
    return " ".join("".join(lines).split())


def added_lines(changes):
    """As the patch has them, without their indentation."""
    lines = diff_text(changes, ROOT).splitlines()
    return [line[1:].strip() for line in lines if line[0] == "+" and not line.startswith("+++")]
