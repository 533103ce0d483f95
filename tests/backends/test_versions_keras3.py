"""Releases and policies that the harness cannot vouch for are refused, with the true reason."""

import os
import sys
from contextlib import nullcontext

import keras
import numpy as np
import pytest
from keras.src.backend.common import global_state

import conformance
from conformance import ConformanceError
from conformance.backends import self_test
from conformance.backends.selection import import_hooks
from conformance.cli import main
from conformance.core.settings import Settings
from conformance.runner import Runner
from tests.support import command

FRAMEWORK = keras.backend.backend()
X = np.ones((8, 4), "float32")
TWO_TARGETS = """
import conformance


@conformance.parametrize(
    *(conformance.Target(name, lambda: lambda x: x * 2, [conformance.floats(2)]) for name in "AB")
)
def test_it(case):
    case.run()
"""


def with_release(directory, name, version):
    """A place on the path that gives an installed package another version."""
    record = directory / f"{name}-{version}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))


def test_an_older_keras_is_refused_in_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", with_release(tmp_path, "keras", "3.6.0"))
    ran = command.conformance(tmp_path, "run")
    assert (ran.returncode, ran.stdout) == (2, "")
    assert ran.stderr == (
        "conformance: Keras 3.6.0 is too old: the oldest Keras 3 that works is 3.7. "
        "Run `pip install 'keras>=3.7'`. [old-keras]\n"
    )


@pytest.fixture
def refusal(monkeypatch, tmp_path):
    def of_a_new_runner():
        with pytest.raises(ConformanceError, match="unsupported-release") as raised:
            Runner(Settings(), tmp_path).environment()
        assert f"keras {keras.__version__}" in raised.value.message
        return raised.value.message

    monkeypatch.setattr(self_test, "_passed", set())
    return of_a_new_runner


def test_a_keras_that_keeps_its_phase_elsewhere_is_refused(refusal, monkeypatch):
    native = global_state.set_global_attribute
    monkeypatch.setattr(
        global_state,
        "set_global_attribute",
        lambda name, value: native(name.replace("current_call_ctx", "renamed"), value),
    )
    assert "training mode" in refusal()


@pytest.mark.skipif(FRAMEWORK != "jax", reason="These hooks are JAX's.")
@pytest.mark.parametrize(
    ("hook", "problem"),
    [
        ("hooks.evaluating_through", "trace the backward pass"),
        ("randomness.sharing", "see a random draw"),
        ("arithmetic.watching", "see a matrix product"),
    ],
)
def test_a_jax_that_goes_around_a_hook_is_refused(refusal, monkeypatch, hook, problem):
    monkeypatch.setattr(f"conformance.backends.jax.{hook}", lambda *_: nullcontext())
    assert problem in refusal()


@pytest.mark.skipif(FRAMEWORK != "torch", reason="These hooks are torch's.")
def test_a_torch_that_has_dropped_a_private_function_is_refused(refusal, monkeypatch):
    monkeypatch.delattr("torch._C._current_autograd_node")
    assert "_current_autograd_node" in refusal()


def test_a_private_name_that_has_moved_is_no_raw_import_error(monkeypatch):
    monkeypatch.delattr("keras.src.layers.layer.CallContext")
    monkeypatch.delitem(sys.modules, "keras_conformance.backends.keras3.hooks", raising=False)
    with pytest.raises(ConformanceError, match=r"CallContext.*unsupported-release"):
        import_hooks("keras3.hooks")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["declared", "captured"])
def test_workers_with_other_versions_are_not_merged(pytester, way):
    with_release(pytester.path / "gw1", "numpy", "1.99")
    pytester.makeconftest(
        "import os, sys\nsys.path.insert(0, os.environ.get('PYTEST_XDIST_WORKER', 'none'))"
    )
    calling = "import keras\ndef test_it(): keras.layers.ReLU()(keras.ops.ones((2, 2)))"
    code = TWO_TARGETS if way == "declared" else calling
    pytester.makepyfile(test_one=code)
    options = ["--conformance-capture", "--conformance-no-isolation", "--dist=each"]
    ran = pytester.runpytest_subprocess(
        *(options if way == "captured" else ["--dist=load"]),
        *("--tx=2*popen", "--conformance-report=out", "--conformance-check=forward"),
    )
    assert ran.ret == 2
    ran.stdout.fnmatch_lines(["Worker gw? conflicts with Worker gw?: 'numpy' is *1.99*"])
    assert not (pytester.path / "out" / "results.json").exists()


@pytest.mark.parametrize("policy", ["int8", "float8_from_mixed_bfloat16"])
def test_a_quantization_is_no_policy_to_ask_for(policy, capsys):
    for words in (["run"], ["check", "model.keras"]):
        assert main([*words, f"--policy={policy}"]) == 2
        assert "is a quantization" in capsys.readouterr().err
    with pytest.raises(ConformanceError, match="is a quantization"):
        conformance.check(keras.layers.ReLU(), X, policies=[policy])


@pytest.mark.parametrize("mode", ["int8", "float8"])
@pytest.mark.parametrize("given", [{"inputs": X}, {"data": (X, X)}], ids=["batch", "data"])
def test_a_quantized_model_is_not_called_safe(mode, given):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
    model.quantize(mode)
    model.compile("sgd", "mse")
    with pytest.raises(ConformanceError, match=rf"layers.0 is quantized \({mode}_from_float32\)"):
        conformance.check(model, **given)
