import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from conformance.reporting.escaping import markdown_text
from conformance.reporting.github import publish
from conformance.results.cells import Location
from tests.support.samples import MARKUP, OVERFLOW, run, target

MIB = 1024 * 1024
GITHUB_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def annotations(results, root):
    lines = []
    publish(results, lines.append, root)
    return lines


def failing(count, status="fail", **details):
    return [
        target(f"{status}{n}", status, location=Location(f"{status}.py", n + 1), **details)
        for n in range(count)
    ]


def test_nothing_happens_outside_actions(job_summary, monkeypatch, tmp_path):
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert annotations(run(target("A", **OVERFLOW)), tmp_path) == []
    assert job_summary.read_text() == ""


@pytest.mark.parametrize(
    ("root", "file"),
    [(".", "lib/loss.py"), (".", "src/lib/loss.py"), ("project", "project/lib/loss.py")],
)
def test_one_fault_is_one_annotation_at_its_line_in_the_repository(
    job_summary, tmp_path, root, file
):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).touch()
    results = run(target("A", **OVERFLOW), target("B", **OVERFLOW))
    (line,) = annotations(results, tmp_path / root)
    assert line.startswith(
        f"::error file={file},line=147,title=A under mixed_float16%3A constant-overflow"
        "::The loss is NaN; in float32 it is 301.4.%0A"
    )
    assert line.endswith("Cells: A-mixed_float16-forward, B-mixed_float16-forward")


def test_a_line_outside_the_repository_is_named_in_the_message(job_summary, tmp_path):
    (line,) = annotations(run(target("A", **OVERFLOW)), tmp_path)
    assert line.startswith("::error title=")
    assert "At lib/loss.py:147" in line


def test_only_what_fails_the_run_is_an_error(job_summary, tmp_path):
    known = target("Known", **OVERFLOW, known="Reported.")
    lines = annotations(run(known, target("Slow", "warn")), tmp_path)
    assert [line.split()[0] for line in lines] == ["::warning", "::notice"]
    (line,) = annotations(run(known, target("New", **OVERFLOW)), tmp_path)
    assert line.startswith("::error title=New under")


def test_each_level_fits_in_ten_annotations(job_summary, tmp_path):
    lines = annotations(run(*failing(25), *failing(10, "warn")), tmp_path)
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10
    assert [line.split("::")[1] for line in lines if "more findings" in line] == [
        "error title=16 more findings"
    ]
    assert "Unexpected (25)" in job_summary.read_text()


def test_the_summary_is_appended_with_counts_and_findings(job_summary, tmp_path):
    job_summary.write_text("From another tool.")
    annotations(run(target("A", **OVERFLOW), target("B"), interrupted=True), tmp_path)
    text = job_summary.read_text()
    assert text.startswith("From another tool.\n## Mixed precision on env\n")
    assert (
        "| lib 1.0 | 2 of 2 classes compatible (partial) | 1 of 2 classes compatible (partial) |"
        in text
    )
    for part in ("A under mixed_float16: constant-overflow", "lib/loss.py:147", "Use mixed_bf"):
        assert part in text


def test_the_summary_stays_within_1_mib_and_keeps_what_is_unexpected(job_summary, tmp_path):
    job_summary.write_text("x" * (MIB - 100_000))
    results = run(*failing(60, message="é" * 5000, known="Reported."), target("Z", **OVERFLOW))
    annotations(results, tmp_path)
    assert MIB - 5000 < job_summary.stat().st_size <= MIB
    text = job_summary.read_text("utf-8")
    assert "Z under mixed_float16" in text
    assert "Cut short" in text
    for _ in range(3):
        annotations(results, tmp_path)
    assert job_summary.stat().st_size <= MIB


def test_a_summary_that_cannot_be_written_costs_no_annotation(job_summary, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "absent" / "summary.md"))
    complaint, annotation = annotations(run(target("A", **OVERFLOW)), tmp_path)
    assert "cannot write the job summary" in complaint
    assert annotation.startswith("::error")


def test_names_and_messages_stay_text(job_summary, tmp_path):
    location = replace(OVERFLOW["location"], file=MARKUP)
    cells = target(
        MARKUP, "fail", library=MARKUP, message=MARKUP, evidence=MARKUP, location=location
    )
    (line,) = annotations(run(cells, name=MARKUP), tmp_path)
    assert re.fullmatch(r"::error title=[^:,\r\n]+::[^\r\n]+", line)
    assert "##[" not in line
    assert "%250A" in line
    html = GITHUB_MARKDOWN.render(job_summary.read_text())
    tags = set(re.findall(r"<(\w+|!)", html))
    assert tags == {
        "h2",
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "strong",
        "pre",
        "code",
    }
    assert html.count("<td>") == 4


@pytest.mark.parametrize(
    "text", [MARKUP, "- a", "1. a", "# a", "__init__", "a_b_c", "~~a~~", "a\\|b", "![a](b)", "---"]
)
def test_markdown_text_renders_as_itself(text):
    _, inline, _ = GITHUB_MARKDOWN.parse(markdown_text(text))
    assert [(part.type, part.content) for part in inline.children] == [
        ("text", " ".join(text.split()))
    ]
