import codecs

import pytest

from conformance.checks.registry import CHECKS
from conformance.core.errors import ConformanceError
from conformance.results.baseline import KnownFailure, read_baseline, update_baseline
from conformance.results.cells import Cell
from tests.support.samples import F16, MARKUP, OVERFLOW, skipped, target

CLEAN = '''\
schema = 1

# Waiting for upstream.
[known."A-mixed_float16-forward"]
cause = "constant-overflow"
reason = """Réported,
twice."""
'''
ENTRIES = {"A-mixed_float16-forward": KnownFailure("Réported,\ntwice.", "constant-overflow")}
CRLF = CLEAN.replace("\n", "\r\n")
SPELLINGS = {
    "clean": CLEAN.encode(),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CRLF.encode(),
    "bom-crlf": codecs.BOM_UTF8 + CRLF.encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_bom_or_crlf_changes_nothing(path, spelling):
    path.write_bytes(SPELLINGS[spelling])
    assert read_baseline(path, tuple(CHECKS)) == ENTRIES


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_update_keeps_reasons_and_comments(path, spelling):
    path.write_bytes(SPELLINGS[spelling])
    assert update_baseline(
        path, target("A", **OVERFLOW) + target("B", **OVERFLOW), tuple(CHECKS)
    ) == (1, 0)
    assert "# Waiting for upstream." in path.read_text("utf-8")
    place = ("lib/loss.py", "Mask.call", "return x + m * MIN_FLOAT")
    assert read_baseline(path, tuple(CHECKS)) == {
        "A-mixed_float16-forward": KnownFailure("Réported,\ntwice.", "constant-overflow", *place),
        "B-mixed_float16-forward": KnownFailure(
            "The loss is NaN; in float32 it is 301.4. (lib/loss.py:147)",
            "constant-overflow",
            *place,
        ),
    }


def test_an_entry_goes_only_when_its_cell_holds(path):
    path.write_bytes(SPELLINGS["clean"])
    for cells in ([], skipped("A"), target("A", "error")):
        assert update_baseline(path, cells, tuple(CHECKS)) == (0, 0)
    assert update_baseline(path, target("A"), tuple(CHECKS)) == (0, 1)
    assert read_baseline(path, tuple(CHECKS)) == {}


@pytest.mark.parametrize("name", [MARKUP, 'a"b.c', "back\\slash", "x-xla", "\x1b[31m", " padded"])
def test_any_name_and_message_can_be_written_and_read_back(path, name):
    cells = target(name, "fail", cause="unknown", message=name)
    update_baseline(path, cells, tuple(CHECKS))
    assert read_baseline(path, tuple(CHECKS)) == {
        f"{name}-{F16}-forward": KnownFailure(name.strip(), "unknown")
    }
    assert update_baseline(path, cells, tuple(CHECKS)) == (0, 0)


def test_a_failure_with_no_cause_or_message_can_be_written_and_read_back(path):
    update_baseline(path, target("A", "fail"), tuple(CHECKS))
    update_baseline(path, target("A", "fail"), tuple(CHECKS))
    assert list(read_baseline(path, tuple(CHECKS))) == ["A-mixed_float16-forward"]


@pytest.mark.parametrize(
    ("status", "cause", "explained"),
    [
        ("fail", "constant-overflow", True),
        ("fail", "unknown", True),
        ("fail", "dtype-mismatch", False),
        ("error", "constant-overflow", False),
    ],
)
def test_an_entry_explains_only_its_own_failure(status, cause, explained):
    cell = Cell("lib", "A", F16, "forward", status=status, cause=cause)
    assert ENTRIES[cell.id].explains(cell) == explained


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"[known", "not valid TOML"),
        (b"schema = 2", "schema 2"),
        (b"knwon = 1", "unknown key 'knwon'"),
        (b"known = 1", "not a table"),
        (b'[known.GDN]\nreason = "x"', "not a case id"),
        (b'[known."A-mixed_float16-parity"]\nreason = " "', "no reason"),
        (b'[known."A-mixed_float16-parity"]\nreason = "x"\ncause = "nan"', "unknown cause"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
        (CRLF.encode("utf-16"), "line 1 is not UTF-8"),
        (b'[known."A-mixed_float16-parity"]\nreason = "x"\nfile = 1', "file of .* is not text"),
    ],
)
def test_a_bad_baseline_is_refused_by_name_and_left_alone(path, content, problem):
    path.write_bytes(content)
    with pytest.raises(ConformanceError, match=rf"known\.toml.*{problem}"):
        read_baseline(path, tuple(CHECKS))
    with pytest.raises(ConformanceError, match=problem):
        update_baseline(path, target("A", **OVERFLOW), tuple(CHECKS))
    assert path.read_bytes() == content
