"""A library's CI on two days, by the action's own script: in between, a layer breaks."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from conformance.cli import main

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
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


def run_action(repository, **given):
    """Run the step after the installation, with its inputs filled in as GitHub does."""
    inputs = {name: given.get(name, spec.get("default")) for name, spec in ACTION["inputs"].items()}
    step = ACTION["runs"]["steps"][-1]
    variables = {
        name: inputs[expression.strip("${} ").replace("inputs.", "")]
        for name, expression in step["env"].items()
    }
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", step["run"]],
        cwd=repository,
        env={**os.environ, **variables, "PATH": path},
        capture_output=True,
        text=True,
    )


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
