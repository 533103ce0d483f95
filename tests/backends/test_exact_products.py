"""Only the reference turns TF32 off. A mixed run has the process's settings, as a user's does."""

import importlib

import pytest

from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.core.policies import FLOAT32, MIXED_FLOAT16
from tests.support.verdicts import outcome

NAME = keras_adapter().framework_name
keras, framework = keras_adapter().keras, importlib.import_module(NAME)
on_torch = pytest.mark.skipif(NAME != "torch", reason="These are torch's settings.")


def reduced():
    """The settings that now allow less than float32."""
    if NAME == "tensorflow":
        return ["tf32"] * framework.config.experimental.tensor_float_32_execution_enabled()
    if NAME == "jax":
        return ["default"] * (framework.config.jax_default_matmul_precision != "highest")
    return [(name, value) for name, value in torch_settings().items() if value in ("tf32", "bf16")]


def torch_owners():
    backends = framework.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    ops = {"cublas": backends.cuda.matmul, "conv": cudnn.conv, "rnn": cudnn.rnn}
    return {"all": backends, "cudnn": cudnn, **ops, "cpu": mkldnn.matmul, "cpu conv": mkldnn.conv}


def torch_settings():
    return {name: owner.fp32_precision for name, owner in torch_owners().items()}


def seen_by_a_target(look=reduced):
    seen = {}

    def call(x):
        seen.setdefault(keras.mixed_precision.global_policy().name, []).append(look())
        return x * 2

    target = Target("target", lambda: call, [floats(2, 2)])
    found = outcome(target, "parity", MIXED_FLOAT16)
    assert found.status == "pass", found.message
    return seen


def assert_only_the_reference_is_exact():
    usual, seen = reduced(), seen_by_a_target()
    assert not any(seen[FLOAT32])
    assert all(each == usual for each in seen[MIXED_FLOAT16])
    assert reduced() == usual


def test_only_the_reference_is_exact():
    assert reduced()
    assert_only_the_reference_is_exact()


@pytest.fixture
def defaults_restored():
    found = torch_settings()
    yield
    framework.set_float32_matmul_precision("highest")
    for name, owner in torch_owners().items():
        owner.fp32_precision = found[name]


@on_torch
@pytest.mark.usefixtures("defaults_restored")
@pytest.mark.parametrize(
    ("name", "value"),
    [("all", "tf32"), ("all", "ieee"), ("cublas", "tf32"), ("conv", "ieee"), ("cpu", "bf16")],
)
def test_torchs_newer_settings_are_kept(name, value):
    torch_owners()[name].fp32_precision = value
    before = torch_settings()
    assert_only_the_reference_is_exact()
    assert torch_settings() == before


@on_torch
@pytest.mark.usefixtures("defaults_restored")
def test_torchs_older_settings_are_kept_and_can_still_be_read():
    def older():
        backends = framework.backends
        flags = backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32
        return framework.get_float32_matmul_precision(), *flags

    framework.backends.cuda.matmul.allow_tf32 = True
    before, seen = torch_settings(), seen_by_a_target(older)
    assert set(seen[FLOAT32]) == {("highest", False, False)}
    assert set(seen[MIXED_FLOAT16]) == {older()} == {("high", True, True)}
    assert torch_settings() == before
