"""Merge results into a static site, with badges and a history of changes."""

from __future__ import annotations

import argparse
import os
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        nargs="*",
        type=Path,
        metavar="RESULTS",
        help="results files, or directories that hold them",
    )
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the site; one that is there already is updated, and keeps its history",
    )
    add(
        "--expect",
        action="append",
        default=[],
        metavar="NAME",
        help='an environment to show as "no data" if it has no results; repeatable',
    )


def execute(options: argparse.Namespace) -> int:
    from urllib.parse import quote

    from conformance.core.errors import ConformanceError
    from conformance.core.policies import MIXED_POLICIES
    from conformance.reporting.changes import totals
    from conformance.reporting.escaping import log_text
    from conformance.reporting.site.publishing import publish_site
    from conformance.results.merge import read_environments

    if not options.results and not options.expect:
        raise ConformanceError(
            "no-results",
            "There are no results to report.",
            "Name the directory that `conformance run --out` or `--conformance-report` wrote.",
        )
    environments = read_environments(options.results)
    publication = publish_site(environments, options.expect, options.out)

    for results in environments:
        note = " (a partial run)" if results.partial else ""
        print(
            f"Environment {log_text(results.environment.label)}: {len(results.cells)} cells{note}"
        )
    for label in publication.absent:
        print(f"Environment {log_text(label)}: no data")
    if publication.keeps_diff:
        print("These are the results of the last report, so diff.md is left as it was.")
    elif any(diff.old for diff in publication.diffs):
        print(f"Since the last report: {totals(publication.diffs)}")
    print(f"Site: {options.out / 'index.html'}")
    root = (
        "SITE_URL/"
        if options.out.is_absolute()
        else f"{quote(os.fsencode(options.out.as_posix()))}/"
    )
    for badge in publication.badges:
        if badge.environment is None and badge.policy in MIXED_POLICIES and badge.score.total:
            print(f"\nBadge for {log_text(badge.library)}, {badge.policy}: {badge.message}")
            print(f"  {badge.markdown(root)}")
    return 0
