"""Bad files, options and disks get one line and exit 2, before any framework is needed."""

import os

import pytest

from conformance.results.cells import Location
from tests.support.installed import assert_refused, command, contents
from tests.support.samples import OVERFLOW, run, saved, target

HUGE = "9" * 400
NOT_UTF8 = os.fsdecode(b"caf\xe9")
needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="Needs /dev/full.")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("conformance run --seed=-1", "The seed cannot be -1. Give a number from 0 to 4294967295"),
        (f"conformance run --stress-seed={HUGE}", "The stress seed cannot be 999"),
        ("conformance run --timeout=nan", "The timeout cannot be nan"),
        ("conformance run -n-1", "The workers cannot be -1"),
        ("conformance run --memory-limit=1e300", "memory"),
        (f"conformance run --name={NOT_UTF8}", "is not valid text"),
        ("conformance check m:f --seed=4294967296", "The seed cannot be"),
        (f"conformance scan lib --shard=1/{HUGE * 20}", "is not a shard"),
        ("conformance scan lib --class-timeout=1e300", "The timeout cannot be"),
        ("conformance scan lib --baseline=absent.toml", "Cannot read the baseline"),
        ("pytest --conformance-seed=-1", "The seed cannot be -1"),
        (f"pytest --conformance-replicas={HUGE}", "The replicas cannot be"),
        (f"pytest --conformance-name={NOT_UTF8}", "is not valid text"),
    ],
    ids=lambda value: ascii(value)[1:35],
)
def test_a_bad_option(tmp_path, arguments, text):
    done = command(tmp_path, *arguments.split())
    assert_refused(done, text, 4 if arguments.startswith("pytest") else 2)


def holding(content):
    return lambda path: path.write_bytes(content)


def oversized(path):
    path.touch()
    os.truncate(path, 2**29 + 1)  # with no blocks on the disk


NOT_FILES = [(os.mkfifo, "nothing writes to"), (oversized, "larger than")]


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (holding(b"a = " + b"[" * 100_000), "nested more than 32"),
        (holding(b"[" + b"a." * 100_000 + b"a]"), "nested more than 32"),
        (holding(b"schema = 0x" + b"f" * 10_000), "more than 100 digits"),
        (holding(b'schema = "\\ud800"'), "not valid TOML"),
        (holding("# café".encode("cp1252")), "line 1 is not UTF-8"),
        (os.mkdir, "Is a directory"),
        *NOT_FILES,
    ],
)
def test_a_bad_baseline(tmp_path, make, text):
    make(tmp_path / "known.toml")
    assert_refused(command(tmp_path, "conformance", "run", "--baseline=known.toml"), text)


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (holding(b"[" * 100_000), "nested more than 32"),
        (holding(b"[" * 33 + b"]" * 33), "nested more than 32"),
        (holding(HUGE.encode()), "more than 100 digits"),
        (holding('"café"'.encode("cp1252")), "can't decode"),
        *NOT_FILES,
    ],
)
def test_bad_results(tmp_path, make, text):
    make(tmp_path / "results.json")
    assert_refused(command(tmp_path, "conformance", "diff", ".", "."), text)


@pytest.mark.parametrize(
    ("make", "name", "text"),
    [
        (
            holding(b'{"schema": 1, "entries": [{"time": ' + b"[" * 100_000),
            "history.json",
            "nested",
        ),
        (os.mkfifo, "history.json", "not a regular file"),
        (os.mkdir, "index.html", "not a regular file"),
        (lambda path: path.symlink_to(path), "diff.md", "symbolic links"),
    ],
)
def test_a_bad_site(tmp_path, make, name, text):
    make(tmp_path / name)
    results = saved(run(target("A")), tmp_path)
    assert_refused(command(tmp_path, "conformance", "report", results, "--out=."), text)


def test_odd_text_in_results_is_shown_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    odd = "\ud800é"
    cells = target(odd, library=odd, **{**OVERFLOW, "message": odd, "location": Location(odd, 1)})
    results = saved(run(cells, name=odd, packages={odd: "9" * 5000}), tmp_path)
    done = command(tmp_path, "conformance", "report", results, "--out=site")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Badge for ?\\xe9" in done.stdout


def test_a_full_disk_leaves_each_file_whole(site, tmp_path):
    site.report(run(target("A")))
    before = contents(site.path)
    results = saved(run(target("A", **OVERFLOW)), tmp_path)
    done = command(tmp_path, "conformance", "report", results, "--out=site", largest_file=100)
    assert_refused(done, "Cannot write history.json in site: File too large")
    assert contents(site.path) == before


@needs_dev_full
@pytest.mark.parametrize("arguments", ["diff . .", "report . --out=site", "doctor"])
def test_a_full_standard_output(tmp_path, arguments):
    saved(run(target("A")), tmp_path)
    with open("/dev/full", "w") as full:
        done = command(tmp_path, "conformance", *arguments.split(), stdout=full)
    assert_refused(done, "No space left on device")


@pytest.mark.parametrize("arguments", ["run", "check m:f"])
def test_no_room_for_temporary_files(tmp_path, arguments):
    done = command(tmp_path, "conformance", *arguments.split(), largest_file=0)
    assert_refused(done, "Make room, or set TMPDIR")


def test_a_file_of_targets_that_is_not_utf8(tmp_path):
    (tmp_path / "test_it.py").write_bytes('\nname = "café"'.encode("cp1252"))
    done = command(tmp_path, "pytest", "-m", "mixed_precision")
    assert done.returncode == 2
    assert "test_it.py:2: SyntaxError: (unicode error)" in done.stdout
    assert "_pytest" not in done.stdout
