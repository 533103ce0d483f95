"""The census's driver, from a list of libraries to results with coverage and a patch."""

import pytest

from census.__main__ import main
from conformance.results.storage import read_results
from conformance.results.summary import score_libraries

LIBRARY = """
import keras
from keras import ops


class Masked(keras.layers.Layer):
    def call(self, x):
        return ops.softmax(x + ops.cast(x > 9, x.dtype) * ops.cast(-1e9, x.dtype))


class Stack(keras.layers.Layer):
    def __init__(self, sizes: list, **options):
        super().__init__(**options)
        self.count = len(sizes)

    def call(self, x):
        return x * self.count


class LeftOut(keras.layers.Layer):
    def call(self, x):
        return x
"""
ENTRIES = """
[broken]
environments = ["env"]
scan = ["not_installed"]

[small]
environments = ["env"]
scan = ["small"]
exclude.small.LeftOut = "It stands for a class that cannot be guessed."
"""


@pytest.mark.slow
def test_a_library_is_checked_and_patched_beside_one_that_breaks(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.py").write_text(LIBRARY)
    (tmp_path / "entries.toml").write_text(ENTRIES)
    options = ["--entries=entries.toml", "--resume", "--", "-n1", "--check=forward"]
    assert main(["check", "env", *options]) == 1
    assert "not finished in env: broken" in capfd.readouterr().err
    out = tmp_path / "reports/census/env/small"
    results = read_results(out)
    assert "build_Stack" in (out / "small_scan.py").read_text()
    assert results.import_paths == {"Masked[small]": "small.Masked", "Stack[small]": "small.Stack"}
    score = score_libraries(results)["small"]["mixed_float16"]
    assert (score.verdicts, score.coverage) == ({"Masked": "fail", "Stack": "pass"}, "2 of 3")

    assert main(["check", "env", "small", *options]) == 0
    assert main(["patch", "env", "small", *options]) == 0
    assert "mixed precision ==" not in capfd.readouterr().out, "the checks ran again"
    patched = read_results(out)
    assert patched.measured_at == results.measured_at
    assert [cell.id for cell in patched.cells if cell.patch] == [
        "Masked[small]-mixed_float16-forward"
    ]
    assert not (out / "results.json").exists()
