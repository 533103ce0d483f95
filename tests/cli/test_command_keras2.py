import os
import subprocess
import sys

import pytest

from conformance.cli import main
from conformance.results.storage import read_results


def conformance(directory, *arguments, hiding=(), path=""):
    """Run the installed command. Python takes a None in `sys.modules` for "not installed"."""
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({hiding!r}))\n"
        "from conformance.cli import main; sys.exit(main())"
    )
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=directory,
        env={**os.environ, "PYTHONPATH": str(path)},
        capture_output=True,
        text=True,
    )


def test_run_takes_the_installed_suites_and_names_the_others(tmp_path):
    absent = ("transformers", "tensorflow_addons", "tensorflow_compression")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    run = conformance(tmp_path, "run", "-n0", "-k", "Cross- and forward", hiding=absent)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "not installed: tensorflow-addons, tensorflow-compression, transformers" in run.stderr
    assert "[1/1] float32: pass  float16: pass  bfloat16: pass  Cross" in run.stderr
    results = read_results(tmp_path / "conformance-report")
    assert results.environment.packages["tensorflow-recommenders"] == "0.7.3"


@pytest.mark.parametrize(
    ("arguments", "hiding", "text"),
    [
        (["run", "transformer"], (), "Did you mean 'transformers'?"),
        (["run", "transformers"], ("transformers",), "pip install 'transformers<5'"),
        (["run"], ("tensorflow",), "There is no Keras to run"),
        (["run", "keras-rs"], (), "The keras-rs suite is for Keras 3, and this is Keras 2."),
        (["run", "tcn"], (), "The keras-tcn suite is for Keras 3"),
        (["run", "--policy=half"], (), "invalid choice: 'half'"),
        (["run", "--baseline=absent.toml"], (), "Cannot read the baseline"),
        (["run", "empty.py", "-n0"], (), "No case was selected"),
        (["run", "wrong.py", "-n2"], (), "wrong.py:2: floats() got the shape (0,)"),
        (["doctor"], ("tensorflow",), "There is no Keras to run"),
    ],
)
def test_wrong_usage_exits_2_with_one_message(tmp_path, arguments, hiding, text):
    (tmp_path / "empty.py").write_text("")
    (tmp_path / "wrong.py").write_text("import conformance\nconformance.floats(0)")
    run = conformance(tmp_path, *arguments, hiding=hiding)
    assert run.returncode == 2
    assert (run.stdout + run.stderr).count(text) == 1
    assert "Traceback" not in run.stdout + run.stderr


def test_doctor_lists_a_healthy_environment(capsys):
    assert main(["doctor"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines() if line)
    assert rows["keras"] == "2.14.0"
    assert rows["tensorflow-compression"] == "2.14.1"
    assert "CPU:0" in rows["devices"]


def test_doctor_finds_a_second_keras_and_a_broken_library(tmp_path):
    (tmp_path / "tf_keras.py").write_text("")
    (tmp_path / "transformers.py").write_text("raise ImportError('wrong protobuf')")
    run = conformance(tmp_path, "doctor", path=tmp_path, hiding=("tensorflow_compression",))
    assert run.returncode == 2
    assert "pip uninstall tf-keras" in run.stdout
    assert "transformers does not import: ImportError: wrong protobuf" in run.stdout
