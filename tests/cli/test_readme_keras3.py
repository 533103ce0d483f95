"""The README's example, and the two guides that go on from it, followed as a reader would."""

import re
import runpy

import keras
import numpy as np
import pytest

from tests.support.manual import block, blocks, read, shows, type_in

README, MAINTAINERS, USERS = "README.md", "docs/maintainers.md", "docs/users.md"
EXAMPLE = block(README, "python")
FILE_NAME = re.search("Save this as `(.+?)`", read(README))[1]
FEW_CASES = "-k 'mixed_float16-forward or mixed_float16-parity'"


def test_the_quick_start_prints_what_it_shows_and_leaves_a_badge(tmp_path):
    (tmp_path / FILE_NAME).write_text(EXAMPLE)
    _make, _install, commands = blocks(README, "sh")
    statuses, printed = type_in(commands, tmp_path)
    assert statuses == [1, 0], printed
    assert shows(printed, block(README, "text")), printed

    badge = re.search("The badge is `(.+?)`", read(README))[1]
    assert "0% compatible" in (tmp_path / badge).read_text()
    line_to_paste = block(README, "markdown")
    assert f"({badge})" in line_to_paste
    assert shows(printed, line_to_paste), printed


@pytest.mark.slow
def test_the_maintainers_baseline_takes_the_failure_and_loses_it_after_the_fix(tmp_path):
    def updated_baseline(source):
        (tmp_path / FILE_NAME).write_text(source)
        statuses, printed = type_in(block(MAINTAINERS, "sh"), tmp_path, FEW_CASES)
        assert statuses == [0], printed
        return (tmp_path / "baseline.toml").read_text()

    assert shows(updated_baseline(EXAMPLE), block(MAINTAINERS, "toml"))
    diff = block(MAINTAINERS, "diff").splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in diff if line[0] == sign) for sign in "-+")
    assert "CausalSoftmax" not in updated_baseline(EXAMPLE.replace(old, new))


@pytest.mark.slow
def test_the_users_training_gets_the_answer_that_their_guide_shows(tmp_path):
    (tmp_path / "train.py").write_text(blocks(USERS, "python")[0])
    statuses, printed = type_in("python train.py", tmp_path)
    assert statuses == [0], printed
    assert shows(printed, blocks(USERS, "text")[0]), printed


def test_the_users_model_gets_the_answer_that_their_guide_shows(tmp_path):
    library = tmp_path / "my_library.py"
    library.write_text(EXAMPLE)
    faulty = runpy.run_path(str(library), run_name="my_library")["CausalSoftmax"]
    model = keras.Sequential([keras.Input((8, 8)), keras.layers.Dense(8), faulty()])
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "batch.npy", np.random.RandomState(0).normal(size=(2, 8, 8)))

    statuses, printed = type_in(block(USERS, "sh"), tmp_path)
    assert statuses == [1], printed
    assert shows(printed, blocks(USERS, "text")[1]), printed
