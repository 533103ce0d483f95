import json
import random
from importlib import resources
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest
import tensorflow as tf

from conformance.checks.registry import USUAL_CHECKS
from conformance.core.policies import POLICIES

SOUND = 'Target("Dense", Dense, X)'
FAULTY = 'Target("AddsOnes", AddsOnes, X)'


def test_each_policy_and_check_is_a_marked_test(project):
    project.declare(SOUND)
    listed = project.run("--collect-only", "-q", checks=()).outlines
    assert [line for line in listed if "::" in line] == [
        f"test_layers.py::test_it[Dense-{policy}-{check}]"
        for policy in POLICIES
        for check in USUAL_CHECKS
    ]


def test_a_mode_is_appended_to_the_id(project):
    project.declare(SOUND)
    project.run("--conformance-mode=xla", "--conformance-policy=float32").assert_outcomes(passed=1)
    assert project.cells["Dense-float32-forward-xla"].mode == "xla"


def test_a_sound_layer_passes_and_the_report_is_whole(project):
    project.declare(SOUND)
    assert project.run(checks=()).ret == 0
    assert not project.results.partial
    assert project.results.environment.kernels == "accelerator"
    assert {cell.library for cell in project.results.cells} == {"keras"}
    assert {cell.status for cell in project.results.cells} == {"pass", "skip"}
    assert all(cell.message for cell in project.results.cells if cell.status == "skip")
    assert "| Dense | pass | pass | pass |" in (project.path / "out/matrix.md").read_text()


def test_a_failure_is_explained_once_below_the_table(project):
    project.declare(SOUND, FAULTY)
    result = project.run("--tb=no", "-rN", checks=("forward", "inputs", "parity"))
    result.assert_outcomes(passed=12, failed=4, skipped=2)
    result.stdout.re_match_lines(
        [
            r"Target +float32 +mixed_float16 +mixed_bfloat16",
            r"  AddsOnes +pass +fail \(forward, inputs\) +fail \(forward, inputs\)",
            r"Partial: ",
            r"AddsOnes fails under mixed_float16: dtype-mismatch",
            r"  It raises InvalidArgumentError in inference: cannot compute AddV2",
            r"  test_layers.py:14 in (AddsOnes\.)?call",
            r"    > return x \+ tf.ones\(4\)",
            r"    The float32 operand comes from a constant that is made in float32 at test_layers",
            r"  Seen in     forward, inputs under mixed_float16 and mixed_bfloat16",
            r"  Fix         Cast `tf.ones\(4\)` to `x.dtype`",
            r"  Workaround  .*verified",
            r"  Reproduce   python out/repro/",
        ]
    )
    assert result.stdout.str().count("AddsOnes fails under") == 1


def test_reports_follow_the_schema_and_hold_no_absolute_path(project):
    code = """
    class NamesItsFile(tf.keras.layers.Layer):
        def call(self, x):
            if x.dtype != tf.float32:
                raise ValueError(f"see {__file__} and {tf.__file__}")
            return x
    """
    project.declare(FAULTY, 'Target("NamesItsFile", NamesItsFile, X)', code=code)
    project.run()
    schema = json.loads(resources.files("conformance.results").joinpath("schema.json").read_text())
    jsonschema.validate(json.loads((project.path / "out/results.json").read_text()), schema)
    message = project.cells["NamesItsFile-mixed_float16-forward"].message
    assert message.endswith("see test_layers.py and tensorflow/__init__.py")
    for file in (project.path / "out").rglob("*.*"):
        assert str(project.path) not in file.read_text()
        assert "site-packages" not in file.read_text()


def test_a_later_run_removes_its_old_files_and_no_others(project):
    project.declare(FAULTY)
    project.run()
    (project.path / "out/repro/mine.py").write_text("")
    project.declare(SOUND)
    project.run("--conformance-profile=quick", checks=())  # a partial run would keep them
    assert [file.name for file in (project.path / "out/repro").iterdir()] == ["mine.py"]


def test_the_usual_pytest_options_work(project):
    project.declare(FAULTY, SOUND)
    project.run("-x", "--junitxml=junit.xml").assert_outcomes(passed=1, failed=1)
    assert len(list(ElementTree.parse(project.path / "junit.xml").iter("failure"))) == 1
    project.run("--lf").assert_outcomes(failed=1)
    project.run("-k", "Dense and bfloat16").assert_outcomes(passed=1, deselected=5)


def test_the_debugger_stops_in_the_librarys_error(project):
    code = """
    class Debugger:
        def reset(self): ...

        def interaction(self, frame, error):
            import traceback
            traceback.print_tb(getattr(error, "__traceback__", error))
    """
    project.declare(FAULTY, code=code)
    project.pytester.syspathinsert()
    result = project.run(
        "--pdb", "--pdbcls=test_layers:Debugger", "--conformance-policy=mixed_float16"
    )
    assert 'test_layers.py", line 14, in call' in result.stderr.str()


def test_global_state_is_restored_also_after_a_failure(project):
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import context, execute

    def state():
        return (
            tf.keras.mixed_precision.global_policy().name,
            random.getstate(),
            np.random.get_state()[1].tolist(),
            context.global_seed(),
            tf.config.functions_run_eagerly(),
            tf.debugging.is_traceback_filtering_enabled(),
            pywrap_tfe.TFE_Py_FastPathExecute,
            execute.execute,
            execute.record_gradient,
            tf.keras.layers.Layer.__call__,
            tf.keras.layers.Layer.__init__,
        )

    code = """
    def seeding():
        tf.random.set_seed(99)
        return AddsOnes()
    """
    project.declare('Target("Seeding", seeding, X)', code=code)
    tf.keras.mixed_precision.set_global_policy("float64")
    random.seed(123)
    np.random.seed(123)
    try:
        before = state()
        project.run().assert_outcomes(passed=1, failed=2)
        assert state() == before
    finally:
        tf.keras.mixed_precision.set_global_policy("float32")


def test_a_run_without_targets_imports_nothing_heavy_and_says_nothing(project):
    project.pytester.makepyfile(
        """
        import sys

        def test_plain():
            assert "keras_conformance.plugin" in sys.modules
            heavy = {"tensorflow", "keras", "numpy", "keras_conformance.runner"}
            assert not heavy & set(sys.modules)
        """
    )
    result = project.pytester.runpytest_subprocess("-q", "-p", "no:hypothesispytest")
    result.assert_outcomes(passed=1)
    assert len([line for line in result.outlines if line]) == 2


def test_pretrained_targets_run_only_when_asked_for(project):
    project.declare(SOUND, 'Target("Big", Dense, X, marks="pretrained")')
    project.run().assert_outcomes(passed=3, deselected=3)
    assert [entry.target for entry in project.results.declared] == ["Dense"]
    project.run("-m", "pretrained").assert_outcomes(passed=3, deselected=3)
    assert {cell.target for cell in project.results.cells} == {"Big"}


@pytest.mark.parametrize(
    ("requirement", "reason"),
    [("tensorflow>=99", "Needs tensorflow>=99; 2."), ("no-such-package", "is not installed")],
)
def test_an_unmet_requirement_skips(project, requirement, reason):
    project.declare(f'Target("New", AddsOnes, X, requires="{requirement}")')
    project.run().assert_outcomes(skipped=3)
    assert reason in project.cells["New-float32-forward"].message


def test_native_kernels_are_recorded(project):
    project.declare(SOUND)
    project.run("--conformance-kernels=native").stdout.fnmatch_lines(["*cpu with native kernels."])
    assert project.results.environment.kernels == "native"
