import pytest

SOUND = 'Target("Dense", Dense, X)'


def assert_one_clear_message(result, text, status=2):
    output = result.stdout.str() + result.stderr.str()
    assert result.ret == status
    assert text in output
    assert "Traceback" not in output
    assert "conformance/" not in output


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
    project.declare(SOUND)
    assert_one_clear_message(project.run(*arguments), text, pytest.ExitCode.USAGE_ERROR)


def test_a_device_that_is_not_there_ends_the_run_and_writes_nothing(project):
    project.declare(SOUND)
    assert_one_clear_message(project.run("--conformance-device=tpu"), "A TPU was asked for")
    assert not (project.path / "out").exists()


@pytest.mark.parametrize(
    ("targets", "text"),
    [
        ([SOUND, SOUND], "Two targets are named 'Dense'"),
        (['Target("A", Dense(), X)'], "test_layers.py:17: Target 'A' got a Dense object"),
        (['Target("A", Dense, [floats(8, -1)])'], "floats() got the shape (8, -1)"),
        (["Dense"], "conformance.parametrize() got a partial"),
    ],
)
def test_a_wrong_declaration(project, targets, text):
    project.declare(*targets)
    assert_one_clear_message(project.run(), text)


def test_a_missing_framework(project):
    project.pytester.makepyfile(
        """
        import sys

        import conformance

        sys.modules["tensorflow"] = None  # what Python takes for "not installed"

        @conformance.parametrize(conformance.Target("A", lambda: abs, [conformance.floats(2)]))
        def test_it(case):
            case.run()
        """
    )
    result = project.run(subprocess=True)
    assert_one_clear_message(result, "There is no Keras to run")
    result.assert_outcomes(failed=1)
