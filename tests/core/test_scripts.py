import pytest

from conformance.core.scripts import ScriptRunner


@pytest.fixture(params=["import json", None], ids=["forked", "spawned"])
def runner(request, tmp_path):
    return ScriptRunner(tmp_path, {"ANSWER": "7"}, request.param)


def test_a_script_sees_nothing_of_the_one_before(runner):
    script = "import json, sys; json.runs = getattr(json, 'runs', 0) + 1; sys.exit(json.runs)"
    assert [runner.exit_status(script, 60) for _ in range(2)] == [1, 1]


def test_a_script_has_its_directory_and_variables(runner, tmp_path):
    assert runner.exit_status("import os; open(os.environ['ANSWER'], 'w').close()", 60) == 0
    assert (tmp_path / "7").exists()


def test_a_script_that_raises_dies_or_hangs_does_not_stop_the_next(runner):
    assert runner.exit_status("1 / 0", 60) == 2
    assert runner.exit_status("import os; os._exit(9)", 60) == 9
    assert runner.exit_status("import time; time.sleep(600)", 0.5) is None
    assert runner.exit_status("", 60) == 0
