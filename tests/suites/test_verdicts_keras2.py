"""The verdicts on the four libraries, each confirmed with plain TensorFlow."""

import pytest

from conformance.checks.registry import CHECKS
from conformance.core.policies import MIXED_POLICIES
from conformance.results.baseline import read_baseline
from tests.support.speed import slow_unless

F16, BF16 = MIXED_POLICIES
BOTH = MIXED_POLICIES
ENTROPY_MODELS = [
    f"{model}({use})"
    for model in (
        "ContinuousBatched",
        "ContinuousIndexed",
        "LocationScaleIndexed",
        "UniversalBatched",
        "UniversalIndexed",
    )
    for use in ("training", "evaluation")
]
ROUND_TRIPS = [
    f"{model}(round_trip)"
    for model in (
        "ContinuousBatched",
        "ContinuousIndexed",
        "LocationScaleIndexed",
        "PowerLaw",
        "Laplace",
    )
]
SOUND = {
    "TFBertModel": BOTH,
    "TFBertModel(attention_mask)": BOTH,
    "TFBertEmbeddings": BOTH,
    "TFBertForQuestionAnswering": BOTH,
    "TFBertForSequenceClassification": BOTH,
    "TFDistilBertModel": BOTH,
    "TFGPT2Model(attention_mask)": BOTH,
    "TFViTModel": BOTH,
    "TFSegformerModel": BOTH,
    "CRF": BOTH,
    "Float32Decoder(short)": BOTH,
    "Float32Decoder(length=128)": BOTH,
    "MultiHeadAttention": BOTH,
    "GroupNormalization": BOTH,
    "Cross": BOTH,
    "Retrieval": BOTH,
    "PinballLoss": BOTH,
    "TripletSemiHardLoss": BOTH,
    "Lookahead": [F16],
    "Retrieval(temperature)": BOTH,
    "Retrieval(large_batch)": [BF16],
    "Retrieval(remove_accidental_hits)": [BF16],
    "HardNegativeMining": [BF16],
    "GDN": BOTH,
    "GDN(inverse)": BOTH,
    "GDN(alpha=2,std=100)": [BF16],
    "SignalConv2D": BOTH,
    "NoisyDeepFactorized": BOTH,
    "PowerLaw(49152_elements)": [BF16],
    "Laplace(49152_elements)": [BF16],
    "ContinuousBatched(deep_factorized)": BOTH,
    **dict.fromkeys(ENTROPY_MODELS, BOTH),
}
FAULTS = [
    ("SparsemaxLoss", BOTH, "forward", "missing-kernel", "sparsemax.py:118"),
    ("NovoGrad", [F16], "parity", "skipped-step", "novograd.py:208"),
    ("TFBertModel(inputs_embeds)", BOTH, "inputs", "dtype-mismatch", "modeling_tf_bert.py:196"),
    ("crf_decode(length=128)", BOTH, "parity", "lost-precision", "crf.py:450"),
    ("MultiHeadAttention(mask)", BOTH, "forward", "dtype-mismatch", "multihead_attention.py:233"),
    ("Cross(x0,x)", BOTH, "inputs", "dtype-mismatch", "dcn.py:186"),
    ("Retrieval", [F16], "inputs", "dtype-mismatch", "retrieval.py:160"),
    ("Retrieval", [BF16], "inputs", "missing-kernel", "retrieval.py:160"),
    ("Retrieval(large_batch)", [F16], "forward", "value-overflow", "retrieval.py:188"),
    ("Retrieval(remove_accidental_hits)", [F16], "forward", "constant-overflow", "loss.py:147"),
    ("Retrieval(num_hard_negatives)", BOTH, "forward", "dtype-mismatch", "loss.py:105"),
    ("Retrieval(candidate_sampling_probability)", BOTH, "forward", "dtype-mismatch", "loss.py:157"),
    ("Retrieval(metrics)", BOTH, "forward", "dtype-mismatch", "factorized_top_k.py"),
    ("HardNegativeMining", [F16], "parity", "constant-overflow", "loss.py:105"),
    ("TwoTower", [F16], "training", "missing-loss-scaling", "base.py:75"),
    ("GDN(alpha=2,std=100)", [F16], "forward", "value-overflow", "gdn.py:386"),
    ("UniversalBatched(round_trip)", BOTH, "forward", "missing-kernel", "universal.py:56"),
    ("UniversalIndexed(round_trip)", BOTH, "forward", "missing-kernel", "universal.py:56"),
    # Each logarithm on line 129 is below 8. Their sum, on the next line, is what overflows.
    ("PowerLaw(49152_elements)", [F16], "forward", "value-overflow", "power_law.py:130"),
    ("Laplace(49152_elements)", [F16], "forward", "value-overflow", "laplace.py:153"),
]
WARNINGS = [
    ("TFBertModel", "override", "ignored-policy"),
    ("CRF", "dtypes", "ignored-policy"),
    ("Cross", "dtypes", "ignored-policy"),
]
NOTES = [
    ("Retrieval", "override", "It rejects `dtype=`"),
    ("NoisyDeepFactorized", "inputs", "By contract"),
    *((model, "inputs", "By contract") for model in ENTROPY_MODELS),
]


# Variants of a target that `make test` has, and targets that take long to build.
SLOW = {
    "TFBertModel(attention_mask)",
    "TFBertEmbeddings",
    "TFBertForSequenceClassification",
    "TFGPT2Model(attention_mask)",
    "TFViTModel",
    "TFSegformerModel",
    "NovoGrad",
    "Float32Decoder(length=128)",
    "UniversalIndexed(round_trip)",
    "LocationScaleIndexed(round_trip)",
    "Laplace(round_trip)",
    *(model for model in ENTROPY_MODELS if "evaluation" in model),
}
pytestmark = pytest.mark.usefixtures("without_workarounds")


def sampled(cases):
    return slow_unless(lambda case: (case if isinstance(case, str) else case[0]) not in SLOW, cases)


def test_every_cell_has_a_verdict(matrix):
    assert len({cell.target for cell in matrix.cells}) >= 50
    assert [cell.id for cell in matrix.cells if cell.status == "error"] == []
    assert [cell.id for cell in matrix.cells if "diagnosis_error" in cell.measurements] == []


@pytest.mark.parametrize("target", sampled(SOUND))
def test_sound_targets_pass(cell, target):
    for policy in SOUND[target]:
        found = [cell(target, policy, check) for check in ("forward", "gradient", "parity")]
        # Its plain rounding has no gradient in float32 either.
        gradient = "skip" if target == "UniversalBatched(evaluation)" else "pass"
        assert [each.status for each in found] == ["pass", gradient, "pass"], found


@pytest.mark.parametrize(("target", "policies", "check", "cause", "line"), sampled(FAULTS))
def test_faults_are_found_at_their_line(cell, target, policies, check, cause, line):
    for policy in policies:
        found = cell(target, policy, check)
        assert (found.status, found.cause) == ("fail", cause)
        assert f"/{line}" in str(found.location)


@pytest.mark.parametrize(("target", "check", "cause"), sampled(WARNINGS))
def test_costs_and_limits_are_warnings(cell, target, check, cause):
    found = [cell(target, policy, check) for policy in BOTH]
    assert {(each.status, each.cause) for each in found} == {("warn", cause)}


@pytest.mark.parametrize(("target", "check", "start"), sampled(NOTES))
def test_what_the_user_sees_at_once_or_asked_for_is_a_note(cell, target, check, start):
    for policy in BOTH:
        found = cell(target, policy, check)
        assert found.is_note, found
        assert found.message.startswith(start), found


@pytest.mark.parametrize("target", sampled(ROUND_TRIPS))
def test_entropy_models_decompress_what_they_compressed(cell, target):
    assert {cell(target, policy, "parity").status for policy in BOTH} == {"pass"}


@pytest.mark.slow
@pytest.mark.parametrize("target", ["TFBertForSequenceClassification", "CRF", "TwoTower", "GDN"])
def test_each_librarys_task_is_learned(cell, target):
    policies = ["float32", BF16] + ([] if target == "TwoTower" else [F16])
    assert {cell(target, policy, "training").status for policy in policies} == {"pass"}


def test_stress_finds_the_limit_of_group_normalization(cell):
    found = cell("GroupNormalization", F16, "stress")
    assert (found.status, found.cause) == ("warn", "value-overflow")
    assert found.measurements["failing_input"] == "input std 300"
    assert found.measurements["ranges"][0]["safe"][1] == 100


@pytest.mark.parametrize(
    ("target", "check"),
    [
        ("TFBertModel", "forward"),
        ("TFBertEmbeddings", "override"),
        ("Float32Decoder(short)", "forward"),
        ("crf_decode(short)", "inputs"),
        ("GDN", "forward"),
        ("SignalConv2D", "forward"),
        ("ContinuousBatched(deep_factorized)", "forward"),
    ],
)
def test_the_founding_bugs_that_were_fixed_are_gone(cell, target, check):
    assert cell(target, F16, check).status in ("pass", "warn")


def test_the_baseline_lists_exactly_the_failures(matrix, pytestconfig):
    known = read_baseline(pytestconfig.rootpath / "baselines/tf214.toml", tuple(CHECKS))
    failures = {cell.id: cell.cause for cell in matrix.cells if cell.status == "fail"}
    ran = {cell.id for cell in matrix.cells}
    assert failures == {case: entry.cause for case, entry in known.items() if case in ran}
