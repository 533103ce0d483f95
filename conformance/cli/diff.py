"""Compare two runs, and exit 1 if a cell that was compatible now fails."""

from __future__ import annotations

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    for name in ("old", "new"):
        parser.add_argument(
            name,
            type=Path,
            metavar=name.upper(),
            help="a results file, a directory that holds some, or a site",
        )


def execute(options: argparse.Namespace) -> int:
    from conformance.reporting import github
    from conformance.reporting.changes import diff_as_markdown, diff_as_text
    from conformance.results.diff import diff_environments
    from conformance.results.merge import read_environments

    diffs = diff_environments(read_environments([options.old]), read_environments([options.new]))
    for line in diff_as_text(diffs):
        print(line)
    if github.in_actions():
        github.publish_summary(diff_as_markdown(diffs), print)
    return 1 if any(diff.regressions for diff in diffs) else 0
