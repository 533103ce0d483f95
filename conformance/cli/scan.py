"""Find the layers that a package defines, write targets for them, and check those."""

from __future__ import annotations

import argparse
import itertools
import math
import sys
from typing import TYPE_CHECKING

from conformance.cli.run import add_run_options, require_usable_options, run_suites
from conformance.core.errors import ConformanceError, require_in_range
from conformance.core.settings import MAX_SECONDS, require_usable_limit

if TYPE_CHECKING:
    from conformance.discovery.scan.suite import ClassResult, Scan


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("module", metavar="MODULE", help="as you would import it, such as mylib.layers")
    add("--no-run", action="store_true", help="write the suite file, and check nothing")
    add(
        "--class-timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for the search of one class (default: 120)",
    )
    add_run_options(parser)


def execute(options: argparse.Namespace) -> int:
    from conformance.backends.selection import require_framework
    from conformance.cli.launch import worker_count
    from conformance.discovery.scan.pool import Limits, scan_module
    from conformance.discovery.scan.suite import (
        path_after_interruption,
        require_replaceable,
        suite_path,
        write_suite,
    )
    from conformance.reporting.directory import set_aside

    _check_usage(options)
    require_framework()
    path = suite_path(options.module, options.out)
    require_replaceable(path)
    if not options.no_run:
        set_aside(options.out)
    counter = itertools.count(1)

    def show(result: ClassResult, total: int) -> None:
        found = _plural(len(result.targets), "target") if result.targets else "not covered"
        count = f"{next(counter):{len(str(total))}}/{total}"
        print(f"[{count}] {found:11} {result.layer.name}", file=sys.stderr, flush=True)

    limits = Limits(
        workers=worker_count(options.workers),
        class_seconds=options.class_timeout,
        memory=options.memory_limit,
    )
    try:
        scan = scan_module(options.module, limits, show)
    except KeyboardInterrupt:
        raise ConformanceError(
            "interrupted",
            "The search was interrupted, and nothing was written.",
            "For a shorter one, name a submodule or lower --class-timeout.",
        ) from None
    _print_coverage(scan)
    if scan.unsearched:
        path = path_after_interruption(path)
        write_suite(scan, path)
        raise ConformanceError(
            "interrupted",
            f"The search was interrupted, and nothing was checked. {path} has the targets so far.",
            "Scan again for the other classes.",
        )
    if not scan.covered:
        raise ConformanceError(
            "nothing-covered",
            f"No layer of {options.module} ran on guessed arguments.",
            "Declare targets for them with @conformance.parametrize, and use `conformance run`.",
        )
    write_suite(scan, path)
    print(f"The targets are in {path}, for you to edit.\n", flush=True)
    return 0 if options.no_run else run_suites([str(path)], options)


def _check_usage(options: argparse.Namespace) -> None:
    module = options.module
    if module.endswith(".py") or not all(part.isidentifier() for part in module.split(".")):
        raise ConformanceError(
            "bad-module",
            f"{module!r} is not the name of a module.",
            "Write it as you would import it: my_lib.layers, not my-lib or my_lib/layers.py.",
        )
    if not 0 < options.class_timeout < math.inf:
        raise ConformanceError(
            "bad-timeout",
            f"--class-timeout is {options.class_timeout:g}.",
            "Give a positive number of seconds.",
        )
    require_in_range("timeout", options.class_timeout, 0, MAX_SECONDS)
    require_usable_limit(options.memory_limit)
    require_usable_options(options, will_run=not options.no_run)


def _print_coverage(scan: Scan) -> None:
    sections = {
        "Not imported, so any layers there are not counted": [
            f"{name}: {reason}" for name, reason in scan.unreadable.items()
        ],
        "Covered in part": [reason for result in scan.covered for reason in result.reasons],
        "Not covered": [reason for result in scan.uncovered for reason in result.reasons],
    }
    for heading, lines in sections.items():
        if lines:
            print(f"\n{heading}:", *lines, sep="\n  ")
    targets = _plural(sum(len(result.targets) for result in scan.covered), "target")
    print(f"\n{scan.module}: covered {scan.coverage}, with {targets}.", flush=True)


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
