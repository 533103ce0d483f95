import pytest

from tests.support.messages import assert_one_clear_message


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--conformance-policy=mixed_float"], "Did you mean 'mixed_float16'?"),
        (["--conformance-check=speed"], "Choose from: forward, inputs"),
        (["--conformance-mode=jit"], "Choose from: eager, graph, xla"),
        (["--conformance-shard=3/2"], "Write I/N"),
        (["--conformance-baseline=absent.toml"], "Cannot read the baseline absent.toml"),
        (["--conformance-baseline=test_layers.py"], "not valid TOML"),
        (["--conformance-update-baseline"], "There is no baseline file to update"),
        (["--conformance-report=test_layers.py/out"], "test_layers.py is a file"),
    ],
)
def test_a_wrong_option(project, arguments, text):
    project.declare('Target("Dense", Dense, X)')
    assert_one_clear_message(project.run(*arguments), text, pytest.ExitCode.USAGE_ERROR)
