"""Faults that need sizes at which running every check, and every workaround, takes minutes."""

import pytest

from conformance import Target, floats
from conformance.backends import load_backend
from conformance.checks.verdicts import Judge
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.core.settings import Settings
from conformance.diagnosis.locations import SourceLocator
from conformance.diagnosis.numbers import explain_numbers
from conformance.execution.builds import Builds
from conformance.execution.comparison import Comparison
from conformance.execution.invocations import Setup
from conformance.execution.session import TargetSession

pytestmark = pytest.mark.slow


@pytest.fixture
def session_of():
    backend = load_backend(Settings())
    with backend.isolated():
        yield lambda target: TargetSession(Builds(target, backend, Settings()))


def test_retrieval_overflows_at_batch_8192(session_of):
    from tensorflow_recommenders.tasks import Retrieval

    session = session_of(Target("Retrieval", Retrieval, [floats(8192, 16)] * 2))
    outcome = Judge(session).outcome("forward", MIXED_FLOAT16)
    assert outcome.status == "fail"
    assert outcome.message.startswith("The output is inf")


def test_the_crf_likelihood_is_wrong_at_length_512(session_of, pytestconfig):
    from suites.tensorflow_addons_suite import TARGETS

    session = session_of(next(t for t in TARGETS if t.name == "crf_log_likelihood(length=512)"))
    comparison = Comparison(session, Setup(MIXED_BFLOAT16), training=False, gradients=False)
    (deviation,) = comparison.deviations()
    assert deviation.confirmed
    lines = SourceLocator(
        pytestconfig.rootpath, "tensorflow-addons", session.target, ["tensorflow"]
    )
    culprit = explain_numbers(deviation.invocation, deviation.tensor, session, lines)
    assert (culprit.cause, lines.short(culprit.frames)) == ("lost-precision", "crf.py:363")
