"""What asks for the `cost` check, and what is refused, with or without the GPU compiler."""

import pytest

import conformance
from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.checks.registry import USUAL_CHECKS, checks_of
from conformance.cli import main
from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of
from conformance.core.settings import Settings

TARGET = Target("Double", lambda: lambda x: x * 2, [floats(2, 2)])


def test_a_run_holds_the_check_only_if_a_gpu_is_named():
    assert "cost" not in USUAL_CHECKS
    assert checks_of(Settings(compile_for="t4")) == (*USUAL_CHECKS, "cost")
    assert checks_of(Settings(compile_for="t4"), ["parity"]) == ("parity", "cost")
    assert checks_of(Settings(compile_for="t4"), ["cost"]) == ("cost",)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"compile_for": "h200"}, "unknown-gpu"),
        ({"checks": ["cost"]}, "no-gpu-named"),
        ({"batch_size": 8}, "bad-argument"),
        ({"compile_for": "t4", "batch_size": 0}, "bad-batch-size"),
        ({"compile_for": "t4", "batch_size": "8"}, "bad-argument"),
    ],
)
def test_wrong_arguments_are_refused(arguments, code):
    with pytest.raises(ConformanceError) as refusal:
        conformance.check(TARGET, **arguments)
    assert refusal.value.code == code


@pytest.mark.parametrize("command", [["run"], ["check", "models:make"]])
def test_the_commands_refuse_the_check_without_a_gpu(command, tmp_path, capsys):
    assert main([*command, "--check=cost", f"--out={tmp_path / 'out'}"]) == 2
    assert "Add --compile-for h100" in capsys.readouterr().err


@pytest.mark.skipif(bool(version_of("jax-cuda13-plugin")), reason="The compiler is installed.")
def test_a_missing_compiler_is_an_error_that_names_the_extra():
    with pytest.raises(ConformanceError, match=r"keras-conformance\[compiler\]") as refusal:
        conformance.check(TARGET, compile_for="h100")
    is_jax = keras_adapter().framework_name == "jax"
    assert refusal.value.code == ("missing-compiler" if is_jax else "compiler-needs-jax")
