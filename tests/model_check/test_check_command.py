import os
import pickle
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from model_parts import (
    BATCH,
    Block,
    error_between,
    heavy,
    keras,
    layers,
    one_fault_among_30,
    seeded,
    stack,
)

import conformance
from conformance.backends.selection import generation
from conformance.cli import main
from conformance.models.layers import global_policy
from conformance.results.storage import read_results

FLOAT16 = "--policy=mixed_float16"


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(*arguments):
    return main(["check", *arguments, "--out=out", "--no-isolation"])


def pasted_recipe():
    names = {}
    with global_policy("float32"):
        exec(Path("out/answer.md").read_text().split("```python")[1].split("```")[0], names)
    return names["model"]


def failures(directory="out"):
    return [cell for cell in read_results(Path(directory)).cells if cell.status == "fail"]


@pytest.mark.slow
def test_one_faulty_layer_among_30_is_named_and_the_recipe_mends_the_model(capsys):
    model = one_fault_among_30()
    model.save("net.keras")
    np.savez("batch.npz", features=BATCH.astype("float64"))
    saved = Path("net.keras").read_bytes()
    assert (
        run(os.path.abspath("net.keras"), "--import=model_parts", "--inputs=batch.npz", FLOAT16)
        == 1
    )
    shown = capsys.readouterr().out
    assert "mixed_float16: safe with these layers in float32: layers.17\n" in shown
    assert os.getcwd() not in shown + Path("out/results.json").read_text()
    assert Path("net.keras").read_bytes() == saved
    assert {cell.target for cell in failures()} == {"(whole model)", "layers.17 (RootMeanSquare)"}
    for cell in failures():
        assert "x * x" in cell.location.source
        assert cell.reproducer.script or cell.reproducer.reason
    assert len({cell.target for cell in read_results(Path("out")).cells}) < 10
    mended = pasted_recipe()
    assert sum(layer.compute_dtype == "float16" for layer in mended.layers[1:]) == 29
    assert 0 < error_between(model, mended) < 0.02


@pytest.mark.slow
def test_the_reproduce_command_and_the_recipe_both_hold():
    seeded()
    stack(Block(1000.0), layers.Dense(2)).save("net.keras")
    assert run("net.keras", "--import=model_parts", FLOAT16, "--seed=3") == 1
    cell = failures()[0]
    assert main(shlex.split(cell.reproducer.command)[1:]) == 1
    assert cell.id in {again.id for again in failures("conformance-rerun")}
    assert conformance.check(pasted_recipe(), BATCH, policies=["mixed_float16"]).safe


@pytest.mark.slow
@pytest.mark.parametrize("name", ["net.h5", "saved_model"])
def test_the_formats_of_keras_2(name, capsys):
    if generation() == 3 and name == "saved_model":
        pytest.skip("Keras 3 does not write it.")
    seeded()
    model = stack(Block(1000.0), layers.Dense(2))
    model.save(name)
    assert run(name) == 2
    assert "uses Block, which Keras does not know" in capsys.readouterr().err
    assert run(name, "--import=model_parts", FLOAT16) == 1
    assert "in float32: layers.1.norm\n" in capsys.readouterr().out
    assert 0 < error_between(model, pasted_recipe()) < 0.01


@heavy
def test_a_sound_factory_exits_0(capsys):
    Path("sound_models.py").write_text(
        "from model_parts import layers, stack\n"
        "def make(): return stack(layers.Embedding(9, 2), shape=(3,), dtype='int32')"
    )
    np.save("ids.npy", np.arange(6, dtype="int64").reshape(2, 3))
    assert run("sound_models:make", "--inputs=ids.npy", FLOAT16) == 0
    assert "mixed_float16: safe as it is" in capsys.readouterr().out
    assert pasted_recipe().layers[1].compute_dtype == "float16"


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
def test_safe_mode_is_on(name, capsys):
    stack(layers.Lambda(lambda x: x + x, output_shape=(8,))).save(name)
    assert run(name) == 2
    assert "--no-safe-mode" in capsys.readouterr().err


@pytest.mark.slow
def test_safe_mode_can_be_turned_off():
    stack(layers.Lambda(lambda x: x + x, output_shape=(8,))).save("net.keras")
    assert run("net.keras", "--no-safe-mode", FLOAT16) == 0
    assert pasted_recipe().layers[1].compute_dtype == "float16"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")

    def path(name):
        return str(directory / name)

    a, b = keras.Input((8,), name="a"), keras.Input((1,), dtype="int32", name="b")
    model = keras.Model([a, b], [layers.Dense(1)(a), layers.Embedding(4, 2)(b)])
    for name in ("two.keras", "two.h5"):
        model.save(path(name))
        (directory / f"cut-{name}").write_bytes((directory / name).read_bytes()[:900])
    model.save_weights(path("only.weights.h5"))
    stack(Block()).save(path("custom.keras"))
    ids = np.zeros((4, 1), "int64")
    np.savez(path("keys.npz"), a=BATCH, c=ids)
    np.savez(path("shapes.npz"), a=BATCH.T, b=ids)
    np.savez(path("fractions.npz"), a=BATCH, b=ids + 0.5)
    np.savez(path("objects.npz"), a=np.array([{}]), b=ids)
    np.save(path("one.npy"), BATCH)
    (directory / "cut.npz").write_bytes((directory / "keys.npz").read_bytes()[:99])
    (directory / "pickle.npy").write_bytes(pickle.dumps(BATCH))
    with (directory / "huge.npy").open("wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**40, 2**20)}
        np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(directory / "huge.npz", "w") as archive:
        archive.write(directory / "huge.npy", "a.npy")
    np.savez_compressed(path("garbled.npz"), a=np.arange(999.0))
    with (directory / "garbled.npz").open("r+b") as stream:
        stream.seek(60)
        stream.write(b"\xff" * 40)
    np.save(path("ragged.npy"), np.array([[1.0], [1.0, 2.0]], dtype=object))
    np.save(path("vast.npy"), BATCH)
    os.truncate(path("vast.npy"), 2**30 + 1)  # a sparse file
    (directory / "text.keras").write_text("hello")
    (directory / "empty").mkdir()
    (directory / "raising_models.py").write_text("raise RuntimeError('no licence')")
    return directory


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.keras", "There is no file absent.keras"),
        ("cut-two.keras", "truncated"),
        ("cut-two.h5", "truncated"),
        ("text.keras", "is no .keras or .h5 file"),
        ("keys.npz", "no Keras model in it"),
        ("only.weights.h5", "holds weights but no model"),
        ("empty", "no SavedModel in it"),
        ("custom.keras", "uses Block, which Keras does not know. Name the module"),
        ("two.keras --import absent_module", "absent_module does not import"),
        ("raising_models:make", "RuntimeError: no licence"),
        ("model_parts:subclased", "Did you mean 'subclassed'"),
        ("model_parts:seeded", "Got a NoneType"),
        ("two.keras --inputs absent.npz", "Cannot read absent.npz"),
        ("two.keras --inputs keys.npz", "has the keys a, c, and the model takes a, b"),
        ("two.keras --inputs shapes.npz", "a takes the shape (None, 8), and got (8, 4)"),
        ("two.keras --inputs fractions.npz", "b takes int32"),
        ("two.keras --inputs one.npy", "the model takes a, b"),
        ("two.keras --inputs objects.npz", "pickled objects"),
        ("two.keras --inputs pickle.npy", "pickles are refused"),
        ("two.keras --inputs cut.npz", "truncated"),
        ("two.keras --inputs garbled.npz", "damaged"),
        ("two.keras --inputs huge.npy", "damaged"),
        ("two.keras --inputs huge.npz", "damaged"),
        ("two.keras --inputs ragged.npy", "ragged"),
        ("two.keras --inputs vast.npy", "more than 1 GiB"),
        ("two.keras --inputs empty", "not a plain file"),
    ],
)
def test_bad_input_exits_2_with_the_cause(files, arguments, message, capsys, monkeypatch):
    monkeypatch.chdir(files)
    assert run(*arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert not (files / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("batch", ["cut.npz", "garbled.npz", "huge.npy", "huge.npz", "ragged.npy"])
def test_the_installed_command_gives_one_line_for_a_bad_batch(files, batch):
    command = [Path(sys.executable).with_name("conformance"), "check", "two.keras"]
    ran = subprocess.run([*command, f"--inputs={batch}"], cwd=files, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1), ran.stderr
    assert batch in ran.stderr


def test_ragged_inputs_are_refused_by_name():
    ragged = [np.array([[1.0], [1.0, 2.0]], dtype=object)]
    ragged += [sys.modules["tensorflow"].ragged.constant([[1.0], []])] if generation() == 2 else []
    for batch in ragged:
        with pytest.raises(conformance.ConformanceError, match="inputs is ragged"):
            conformance.check(stack(layers.Dense(1)), batch)
        with pytest.raises(conformance.ConformanceError, match="ragged array as inputs"):
            conformance.Target("Ragged", lambda: abs, [batch])
