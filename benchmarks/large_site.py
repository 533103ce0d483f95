"""A site from 50,000 cells against one from 5,000, and the large one in a browser."""

from __future__ import annotations

import random
import shutil
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Sequence

from benchmarks.measuring import ROOT, Row, timed
from conformance.results.cells import Cell
from conformance.results.merge import read_environments
from conformance.results.run import Declared, Results
from conformance.results.storage import FILE_NAME, write_results
from tests.reporting.site_browser import chromium

PUBLISHED = ROOT / "reports"
CELLS, COPIES, BAR = 5_000, 10, 11
LOAD_LIMIT, INTERACTION_LIMIT = 2.0, 0.2  # seconds
REPEATS = 3
SEARCH = "retrieval"
# Ends once the element is there and the frame that shows it has been drawn.
_SHOWN = """async selector => {
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
  await new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)));
}"""


def measure(scratch: Path) -> list[Row]:
    sample = _sample(read_environments([PUBLISHED]))
    small, large = scratch / "small", scratch / "large"
    for directory, copies in ((small, 1), (large, COPIES)):
        for results in sample:
            path = directory / "results" / results.environment.label / FILE_NAME
            write_results(_multiplied(results, copies), path)
    times = _medians(lambda: [*_time_reports(large), *_time_reports(small)])
    first, second, small_first, small_second = times
    with chromium() as browser:
        load, key, target = _medians(lambda: _time_visit(browser, large / "site"))
    cells = sum(len(results.cells) for results in sample)
    sizes = f"{cells * COPIES:,} cells against {cells:,}"
    return [
        Row(f"A new site from {sizes}", first, small_first, "s", BAR),
        Row(f"An update of a site from {sizes}", second, small_second, "s", BAR),
        Row("The large site in Chromium: the first view", load, LOAD_LIMIT, "s", 1),
        Row("The large site: the slowest key of a search", key, INTERACTION_LIMIT, "s", 1),
        Row("The large site: opening a failing target", target, INTERACTION_LIMIT, "s", 1),
    ]


def _sample(environments: Sequence[Results]) -> list[Results]:
    """Whole targets, drawn at random, with as near to `CELLS` cells in all as they come."""
    targets: dict[tuple[int, str], list[Cell]] = {}
    for number, results in enumerate(environments):
        for cell in results.cells:
            targets.setdefault((number, cell.target), []).append(cell)
    kept: list[list[Cell]] = [[] for _ in environments]
    for (number, _), cells in random.Random(0).sample(list(targets.items()), len(targets)):
        if sum(map(len, kept)) + len(cells) <= CELLS:
            kept[number] += cells
    return [replace(results, cells=tuple(cells)) for results, cells in zip(environments, kept)]


def _multiplied(results: Results, copies: int) -> Results:
    """Each copy has libraries of its own, so findings and badges grow with the cells."""
    cells = tuple(
        replace(cell, library=f"{cell.library}-{copy}", target=f"{cell.target} {copy}")
        for copy in range(copies)
        for cell in results.cells
    )
    packages = results.environment.packages
    versions = {
        f"{library}-{copy}": packages[library]
        for library in {cell.library for cell in results.cells} & packages.keys()
        for copy in range(copies)
    }
    return replace(
        results,
        environment=replace(results.environment, packages={**packages, **versions}),
        cells=cells,
        declared=tuple(dict.fromkeys(Declared(cell.target, cell.library) for cell in cells)),
    )


def _medians(take: Callable[[], list[float]]) -> list[float]:
    return [statistics.median(times) for times in zip(*(take() for _ in range(REPEATS)))]


def _time_reports(directory: Path) -> list[float]:
    """Into an empty directory, then into the site that this made."""
    shutil.rmtree(directory / "site", ignore_errors=True)
    command = [sys.executable, "-m", "conformance", "report", "results", "--out", "site"]
    return [timed(command, cwd=directory).seconds for _ in range(2)]


def _time_visit(browser: Any, site: Path) -> list[float]:
    """Each time runs from outside the browser, from the action until its result is drawn."""
    page = browser.new_page()

    def until_shown(selector: str, action: Callable[..., object], *arguments: object) -> float:
        start = time.perf_counter()
        action(*arguments)
        page.evaluate(_SHOWN, selector)
        return time.perf_counter() - start

    load = until_shown("#targets", page.goto, (site / "index.html").resolve().as_uri())
    page.locator("[name=q]").focus()
    keys = [until_shown("#targets", page.keyboard.press, key) for key in SEARCH]
    page.locator("#targets a:has([data-status=fail])").first.focus()
    target = until_shown("#cell", page.keyboard.press, "Enter")
    page.context.close()
    return [load, max(keys), target]
