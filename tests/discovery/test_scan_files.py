"""What `conformance scan` writes, and what it refuses to."""

import pytest

from conformance.backends import keras_adapter
from conformance.cli import main
from conformance.core.errors import ConformanceError
from conformance.discovery.importing import LayerClass, find_layer_classes
from conformance.discovery.scan.pool import Limits, scan_module
from conformance.discovery.scan.progress import Progress
from conformance.discovery.scan.results import ClassResult, Scan, TargetText
from conformance.discovery.scan.suite import suite_path, write_suite


def scan_of(*names):
    results = [
        ClassResult(LayerClass(n, "lib", n), [TargetText(f'Target("{n}", {n}, [floats(2)])')])
        for n in names
    ]
    return Scan("lib", "import keras", results, {})


def test_an_untouched_suite_is_replaced(tmp_path):
    path = suite_path("lib", tmp_path)
    write_suite(scan_of("Old"), path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    write_suite(scan_of("New"), path)
    assert "from lib import New\n" in path.read_text()


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("floats(2)", "floats(3)"),
        lambda text: text + "# mine\n",
        lambda text: text.rpartition("#")[0],
        lambda text: "",
    ],
)
def test_an_edited_suite_is_kept(tmp_path, capsys, edit):
    path = suite_path("lib", tmp_path)
    write_suite(scan_of("Old"), path)
    edited = edit(path.read_text())
    path.write_text(edited)
    assert main(["scan", "lib", f"--out={tmp_path}"]) == 2
    assert f"conformance run {path}" in capsys.readouterr().err
    with pytest.raises(ConformanceError, match="edited-suite"):  # edited while the scan ran
        write_suite(scan_of("New"), path)
    assert path.read_text() == edited


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["no_such_lib.layers"], "No module named 'no_such_lib'. Check the spelling"),
        (["lib/layers.py"], "as you would import it"),
        (["layers.py"], "as you would import it"),
        (["lib", "--class-timeout=0"], "positive number"),
        (["lib", "--memory-limit=-1"], "must be positive"),
        (["lib", "--out=taken"], "Cannot write"),
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("")
    assert main(["scan", *arguments]) == 2
    assert text in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_an_import_that_ends_the_process_is_an_error_of_set_up(tmp_path, monkeypatch):
    (tmp_path / "leaving.py").write_text("import os; os._exit(7)")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConformanceError, match="Importing leaving ended the process with status 7"):
        scan_module("leaving", Limits())


def test_progress_is_reused_only_for_the_same_code(tmp_path):
    path, (result,) = suite_path("lib", tmp_path), scan_of("Old").results
    progress = Progress(path, resuming=False)
    progress.searched("code")
    progress.add_class(result)
    assert Progress(path, resuming=True).searched("code") == {result.layer: result}
    assert Progress(path, resuming=True).searched("other code") == {}
    assert Progress(path, resuming=False).searched("code") == {}


def test_damaged_progress_says_how_to_go_on(tmp_path, capsys):
    (tmp_path / "lib_scan_progress.json").write_text('{"scan_progress": 1, "classes": [')
    assert main(["scan", "lib", f"--out={tmp_path}", "--resume"]) == 2
    assert "Scan again without --resume" in capsys.readouterr().err


def test_a_package_that_exports_only_a_model_has_its_modules_searched(tmp_path, monkeypatch):
    start = "from conformance.backends import keras_adapter\nkeras = keras_adapter().keras\n"
    call = "    def call(self, x):\n        return x\n"
    package = tmp_path / "exports_a_model"
    package.mkdir()
    (package / "__init__.py").write_text(f"{start}class Net(keras.Model):\n{call}")
    (package / "blocks.py").write_text(f"{start}class Block(keras.layers.Layer):\n{call}")
    monkeypatch.syspath_prepend(tmp_path)
    contents = find_layer_classes(package.name, keras_adapter().keras.layers.Layer)
    assert [found.name for found in contents.classes] == ["Block", "Net"]
