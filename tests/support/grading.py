"""Hold the harness's verdicts to the zoo's right answers."""

from conformance.checks.registry import USUAL_CHECKS
from conformance.core.policies import MIXED_BFLOAT16, MIXED_POLICIES
from conformance.results.cells import ERROR, FAIL, PASS, SKIP, WARN
from tests.support.verdicts import outcomes

REBUILDING = ("override", "reload")


def judged(target, seed, check=None):
    """Seed 0 runs everything. Later seeds leave out the slow parts, unless `check` names them.

    These are the checks that rebuild the layer, and the stress search outside the declared inputs,
    which can only warn.
    """
    checks = [name for name in USUAL_CHECKS if name not in REBUILDING or name == check or not seed]
    profile = "default" if check == "stress" or not seed else "quick"
    return outcomes(target, checks, seed=seed, stress_seed=seed, profile=profile)


def false_alarms(target, found, policies=MIXED_POLICIES):
    return [
        _mistake(target, check, policy, outcome, "pass or warn")
        for (check, policy), outcome in found.items()
        if outcome.status == ERROR or (outcome.status == FAIL and policy in policies)
    ]


def faulty_mistakes(entry, found):
    may_not_fail = [p for p in MIXED_POLICIES if p not in entry.policies or entry.status == WARN]
    return false_alarms(entry.faulty, found, may_not_fail) + _wrong_statuses(
        entry.faulty, found, entry.check, dict.fromkeys(entry.policies, entry.status)
    )


def twin_mistakes(entry, found):
    return false_alarms(entry.twin, found) + _wrong_statuses(entry.twin, found, entry.check, {})


def _wrong_statuses(target, found, check, expected):
    if (target.kind, check) == ("optimizer", "gradient"):
        expected = {**expected, MIXED_BFLOAT16: SKIP}  # it has no loss scale, and skips no step
    return [
        _mistake(target, check, policy, found[check, policy], expected.get(policy, PASS))
        for policy in MIXED_POLICIES
        if found[check, policy].status != expected.get(policy, PASS)
    ]


def _mistake(target, check, policy, outcome, expected):
    return f"{target.name}-{policy}-{check}: {outcome.status}, not {expected}. {outcome.message}"
