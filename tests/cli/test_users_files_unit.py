"""No command replaces or deletes a file that it did not write. All refuse before any work."""

import shutil
from dataclasses import replace

import pytest

from conformance.core.errors import ConformanceError
from conformance.core.files import slug
from conformance.reporting.checkup import Checkup
from conformance.reporting.directory import require_report_directory, write_report
from conformance.reporting.ownership import is_ours
from conformance.results.cells import Location, Reproducer
from tests.support.installed import assert_refused, command, contents
from tests.support.samples import F16, OVERFLOW, run, saved, skipped, target

SCRIPT = Reproducer(script='"""Exits 1.\n\nWritten by keras-conformance.\n"""\n')
RUN, CHECK = ("conformance", "run", "--out=docs"), ("conformance", "check", "m:f", "--out=docs")
REPORT = ("conformance", "report", "results.json", "--out=docs")


def failing(name):
    return target(name, **{**OVERFLOW, "location": Location(name, 1), "reproducer": SCRIPT})


def files_of(name):
    stem = slug(f"{name}-{F16}-forward")
    return {f"bugs/{stem}.md", f"repro/{stem}.py"}


def put(path, text="Mine.\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (REPORT, "index.html"),
        (REPORT, "diff.md"),
        (REPORT, "details/0.js"),
        (REPORT, "history.json"),
        (REPORT, "results/env/results.json"),
        (REPORT, "badges/lib/float32.svg"),
        (RUN, "results.json"),
        (RUN, min(files_of("A"))),
        (CHECK, "answer.md"),
        (CHECK, max(files_of("A" * 70))),
        (("conformance", "scan", "lib", "--out=docs"), "matrix.md"),
        (("pytest", "--conformance-report=docs"), "matrix.md"),
    ],
)
def test_a_users_file_stops_the_command_before_it_writes(tmp_path, arguments, name):
    saved(run(target("A")), tmp_path)
    put(tmp_path / "docs" / name, '{"schema": 1, "cells": []}')
    before = contents(tmp_path / "docs")
    done = command(tmp_path, *arguments)
    status = 4 if arguments[0] == "pytest" else 2
    assert_refused(done, f"{name}, which keras-conformance did not write. Move it", status)
    assert contents(tmp_path / "docs") == before


@pytest.mark.parametrize("name", ["answer.md", "matrix.md", "results.json", *sorted(files_of("A"))])
def test_a_checkup_writes_nothing_if_a_file_is_in_its_way(tmp_path, name):
    put(tmp_path / name)
    with pytest.raises(ConformanceError, match="did not write"):
        Checkup(run(failing("A")), []).write(tmp_path)
    assert list(contents(tmp_path)) == [name]


def test_all_that_we_write_is_recognised_even_with_crlf(site, tmp_path):
    site.report(run(failing("A")), expect=["absent"])
    Checkup(run(failing("A"), interrupted=True), []).write(tmp_path / "report")
    for name, content in contents(tmp_path).items():
        assert is_ours(tmp_path / name), name
        (tmp_path / name).write_bytes(content.replace(b"\n", b"\r\n"))
        assert is_ours(tmp_path / name), name


def test_the_published_and_the_released_files_are_recognised(pytestconfig):
    root = pytestconfig.rootpath
    paths = [*root.glob("reports/**/*.*"), *root.glob("tests/results/release-0.1.0/*.json")]
    # No report replaces the census's suites, compressed results or descriptions of patches.
    others = ("*_scan.py", "*.gz", "patches/*.md", "*.pyc")
    paths = [path for path in paths if not any(map(path.match, others))]
    assert len(paths) > 100
    assert [path for path in paths if path.is_file() and not is_ours(path)] == []


def test_a_retired_environment_leaves_a_users_file_behind(site):
    site.report(run(target("A")), run(target("A"), name="retired"))
    put(site.path / "results/retired/notes.md")
    site.report(run(target("A")))
    assert list(contents(site.path / "results/retired")) == ["notes.md"]


@pytest.mark.parametrize(
    ("second", "kept"),
    [
        (run(failing("A"), declared=run(target("A"), target("B")).declared), "AB"),
        (run(target("A"), interrupted=True), "B"),
        (run(skipped("A"), target("B", "error"), interrupted=True), "AB"),
        (run([replace(cell, mode="xla") for cell in target("A")], interrupted=True), "AB"),
        (run(target("A")), ""),
    ],
    ids=["selected", "fixed", "no verdict", "another mode", "whole"],
)
def test_a_finding_loses_its_files_only_to_a_run_that_shows_it_gone(tmp_path, second, kept):
    write_report(run(failing("A"), failing("B")), tmp_path)
    put(tmp_path / "bugs/notes.md")
    shutil.copy(tmp_path / max(files_of("A")), tmp_path / "repro/my_copy.py")
    require_report_directory(tmp_path)
    write_report(second, tmp_path)
    others = {"results.json", "matrix.md", "bugs/notes.md", "repro/my_copy.py"}
    assert contents(tmp_path).keys() == others.union(*map(files_of, kept))
