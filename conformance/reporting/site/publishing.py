"""Bring a site directory up to date: the page, badges, history, diff and merged results."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Iterable, Sequence

from conformance.core.errors import ConformanceError
from conformance.reporting import ownership
from conformance.reporting.badges import Badge, badge_files, list_badges
from conformance.reporting.changes import diff_as_markdown
from conformance.reporting.site.data import results_path
from conformance.reporting.site.page import DETAILS, PAGE, render_site
from conformance.results import history as histories
from conformance.results import storage
from conformance.results.diff import Diff, diff_environments, diff_results
from conformance.results.libraries import list_libraries
from conformance.results.run import Results

_DIFF = "diff.md"


@dataclass(frozen=True)
class Publication:
    badges: Sequence[Badge]
    diffs: Sequence[Diff]
    absent: Sequence[str]
    keeps_diff: bool  # the results are those of the last report, so its diff still stands


def publish_site(
    environments: Sequence[Results], expected: Iterable[str], site: Path
) -> Publication:
    """What is in `site` already is the last run. Nothing is written until all of it is read."""
    labels = {results.environment.label for results in environments}
    absent = sorted(set(expected) - labels)
    kept = [histories.FILE_NAME, *map(results_path, sorted(labels))]
    ownership.require_replaceable(site / name for name in (PAGE, _DIFF, *kept))
    history = histories.read_history(site / histories.FILE_NAME)
    last_run = _read_last_run(site, history)

    diffs = diff_environments(
        [results for label, results in last_run.items() if label not in absent], environments
    )
    is_redraw = history.absent == tuple(absent) and all(diff.old == diff.new for diff in diffs)
    keeps_diff = is_redraw and (site / _DIFF).exists()
    diffs += [diff_results(last_run[label], None) for label in absent if label in last_run]
    diffs = [histories.in_light_of(history, diff) for diff in diffs]
    now = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    for diff in diffs:
        if diff.new is not None:
            history = histories.record(history, diff.new, now, diff.old)
    history = replace(history, absent=tuple(absent))
    libraries = list_libraries(environments, absent, history)
    badges = list_badges(libraries, history)
    files = {**render_site(environments, absent, libraries, history), **badge_files(badges)}
    if not keeps_diff:
        files[_DIFF] = "\n".join(diff_as_markdown(diffs)) + "\n"

    changed = ownership.changed_files(site, files)
    histories.write_history(history, site / histories.FILE_NAME)
    ownership.write_files(changed)
    for path in set(site.glob(DETAILS.format("*"))) - {site / name for name in files}:
        ownership.remove_if_ours(path)
    for results in environments:
        storage.write_results(results, site / results_path(results.environment.label))
    # An absent environment keeps its last results, for the next run to be compared with.
    for label in set(last_run) - labels - set(absent):
        ownership.remove_if_ours(site / results_path(label))
        with suppress(OSError):  # the directory stays if it holds anything else
            (site / results_path(label)).parent.rmdir()
    return Publication(badges, diffs, absent, keeps_diff)


def _read_last_run(site: Path, history: histories.History) -> dict[str, Results]:
    paths = {label: site / results_path(label) for label in history.environments}
    try:
        return {label: storage.read_results(path) for label, path in paths.items() if path.exists()}
    except ConformanceError as error:
        if error.code != "results-malformed":
            raise
        hint = "It is the site's copy of the last run: restore it, or delete it."
        raise ConformanceError(error.code, error.message, hint) from None
