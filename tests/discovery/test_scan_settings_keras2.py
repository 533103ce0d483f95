"""A scan also checks the code that a class's defaults leave out."""

import runpy
import shutil

import pytest

from conformance.discovery.scan.pool import Limits, scan_module
from conformance.discovery.scan.suite import write_suite
from tests.support import other_paths
from tests.support.verdicts import outcome

pytestmark = pytest.mark.xdist_group("scan-settings")


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    shutil.copy(other_paths.__file__, root / "my_paths.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.syspath_prepend(root)
        scan = scan_module("my_paths", Limits())
        write_suite(scan, root / "suite.py")
        yield scan, {t.name: t for t in runpy.run_path(str(root / "suite.py"))["TARGETS"]}


@pytest.fixture(scope="module")
def targets(scanned):
    return scanned[1]


@pytest.mark.parametrize(
    "name", ["Stack(num_layers=2)", "Shift(by_table)", "WeightedError(sample_weight)"]
)
def test_a_fault_behind_a_setting_is_found(targets, name):
    plain = targets[name.partition("(")[0]]
    assert outcome(plain, "forward", "mixed_float16").status == "pass"
    assert outcome(targets[name], "forward", "mixed_float16").status == "fail"


def test_no_target_for_a_flag_that_runs_nothing_new_or_keeps_state_or_may_download(targets):
    assert [name for name in targets if name.startswith("Shift(")] == ["Shift(by_table)"]


def test_a_flag_that_cannot_be_checked_is_named(scanned):
    reasons = [reason for result in scanned[0].covered for reason in result.reasons]
    assert reasons == [
        "Shift: `counting` is not exercised: Its output changes from one call to the next."
    ]


def test_weights_that_keras_applies_get_no_target(targets):
    assert [name for name in targets if name.startswith("PlainError")] == ["PlainError"]


def test_a_ranking_metric_gets_a_cutoff(targets):
    assert targets["RankingPrecision"].build().topn == 3


def test_a_loss_of_correlations_gets_two_views_and_no_softmax(targets):
    target = targets["decorrelation_loss"]
    assert (target.inputs[0].form, target.activation) == ("values", None)
