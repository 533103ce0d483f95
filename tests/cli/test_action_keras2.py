"""A library's CI on two days, by the action's own script: in between, a layer breaks."""

import pytest

from conformance.cli import main
from tests.support.action import run_action

pytestmark = pytest.mark.slow

LAYER = """\
import tensorflow as tf


class Shift(tf.keras.layers.Layer):
    def call(self, x):
        return x + tf.ones(x.shape[-1:], {dtype})
"""
TARGETS = """\
import conformance
from conformance import Target, floats
from mylib import Shift


@conformance.parametrize(Target("Shift", Shift, inputs=[floats(4, 5)]))
def test_mixed_precision(case):
    case.run()
"""


def test_a_layer_that_breaks_shows_in_the_diff_the_badge_and_the_job_summary(
    tmp_path, site, job_summary, capsys
):
    (tmp_path / "test my layers.py").write_text(TARGETS)
    inputs = {"targets": "'test my layers.py'", "arguments": "-n 0", "out": "."}

    (tmp_path / "mylib.py").write_text(LAYER.format(dtype="x.dtype"))
    sound = run_action(tmp_path, **inputs)
    assert sound.returncode == 0, sound.stdout + sound.stderr
    assert site.badge("mylib/mixed_float16") == ("100% compatible", "brightgreen")
    assert "Unexpected" not in job_summary.read_text()
    yesterday = (tmp_path / "results.json").rename(tmp_path / "yesterday.json")

    job_summary.write_text("")
    (tmp_path / "mylib.py").write_text(LAYER.format(dtype="tf.float32"))
    broken = run_action(tmp_path, **inputs)
    assert broken.returncode == 1, broken.stdout + broken.stderr
    assert "\n::error file=mylib.py,line=6,title=Shift under" in broken.stdout
    assert site.badge("mylib/mixed_float16") == ("0% compatible", "red")
    assert "Shift under mixed_float16: dtype-mismatch" in job_summary.read_text()
    assert "mylib.py:6" in job_summary.read_text()

    regression = "Shift-mixed_float16-forward (mylib): pass to fail (dtype-mismatch)"
    assert main(["diff", str(yesterday), str(tmp_path / "results.json")]) == 1
    assert regression in capsys.readouterr().out
    assert regression in job_summary.read_text()


def test_each_mode_is_passed_on(tmp_path):
    done = run_action(tmp_path, targets="test_layers.py", modes="graph compiled")
    assert done.returncode == 2
    assert "--mode: invalid choice: 'compiled'" in done.stderr


def test_wrong_arguments_exit_2_and_publish_nothing(tmp_path):
    done = run_action(tmp_path, targets="test_layers.py", arguments="--policy '$HOME'")
    assert done.returncode == 2
    assert "invalid choice: '$HOME'" in done.stderr
    assert not (tmp_path / "conformance-report").exists()
