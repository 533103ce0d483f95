"""A traceback in a cell's evidence keeps its lines, and stays text. The site has its own test."""

import re
import textwrap

from markdown_it import MarkdownIt

from conformance.reporting import github, terminal
from conformance.reporting.directory import write_report
from tests.support.samples import HARNESS_ERROR, MARKUP, TRACEBACK, run, target

RESULTS = run(target("A", **HARNESS_ERROR))


def code_blocks(path):
    tokens = MarkdownIt("commonmark").parse(path.read_text())
    return [token.content.rstrip() for token in tokens if token.type == "fence"]


def test_the_terminal_shows_each_line():
    assert textwrap.indent(TRACEBACK, "    ") in terminal.render(RESULTS, None, 100, colour=False)


def test_no_line_can_steer_the_terminal():
    results = run(target("A", "error", evidence=f"{TRACEBACK}\n\x1b[2J{MARKUP}"))
    text = terminal.render(results, None, 100, colour=False)
    assert "onerror" in text
    assert not re.search(r"\x1b|##\[|^\s*::", text, re.MULTILINE)


def test_the_matrix_shows_it_as_one_code_block(tmp_path):
    write_report(RESULTS, tmp_path)
    assert code_blocks(tmp_path / "matrix.md") == [TRACEBACK]


def test_github_shows_each_line(job_summary, tmp_path):
    annotations = []
    github.publish(RESULTS, annotations.append, tmp_path)
    assert code_blocks(job_summary) == [TRACEBACK]
    assert "%0A^^^^^^%0AKeyError: 'dtype'%0A" in annotations[0]
