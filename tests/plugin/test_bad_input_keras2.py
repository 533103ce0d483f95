import pytest

from tests.support.messages import assert_one_clear_message

SOUND = 'Target("Dense", Dense, X)'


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
