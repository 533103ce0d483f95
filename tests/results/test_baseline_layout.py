"""An update changes the entries that it must, and nothing else, however the file is written."""

import itertools
import re
import stat

import pytest
import tomlkit

from conformance.checks.registry import CHECKS
from conformance.core.errors import ConformanceError
from conformance.results import toml_text
from conformance.results.baseline import read_baseline, update_baseline
from conformance.results.cells import Cell, Location
from tests.support.samples import F16, OVERFLOW, target

# {A} is the id of target A, and each comment has a number.
LAYOUTS = {
    "tables": """\
# c1
schema = 1 # c2

# c3
[known.{A}] # c4
# c5
reason = "a # b" # c6
cause = "dtype-mismatch"
# c7

# c8
  [ known . "{B}" ]
  reason = '''
[known.other]
it's ''quoted'''''

[known.'{C}']
reason = \"""one \\
  "two\\\"""\"
# c9
""",
    "dotted": """\
known.{A}.reason = "a" # c1
# c2
known."{B}".reason = "b"
schema = 1
known.{A}.cause = "dtype-mismatch"
known . {C} . reason = "c" # c3""",
    "dotted in a table": """\
[known] # c1
{A}.reason = "a"
# c2
{B}.reason = "b"
{A}.cause = "dtype-mismatch" # c3

[known.{C}]
reason = "c\"""",
    "inline entries": """\
[known]
# c1
{A} = {{ reason = "a }}", cause = "dtype-mismatch" }} # c2
"{B}" = {{reason="b"}}
{C} = {{ reason = "c" }}
# c3
""",
    "all inline": """\
known = {{ {A} = {{ reason = "a" }} , {B}.reason = "b", {C} = {{ reason = "c" }} }} # c1
schema = 1
""",
}
IDS = {name: f"{name}-{F16}-forward" for name in "ABCD"}


def update(path, *cells):
    return update_baseline(path, itertools.chain(*cells), tuple(CHECKS))


def read(path):
    return read_baseline(path, tuple(CHECKS))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_mix_of_changes_keeps_comments_and_line_endings(path, layout, bom, newline):
    text = bom + LAYOUTS[layout].format(**IDS).replace("\n", newline)
    for fixed in itertools.product([False, True], repeat=4):
        path.write_bytes(text.encode())
        before = read(path)
        cells = {n: target(n, **({} if ok else OVERFLOW)) for n, ok in zip(IDS, fixed)}
        assert update(path, *cells.values()) == (not fixed[3], sum(fixed[:3]))

        after, written = read(path), path.read_bytes().decode()
        failures = {c.id: c for some in cells.values() for c in some if c.status == "fail"}
        assert after.keys() == failures.keys()
        assert all(after[case].explains(cell) for case, cell in failures.items())
        assert all(entry.file == "lib/loss.py" for entry in after.values())
        assert all(after[case].reason == before[case].reason for case in after.keys() & before)
        assert re.findall(r"# c\d", written) == re.findall(r"# c\d", text)
        assert written.startswith("\ufeff") == bool(bom)
        assert set(re.findall(r"\r\n|\r|\n", written)) <= {newline}
        assert not re.search(r",\s*}", written)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_and_removing_an_entry_gives_the_same_bytes_back(path, newline):
    original = LAYOUTS["tables"].format(**IDS).replace("\n", newline).encode()
    path.write_bytes(original)
    update(path, target("D", **OVERFLOW), target("E", **OVERFLOW))
    assert update(path, target("D"), target("E")) == (0, 2)
    assert path.read_bytes() == original


def test_a_link_and_the_mode_stay_and_no_change_means_no_write(path):
    real = path.with_name("real.toml")
    real.touch(0o640)
    path.symlink_to(real.name)
    update(path, target("A", **OVERFLOW))
    written = real.stat()
    assert path.is_symlink()
    assert (stat.S_IMODE(written.st_mode), list(read(real))) == (0o640, [IDS["A"]])
    update(path, target("A", **OVERFLOW))
    assert (real.stat().st_ino, real.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


@pytest.mark.parametrize("mistake", ["", "[known"])
def test_an_update_that_would_not_read_back_is_not_written(path, monkeypatch, mistake):
    path.write_text("# Ours.\n")
    monkeypatch.setattr(toml_text, "add_tables", lambda *_: mistake)
    with pytest.raises(ConformanceError, match="left as it was"):
        update(path, target("A", **OVERFLOW))
    assert path.read_text() == "# Ours.\n"


def test_an_escape_that_the_release_wrote_still_opens(path):

    path.write_text(tomlkit.dumps({"known": {IDS["A"]: {"reason": "\x1b[31m"}}}))
    assert read(path)[IDS["A"]].reason == "\x1b[31m"


LINE = "y = tf.add(x, ones('a'), name=n)"


@pytest.mark.parametrize(
    ("file", "function", "source", "is_same"),
    [
        ("lib/a.py", "A.call", LINE, True),
        ("src/lib/a.py", "A.call", LINE, True),
        ("lib/a.py", "call", LINE, True),
        ("lib/a.py", "A.call.<locals>.<listcomp>", LINE, True),
        ("lib/a.py", "A.call", 'y=tf.add( x,ones("a"), name = n, )  # why', True),
        ("lib/a.py", "A.call", "y = tf.add(", True),
        ("lib/a.py", "A.call", "x, ones('a'), name=n", True),
        ("lib/a.py", "A.call", "name=n,", True),
        ("lib/a.py", "A.call", None, True),
        ("other/a.py", "A.call", LINE, False),
        ("lib/a.py", "B.call", LINE, False),
        ("lib/a.py", "build", LINE, False),
        ("lib/a.py", "A.call", "z = tf.add(", False),
        ("lib/a.py", "A.call", "y = tf.add(x)", False),
        ("lib/a.py", "A.call", LINE + " * 2", False),
        ("lib/a.py", None, "y = tf.add(x, ones('b'), name=n)", False),
    ],
)
def test_a_place_is_its_file_function_and_text(path, file, function, source, is_same):
    def failure(*location):
        return Cell("lib", "A", F16, "forward", status="fail", location=Location(*location))

    first, now = (
        failure("lib/a.py", 1, "A.call", None, LINE),
        failure(file, 9, function, "", source),
    )
    update(path, [first])
    before = path.read_text()
    assert read(path)[now.id].explains(now) == is_same
    assert update(path, [now]) == (0, 0)
    assert (path.read_text() == before) == is_same
    assert read(path)[now.id].explains(now)
