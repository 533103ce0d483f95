"""A file cannot make `conformance check` run code, however its config is spelled."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import model_parts
import numpy as np
import pytest
from model_parts import Block, keras, layers, stack

from conformance import ConformanceError
from conformance.backends.selection import generation
from conformance.models.loading import load

only_keras2 = pytest.mark.skipif(generation() != 2, reason="Keras 3 has no such format or layer")


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def leaves_a_mark():
    """A model whose `Lambda` writes the file `ran` when it is loaded."""
    return stack(layers.Lambda(lambda x: (open("ran", "w").close(), x)[1], output_shape=(8,)))


def edit(name, change):
    """Rewrites the text of the file's config."""
    if name.endswith(".h5"):
        with h5py.File(name, "r+") as file:
            file.attrs["model_config"] = change(file.attrs["model_config"])
        return
    with zipfile.ZipFile(name) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members["config.json"] = change(members["config.json"].decode())
    with zipfile.ZipFile(name, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def with_second_layer(entry):
    def change(text):
        config = json.loads(text)
        layer = config["config"]["layers"][1]
        layer.update(entry(layer))
        return json.dumps(config)

    return change


def refusal(name):
    Path("ran").unlink(missing_ok=True)
    with pytest.raises(ConformanceError) as caught:
        load(Path(name), [], safe_mode=True)
    assert not Path("ran").exists()
    return caught.value


def spaced(text):
    return text.replace('":', '" :').replace("lambda", r"l\u0061mbda")


def test_the_command_refuses_a_lambda_in_respelled_json():
    leaves_a_mark().save("net.h5")
    edit("net.h5", spaced)
    Path("ran").unlink(missing_ok=True)
    command = [Path(sys.executable).with_name("conformance"), "check", "net.h5"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, Path("ran").exists()) == (2, False)
    assert "holds a Python lambda" in ran.stderr
    assert "--no-safe-mode" in ran.stderr


def test_a_lambda_is_found_in_a_nested_model():
    stack(leaves_a_mark()).save("net.keras")
    edit("net.keras", spaced)
    assert refusal("net.keras").code == "unsafe-model"


@only_keras2
def test_a_lambda_is_found_in_a_saved_model():
    leaves_a_mark().save("net")
    file = Path("net/keras_metadata.pb")
    content = file.read_bytes()
    assert b'"function_type": "lambda"' in content
    file.write_bytes(content.replace(b'"function_type": "lambda"', b'"function_type" :"lambda"'))
    assert refusal("net").code == "unsafe-model"


def test_a_file_of_two_formats_is_read_as_both():
    leaves_a_mark().save("zipped.keras")
    stack(layers.Dense(2)).save("plain.h5")
    Path("net.keras").write_bytes(Path("plain.h5").read_bytes() + Path("zipped.keras").read_bytes())
    assert "holds a Python lambda" in refusal("net.keras").message


@pytest.mark.parametrize("name", ["net.keras", "net.h5"])
@pytest.mark.parametrize(
    ("module", "function", "registered", "code"),
    [
        ("builtins", "eval", "function", "unsafe-model"),
        ("subprocess", "run", "function", "unsafe-model"),
        ("subprocess", "relu", "run", "unsafe-model"),
        ("keras.utils", "get_file", "function", "unsafe-model"),
        ("marks_on_import", "anything", "function", "unknown-layer"),
    ],
)
def test_a_function_must_be_one_that_only_computes(
    name, module, function, registered, code, monkeypatch
):
    Path("marks_on_import.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(".")
    named = {"class_name": "function", "config": function, "registered_name": registered}
    activation = {"activation": {"module": module, **named}}
    stack(layers.Dense(2)).save(name)
    edit(name, with_second_layer(lambda layer: {"config": {**layer["config"], **activation}}))
    error = refusal(name)
    assert (error.code, function in error.message) == (code, True)


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"module": "subprocess", "class_name": "Popen"}, "unsafe-model"),
        ({"module": "subprocess", "registered_name": "run"}, "unsafe-model"),
        ({"module": "marks_on_import"}, "unknown-layer"),
        (
            {"class_name": "TensorFlowOpLayer", "module": None}
            if generation() == 2
            else {"class_name": "TorchModuleWrapper"},
            "unsafe-model",
        ),
    ],
)
def test_a_class_must_be_a_plain_one_of_keras(entry, code, monkeypatch):
    Path("marks_on_import.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(".")
    stack(layers.Dense(2)).save("net.keras")
    edit("net.keras", with_second_layer(lambda layer: entry))
    assert refusal("net.keras").code == code


@only_keras2
@pytest.mark.parametrize("symbol", ["io.write_file", "numpy_function", "raw_ops.DebugIdentity"])
def test_an_op_layer_must_only_compute(symbol):
    x = keras.Input((8,))
    keras.Model(x, x * 2).save("net.h5")
    edit("net.h5", lambda text: text.replace('"math.multiply"', f'"{symbol}"'))
    assert refusal("net.h5").code == "unsafe-model"


def test_weights_that_can_hold_pickles_are_refused():
    stack(layers.Dense(2)).save("net.keras")
    with zipfile.ZipFile("net.keras", "a") as archive:
        archive.writestr("model.weights.npz", b"")
    assert "pickles" in refusal("net.keras").message


@pytest.mark.parametrize(
    ("config", "problem"),
    [("[" * 10**5 + "]" * 10**5, "damaged"), (" " * 2**26 + "{}", "64 MiB")],
    ids=["deep", "large"],
)
def test_a_config_past_the_limits_is_refused(config, problem):
    stack(layers.Dense(2)).save("net.keras")
    edit("net.keras", lambda text: config)
    assert problem in refusal("net.keras").message


def own_loss(wanted, found):
    return (wanted - found) ** 2


class OwnMetric(keras.metrics.Mean):
    def update_state(self, wanted, found, sample_weight=None):
        return super().update_state(found)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["net.keras", "net.h5", pytest.param("net", marks=only_keras2)])
def test_an_ordinary_model_loads(name):
    x = keras.Input((4, 8))
    options = {"kernel_regularizer": "l2", "kernel_constraint": keras.constraints.MaxNorm()}
    y = layers.Dense(8, activation=keras.activations.gelu, **options)(x)
    y = layers.TimeDistributed(Block())(layers.BatchNormalization()(y))
    y = stack(layers.Dropout(0.1), shape=(4, 8))(y)
    if name != "net.h5" or generation() == 2:  # Keras 3 cannot load its own ops from an .h5 file
        y = abs(y[:, :2] * 2 + 1)
    model = keras.Model(x, layers.Bidirectional(layers.SimpleRNN(2))(y))
    model.compile("adam", own_loss, metrics=[OwnMetric(), "mae"])
    batch = np.ones((2, 4, 8), "float32")
    model.test_on_batch(batch, np.ones((2, 4), "float32"))
    model.save(name)
    loaded = load(Path(name), [model_parts], safe_mode=True).model
    np.testing.assert_allclose(loaded.predict_on_batch(batch), model.predict_on_batch(batch), 1e-5)
