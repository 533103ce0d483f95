"""A metric stays right over many batches, as `fit()` and `evaluate()` give it."""

from __future__ import annotations

from dataclasses import replace

from conformance.backends.protocol import Variable
from conformance.backends.scorers import MetricInstance
from conformance.checks import training
from conformance.checks.declaration import Earlier, Outcome, passed, skipped
from conformance.checks.parity import judge_deviations
from conformance.checks.soundness import judge_soundness
from conformance.core.kinds import METRIC
from conformance.core.policies import FLOAT32
from conformance.execution.comparison import Comparison, Deviation
from conformance.execution.invocations import Setup
from conformance.execution.session import TargetSession
from conformance.numerics.batches import Variation
from conformance.numerics.budget import MULTIPLE
from conformance.numerics.distance import output_parts
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.results import causes
from conformance.results.cells import FAIL, PASS

# bfloat16 stops counting at 256. Large batches fill a total sooner, so fewer of them will do.
_MOST_BATCHES, _FEWEST_BATCHES, _MOST_PREDICTIONS = 300, 16, 2**22
# Only a total that is 16-bit is worth a run that goes this far past where its dtype stops counting.
_LONG_RUN = 1.25
# Two totals that have both stopped can have the right ratio by luck, but not on two kinds of input.
_SCALES = (1.0, 1.5)
_GROWTH = 3.0  # of the error of one batch, which parity has accepted


def totals_stay_right(session: TargetSession, policy: str, earlier: Earlier) -> Outcome:
    if policy == FLOAT32:
        return passed()
    if earlier("parity", policy).status == FAIL:
        return skipped(f"One batch is already wrong under {policy}; see parity.")
    eager = session.eager  # a compiled loop would be unrolled
    return eager.cached(("totals", policy), lambda: _over_an_epoch(eager, policy))


CHECK = replace(training.CHECK, rule=totals_stay_right, kinds=(METRIC,))


def _over_an_epoch(session: TargetSession, policy: str) -> Outcome:
    size = max(x.values.size for x in session.batch(policy).inputs)
    count = min(max(_MOST_PREDICTIONS // size, _FEWEST_BATCHES), _MOST_BATCHES)
    outcome = _after(session, policy, Variation(batches=count))
    narrow = _narrow_total(session, policy)
    count = int(_LONG_RUN * 2 ** format_of(policy).significand_bits)
    for scale in _SCALES:
        if narrow is not None and outcome.status == PASS:
            outcome = _after(session, policy, Variation(scale=scale, batches=count))
    if narrow is None or outcome.status != FAIL or outcome.crash:
        return outcome
    message = f"{outcome.message} It adds up in {narrow.name}, which is {narrow.dtype}."
    return replace(outcome, message=message, cause=causes.WEIGHTS_16BIT, frames=narrow.made_at)


def _after(session: TargetSession, policy: str, epoch: Variation) -> Outcome:
    """Every batch is the same, so whatever error grows with their number comes from the totals."""
    once, often = (
        Comparison(session, Setup(policy), True, gradients=False, variation=variation)
        for variation in (replace(epoch, batches=1), epoch)
    )
    outcome = judge_soundness(session, often.invocation, often.result, often.reference)
    if outcome.status != FAIL:
        outcome = judge_deviations(session, _growth(once, often))
    count = epoch.batches
    situation = "" if outcome.status == PASS else f"It is given {count:,} batches. "
    return replace(outcome, message=situation + outcome.message, measurements={"batches": count})


def _growth(once: Comparison, often: Comparison) -> list[Deviation]:
    precision = format_of(often.invocation.setup.policy)
    first, last = (
        {
            part.name: (part, part.distance(both.result.outputs))
            for part in output_parts(both.reference.outputs, precision, both.result.outputs)
        }
        for both in (once, often)
    )
    floor = MULTIPLE * precision.unit_roundoff
    budgets = {name: max(floor, _GROWTH * error) for name, (_, error) in first.items()}
    return [
        Deviation(name, part.tensor, part.kind, error, budget, False, often.invocation, True)
        for name, (part, error) in last.items()
        if error > (budget := budgets.get(name, floor))
    ]


def _narrow_total(session: TargetSession, policy: str) -> Variable | None:
    instance = session.instance(Setup(policy))
    assert isinstance(instance, MetricInstance)
    return next((v for v in instance.totals().variables if v.dtype in SIXTEEN_BIT), None)
