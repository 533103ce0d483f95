"""Find the layers that a package defines, write targets for them, and check those."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Mapping

from conformance.cli.run import add_run_options, require_usable_options, run_suites
from conformance.core.errors import ConformanceError, require_in_range
from conformance.core.settings import MAX_SECONDS, require_usable_limit

if TYPE_CHECKING:
    from conformance.discovery.importing import LayerClass
    from conformance.discovery.scan.progress import Progress
    from conformance.discovery.scan.results import ClassResult, Scan

# A finished case is reused only under the same values of these.
_DECIDE_A_CELL = ("device", "replicas", "kernels", "profile", "seed", "stress_seed", "baseline")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("module", metavar="MODULE", help="as you would import it, such as mylib.layers")
    add("--no-run", action="store_true", help="write the suite file, and check nothing")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="PATTERN",
        help="leave out a class or a submodule; * matches any text; repeatable",
    )
    add("--qualify", action="store_true", help="add the module to each name: Dense[keras.layers]")
    add("--resume", action="store_true", help="carry on from where a scan was interrupted")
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
    from conformance.discovery.scan.progress import Progress
    from conformance.discovery.scan.suite import (
        path_after_interruption,
        remove_if_unedited,
        require_replaceable,
        suite_path,
        write_suite,
    )
    from conformance.reporting.directory import set_aside

    _check_usage(options)
    require_framework()
    path = suite_path(options.module, options.out)
    require_replaceable(path)
    progress = Progress(path, options.resume)
    if not options.no_run:
        set_aside(options.out)
    scan = _search(options, progress)
    _print_coverage(scan)
    if options.qualify:
        scan = scan.qualified()
    if scan.unsearched:
        path = path_after_interruption(path)
        write_suite(scan, path)
        raise ConformanceError(
            "interrupted",
            f"The search was interrupted, and nothing was checked. {path} has the targets so far.",
            "Repeat the command with --resume to carry on.",
        )
    if not scan.covered:
        progress.remove()
        hint = "Declare targets for them with @conformance.parametrize, and use `conformance run`."
        if scan.uncovered and not path.exists():  # it must not replace targets that ran
            write_suite(scan, path)
            hint = f"Complete the commented targets in {path}, and use `conformance run`."
        raise ConformanceError(
            "nothing-covered", f"No layer of {options.module} ran on guessed arguments.", hint
        )
    write_suite(scan, path)
    remove_if_unedited(path_after_interruption(path))
    print(f"The targets are in {path}, for you to edit and to move among your tests.\n", flush=True)
    if options.no_run:
        progress.remove()
        return 0
    return _check(path, options, progress)


def _search(options: argparse.Namespace, progress: Progress) -> Scan:
    from conformance.cli.launch import worker_count
    from conformance.discovery.scan.pool import Limits, scan_module

    def searched(fingerprint: str) -> Mapping[LayerClass, ClassResult]:
        had_work, known = progress.has_earlier_work, progress.searched(fingerprint)
        if known:
            _tell(f"Resuming after the search of {len(known)} of the classes.")
        elif options.resume:
            why = "The code has changed since" if had_work else "There is no trace of"
            _tell(f"{why} an interrupted scan, so this one starts afresh.")
        return known

    def show(result: ClassResult, done: int, total: int) -> None:
        progress.add_class(result)
        missing = "abstract" if result.is_abstract else "not covered"
        found = _plural(len(result.targets), "target") if result.targets else missing
        _tell(f"[{done:{len(str(total))}}/{total}] {found:11} {result.layer.name}")

    limits = Limits(
        workers=worker_count(options.workers),
        class_seconds=options.class_timeout,
        memory=options.memory_limit,
    )
    try:
        return scan_module(
            options.module, limits, show, excluded=options.exclude, searched=searched
        )
    except KeyboardInterrupt:
        raise ConformanceError(
            "interrupted",
            "The search was interrupted, and no targets were written.",
            "Carry on with --resume. For a shorter search, use --exclude or lower --class-timeout.",
        ) from None


def _check(suite: Path, options: argparse.Namespace, progress: Progress) -> int:
    from conformance.results.storage import FILE_NAME

    finished = progress.start_checks({name: getattr(options, name) for name in _DECIDE_A_CELL})
    if finished:
        _tell(f"Keeping the results of {_plural(finished, 'case')}.")
    status = run_suites([str(suite)], options, progress.path if finished else None)
    if status == 2:
        progress.add_cells(options.out / FILE_NAME)
        _tell("The checks did not finish. Repeat the command with --resume to carry on.")
    else:
        progress.remove()
    return status


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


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
        "Excluded, and not counted": list(scan.excluded),
        "Abstract, and not counted": [result.reasons[0] for result in scan.abstract],
        "Covered in part": [reason for result in scan.covered for reason in result.reasons],
        "Not covered": [reason for result in scan.uncovered for reason in result.reasons],
    }
    for heading, lines in sections.items():
        if lines:
            print(f"\n{heading}:", *lines, sep="\n  ")
    targets = _plural(sum(len(result.targets) for result in scan.covered), "target")
    abstract = f" Abstract classes: {len(scan.abstract)}." if scan.abstract else ""
    print(f"\n{scan.module}: covered {scan.coverage}, with {targets}.{abstract}", flush=True)


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
