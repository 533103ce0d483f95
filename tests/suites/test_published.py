"""What was published for this environment works, in fresh processes.

The environment is known by the name of its directory, as tox gives it. `--published` names other
results than those in reports/.
"""

import ast
import functools
import re
import sys
from pathlib import Path

import pytest

from conformance.core.packages import version_of
from conformance.reporting.site.snippets import plain_keras
from conformance.results.cells import FAIL
from conformance.results.findings import group_findings
from conformance.results.merge import read_environments
from conformance.results.summary import rows_of
from tests.support.fresh import run_alone, run_forked

NAME = Path(sys.prefix).name
NEEDS_THE_DECLARATION = "# From the target's declaration:"


@functools.lru_cache(maxsize=None)
def published(reports):
    names = ("results.json", "results.json.gz")
    patterns = (f"{folder}/{name}" for folder in (NAME, f"census/{NAME}/*") for name in names)
    files = [file for pattern in patterns for file in sorted(reports.glob(pattern))]
    return read_environments(files)[0] if files else None


def results_for(config):
    return published(config.rootpath / config.getoption("published"))


def pytest_generate_tests(metafunc):
    if "library" in metafunc.fixturenames:
        results = results_for(metafunc.config)
        cells = results.cells if results else ()
        metafunc.parametrize("library", sorted({c.library for c in cells if c.reproducer}))


@pytest.fixture
def results(pytestconfig):
    results = results_for(pytestconfig)
    if results is None:
        pytest.skip(f"Nothing is published for an environment named {NAME}.")
    ours = {"keras-conformance", "numpy"}
    for name, version in results.environment.packages.items():
        if name not in ours and version_of(name) != version:
            pytest.skip(f"The results are for {name} {version}, and this is {version_of(name)}.")
    return results


def by_script(cells):
    return {c.reproducer.script: c for c in cells if c.reproducer and c.reproducer.script}


def described(results):
    return [finding.main_cell for finding in group_findings(results)]


def imports_of(scripts):
    statements = {
        ast.get_source_segment(script, node): None
        for script in scripts
        for node in ast.parse(script).body
        if isinstance(node, (ast.Import, ast.ImportFrom))
    }
    return "\n".join(text for text in statements if "__future__" not in text)


def unlike(status, cells, with_harness=False):
    """What the scripts print that do not end with this status. A fork may not be to blame."""
    endings = run_forked(list(cells), imports_of(cells), with_harness)
    again = {s: run_alone(s, with_harness) for s, e in zip(cells, endings) if e.status != status}
    return {cells[s].id: e.printed[-500:] for s, e in again.items() if e.status != status}


def test_each_failure_has_a_script_or_says_why_not(results):
    failures = [cell for cell in results.cells if cell.status == FAIL]
    assert [c.id for c in failures if not c.reproducer or not c.reproducer.command] == []
    assert [c.id for c in failures if not (c.reproducer.script or c.reproducer.reason)] == []


def test_a_sample_fails_in_a_new_interpreter(results):
    scripts = by_script(cell for cell in described(results) if cell.status == FAIL)
    if not scripts:
        pytest.skip("No failure has a script.")
    script = min(scripts, key=len)
    ending = run_alone(script)
    assert ending.status == 1, ending.printed
    assert scripts[script].policy in ending.printed


@pytest.mark.slow
def test_the_reproducer_of_each_finding_fails(results, library):
    assert unlike(1, by_script(c for c in described(results) if c.library == library)) == {}


@pytest.mark.slow
def test_the_reproducers_of_the_other_cells_fail(results, library):
    done = by_script(described(results))
    scripts = by_script(cell for cell in results.cells if cell.library == library)
    assert unlike(1, {s: cell for s, cell in scripts.items() if s not in done}) == {}


@pytest.mark.slow
def test_each_snippet_runs_under_the_policy_that_failed(results, library):
    """Those that build on the reader's own code can only be parsed."""
    is_keras3 = results.environment.keras.startswith("3.")
    start = "import keras" if is_keras3 else "from tensorflow import keras"
    rows, scripts = rows_of(results.cells), {True: {}, False: {}}
    for cell in (cell for cell in results.cells if cell.library == library and cell.workarounds):
        snippets = [way.snippet for way in cell.workarounds] + [plain_keras(cell, rows[cell.row])]
        for snippet in filter(None, snippets):
            ast.parse(snippet)
            if NEEDS_THE_DECLARATION not in snippet:
                policy = f"keras.mixed_precision.set_global_policy({cell.policy!r})"
                imports_us = bool(re.search(r"^import (keras_)?conformance", snippet, re.MULTILINE))
                # A float32 last layer goes after `x`, the output of the reader's model.
                model = "x = keras.layers.Dense(4)(keras.Input((4,)))\n" * ("(x)" in snippet)
                scripts[imports_us][f"{start}\n{policy}\n{model}{snippet}\n"] = cell
    for with_harness, own in scripts.items():
        assert unlike(0, own, with_harness) == {}
