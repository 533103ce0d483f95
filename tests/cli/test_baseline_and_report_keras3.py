"""One project through several runs: what happens to its baseline and to its report directory."""

import codecs
import os
import shutil
import stat

import pytest

from conformance.results.storage import read_results
from tests.support.installed import command, contents

LAYERS = """\
import keras
from keras import ops

import conformance
from conformance import Target, floats


class Moved(keras.layers.Layer):
    def call(self, x):
        return ops.add(x, 0 * ops.exp(x * 0 + 20))


class Elsewhere(keras.layers.Layer):
    def call(self, x):
        first = ops.exp(x * 0 + 20)
        second = ops.exp(x * 0 + 2)
        return x + 0 * (first + second)


class Mended(keras.layers.Layer):
    def call(self, x):
        return x + 0 * ops.exp(x * 0 + 21)


TARGETS = [Target(kind.__name__, kind, [floats(2, 2)]) for kind in (Moved, Elsewhere, Mended)]


@conformance.parametrize(TARGETS)
def test_it(case):
    case.run()
"""
EDITED = "# A new first line.\n" + (
    LAYERS.replace("ops.add(x, 0 * ops.exp(x * 0 + 20))", "ops.add(\nx, 0*ops.exp(x*0+20)\n)")
    .replace("first = ops.exp(x * 0 + 20)", "first = ops.exp(x * 0 + 1)")
    .replace("x * 0 + 2)", "x * 0 + 22)")
    .replace("x * 0 + 21", "x * 0")
)
BY_HAND = codecs.BOM_UTF8 + (
    b"# Ours.\r\n"
    b'known.Mended-mixed_float16-forward.reason = "Soon."  # Beside.\r\n'
    b"# Between.\r\n"
    b'known.Moved-mixed_float16-forward = { reason = "Reported." }\r\n'
)
RUN = ("conformance", "run", "layers.py", "--out=out", "--check=forward", "--policy=mixed_float16")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = tmp_path_factory.mktemp("first")
    (project / "layers.py").write_text(LAYERS)
    (project / "known.toml").write_bytes(BY_HAND)
    (project / "known.toml").chmod(0o640)
    done = command(project, *RUN, "-n0", "--baseline=known.toml", "--update-baseline")
    assert done.returncode == 0, done.stdout + done.stderr
    return project


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    """A checkout at another path, with edited layers."""
    project = shutil.copytree(first, tmp_path_factory.mktemp("second") / "checkout")
    (project / "layers.py").write_text(EDITED)
    return project, command(project, *RUN, "-n1", "--baseline=known.toml")


@pytest.mark.slow
def test_an_update_keeps_the_files_layout_and_adds_the_places(first):
    written = (first / "known.toml").read_bytes()
    assert written.startswith(BY_HAND[: BY_HAND.index(b"# Between")])
    assert b'# Between.\r\nknown.Moved-mixed_float16-forward = { reason = "Reported.", ' in written
    assert written.count(b"\n") == written.count(b"\r\n")
    assert written.count(b'file = "layers.py"') == 3
    assert stat.S_IMODE((first / "known.toml").stat().st_mode) == 0o640


@pytest.mark.slow
def test_a_moved_and_wrapped_line_is_known_and_another_line_is_not(second):
    project, done = second
    cells = {cell.target: cell for cell in read_results(project / "out").cells}
    assert done.returncode == 1
    assert cells["Moved"].known == "Reported."
    assert (cells["Elsewhere"].cause, cells["Elsewhere"].known) == (cells["Moved"].cause, None)
    assert "now fails at another place: `second = " in done.stdout


def findings(project):
    return sorted(name.partition("-")[0] for name in contents(project / "out") if "/" in name)


@pytest.mark.slow
def test_a_fixed_finding_loses_its_files(first, second):
    assert {"bugs/mended", "repro/mended"} <= set(findings(first))
    assert findings(second[0]) == [name for name in findings(first) if "mended" not in name]


ODD = """
def raises():
    raise ValueError("caf\\udce9")


@conformance.parametrize(
    Target("Odd", raises, [floats(2, 2)]),
    Target("Wide", lambda: keras.layers.Dense(200), [floats(2, 200)]),
)
def test_more(case):
    case.run()
"""


@pytest.mark.slow
def test_a_selection_with_odd_text_and_a_full_disk_keeps_the_other_findings(first, tmp_path):
    project = shutil.copytree(first, tmp_path / "checkout")
    (project / "layers.py").write_text(LAYERS + ODD)
    selection = ("-n1", "-k", "Odd or Wide", "--check=reload")
    done = command(project, *RUN, *selection, largest_file=100_000)
    assert done.returncode == 2
    assert "[disk-full]" in done.stdout
    assert "Traceback" not in done.stdout + done.stderr
    cells = {cell.id: cell for cell in read_results(project / "out").cells}
    assert "ValueError" in cells["Odd-mixed_float16-forward"].message
    assert cells["Wide-mixed_float16-reload"].cause == "disk-full"
    assert findings(project) == findings(first)


@pytest.mark.slow
def test_a_report_that_does_not_fit_is_not_said_to_be_written(tmp_path):
    (tmp_path / "layers.py").write_text(EDITED)
    done = command(tmp_path, *RUN, "-n0", "-k", "Mended", largest_file=300)
    assert done.returncode == 2
    assert "Cannot write results.json in out: File too large" in done.stdout
    assert "Wrote" not in done.stdout
    assert contents(tmp_path / "out") == {}


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Needs /dev/full.")
def test_a_run_with_a_full_standard_output(tmp_path):
    (tmp_path / "layers.py").write_text(EDITED)
    with open("/dev/full", "w") as full:
        done = command(tmp_path, *RUN, "-n0", "-k", "Mended", stdout=full)
    assert done.returncode == 2
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
