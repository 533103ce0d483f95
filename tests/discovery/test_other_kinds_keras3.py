"""A scan and a capture find losses, metrics and optimizers, as classes and as functions."""

import re
import runpy
import shutil
from contextlib import suppress
from functools import partial

import keras
import pytest

from conformance import Target
from conformance.discovery.predictions import Unsuited, forms_for, require_suited
from conformance.discovery.scan.pool import Limits, scan_module
from conformance.discovery.scan.suite import write_suite
from conformance.results.storage import read_results
from tests.support import scoring_library
from tests.support.verdicts import backend, outcome

pytestmark = pytest.mark.xdist_group("other-kinds")

TESTS = """
import keras
import numpy as np
import pytest
from scoring import Hits, Scaled, Slowed, first, in_numpy, make_loss, second

Y, P = (keras.ops.convert_to_tensor(np.float32(x)) for x in ([[0, 1, 0]], [[0.9999, 0.7, 0.1]]))


def test_functions():
    assert keras.losses.get(second) is second
    second(Y, y_pred=P)
    make_loss(3)(Y, P)
    in_numpy(Y, P)
    with pytest.raises(Exception):
        first(Y, P[:, :2])


def test_classes():
    Scaled(2.0)(Y, P)
    Hits(num_classes=3).update_state(Y, P)
    Slowed(keras.optimizers.SGD(0.1))


def test_only_in_fit():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
    model.compile("sgd", Scaled(4.0))
    model.train_on_batch(np.ones((2, 2)), np.ones((2, 3)))
"""


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """The scan, and the targets in its file by name."""
    root = tmp_path_factory.mktemp("library")
    shutil.copy(scoring_library.__file__, root / "my_losses.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.syspath_prepend(root)
        scan = scan_module("my_losses", Limits())
        write_suite(scan, root / "suite.py")
        yield scan, {t.name: t for t in runpy.run_path(str(root / "suite.py"))["TARGETS"]}


def test_a_scan_counts_what_keras_can_use(scanned):
    scan, _ = scanned
    assert scan.coverage == "8 of 8 losses, metrics and optimizers (100%)", scan.uncovered
    assert [result.reasons[0] for result in scan.abstract] == [
        "Unfinished: It leaves `call` to its subclasses.",
        "in_numpy: It returns no tensor, so `compile()` cannot use it.",
    ]


@pytest.mark.parametrize(
    ("name", "form", "activation"),
    [
        ("first", "values", None),
        ("second", "binary", "sigmoid"),
        ("third", "one_hot", "softmax"),
        ("fourth", "index", None),
        ("make_loss", "values", None),
        ("Scaled", "values", None),
        ("Hits", "one_hot", "softmax"),
    ],
)
def test_a_scan_tells_the_inputs_from_how_each_behaves(scanned, name, form, activation):
    target = scanned[1][name]
    assert (target.inputs[0].form, target.activation) == (form, activation)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "check", "status"),
    [
        ("second", "forward", "fail"),
        ("Hits", "parity", "pass"),
        ("Hits(many_classes)", "parity", "fail"),
        ("third", "parity", "pass"),
        ("make_loss", "parity", "pass"),
        ("Slowed", "parity", "pass"),
    ],
)
def test_scanned_targets_get_the_right_verdict(scanned, name, check, status):
    assert outcome(scanned[1][name], check, "mixed_bfloat16").status == status


@pytest.mark.slow
def test_a_capture_checks_each_outermost_use(pytester):
    shutil.copy(scoring_library.__file__, pytester.path / "scoring.py")
    pytester.makepyfile(test_scoring=TESTS)
    options = ["capture", "policy=mixed_float16", "check=forward", "report=out"]
    run = pytester.runpytest_subprocess(*(f"--conformance-{option}" for option in options))
    cells = read_results(pytester.path / "out").cells
    assert {re.sub(r"\[.*|\.\w{8}$", "", cell.target): cell.status for cell in cells} == {
        "second": "fail",
        "make_loss(power=3)": "pass",
        "Scaled(scale=2)": "pass",
        "Scaled(scale=4)": "pass",
        "Hits(num_classes=3)": "pass",
        "Slowed(optimizer=SGD)": "pass",
    }
    run.assert_outcomes(passed=8, failed=1)


PER_PIXEL = '''
from keras import ops


def binary_loss(y_true, y_pred, gamma, from_logits=False, pos_weight=None):
    """>>> binary_loss([0, 1], [0.1, 0.7], gamma=3)"""
    y_true = y_true if pos_weight is None else y_true * (pos_weight > 0)
    return ops.abs(y_true - (ops.sigmoid(y_pred) if from_logits else y_pred)) ** gamma
'''


def test_a_loss_of_pixels_gets_an_ordinary_map_its_documented_number_and_options(
    tmp_path, monkeypatch
):
    (tmp_path / "pixel_losses.py").write_text(PER_PIXEL, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_suite(scan_module("pixel_losses", Limits()), tmp_path / "suite.py")
    targets = runpy.run_path(str(tmp_path / "suite.py"))["TARGETS"]
    assert [(t.name, t.inputs[1].shape[1], t.activation, t.build().keywords) for t in targets] == [
        ("binary_loss", 64, "sigmoid", {"gamma": 3}),
        ("binary_loss(large_map)", 256, "sigmoid", {"gamma": 3}),
        ("binary_loss(from_logits)", 64, None, {"gamma": 3, "from_logits": True}),
        ("binary_loss(pos_weight)", 64, "sigmoid", {"gamma": 3, "pos_weight": 2.0}),
    ]


@pytest.mark.slow
def test_only_a_metric_of_class_ids_gets_ids_as_predictions():
    def first_suited(cls, **arguments):
        for form in forms_for(cls, arguments.get("num_classes")):
            build = partial(cls, **arguments)
            with suppress(Unsuited):
                target = Target("metric", build, form.specs(), activation=form.activation)
                require_suited(target, form, backend())
                return form.inputs

    metrics = keras.metrics
    assert first_suited(metrics.Accuracy).startswith("[class_ids(1, 10)")
    assert first_suited(metrics.MeanIoU, num_classes=20).startswith("[class_ids(1, 20)")
    assert "class_ids" not in first_suited(metrics.Precision)
    assert "class_ids" not in first_suited(metrics.Poisson)


def test_a_loss_of_indices_never_gets_a_whole_batch_of_one_hot_rows():
    rows = []

    def categorical_loss(y_true, y_pred):
        rows.append(y_true.shape[0])
        raise ValueError("It needs indices.")

    form = forms_for(categorical_loss)[0]
    target = Target("loss", categorical_loss, form.specs(), kind="loss", activation="softmax")
    with pytest.raises(Unsuited, match="It needs indices"):
        require_suited(target, form, backend())
    assert set(rows) == {2}


@pytest.mark.slow
def test_a_loss_that_a_module_of_metrics_offers_is_a_metric_there(tmp_path, monkeypatch):
    package = tmp_path / "offering"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "losses.py").write_text(
        "def distance(y_true, y_pred):\n    return abs(y_true - y_pred)\n", "utf-8"
    )
    (package / "metrics.py").write_text("from offering.losses import distance\n", "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_suite(scan_module("offering.metrics", Limits()), tmp_path / "suite.py")
    (target,) = runpy.run_path(str(tmp_path / "suite.py"))["TARGETS"]
    assert target.kind == "metric"
