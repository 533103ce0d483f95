"""python -m census, from the repository's root. `check` and `patch` run in a tox environment."""

from __future__ import annotations

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence

from census import checking, patching
from census.completing import complete
from census.entries import FILE, Entry, entries_of, read_entries
from census.table import with_table
from conformance.core.errors import ConformanceError
from conformance.core.files import write_atomically
from conformance.results.merge import read_environments
from conformance.results.storage import PACKED_NAME, read_results

Step = Callable[[], None]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m census", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in (
        ("scan", "write the targets of an environment's libraries, and check nothing"),
        ("check", "scan and check an environment's libraries"),
        ("patch", "add patches to their results"),
        ("patch-suites", "add patches to the results of the environment's built-in suites"),
        ("complete", "write their bug reports and reproducers, and fail if results are missing"),
    ):
        epilog = "Options after -- go to `conformance`, as in -- -n 1."
        add = commands.add_parser(name, help=text, epilog=epilog).add_argument
        add("environment")
        add("libraries", nargs="*", help="default: all")
        add("--reports", type=Path, default=Path("reports"), metavar="DIR")
        add("--entries", type=Path, default=FILE, metavar="FILE")
        add("--resume", action="store_true", help="keep what is finished")
    commands.add_parser("jobs", help="list each library in each environment, as JSON")
    commands.add_parser("table", help="write the README's table from reports/")
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:end])
    if options.command == "jobs":
        pairs = ((name, one.name) for one in read_entries() for name in one.environments)
        print(json.dumps([{"environment": name, "library": library} for name, library in pairs]))
        return 0
    if options.command == "table":
        readme, reports = Path("README.md"), Path("reports")
        text = with_table(readme.read_text("utf-8"), read_environments([reports]), reports)
        write_atomically(readme, text)
        return 0
    if options.command == "complete":
        entries = entries_of(options.environment, options.libraries, options.entries)
        broken = complete(entries, options.environment, options.reports)
    else:
        broken = _take_steps(options, words[end + 1 :])
    if broken:
        names = ", ".join(broken)
        print(f"census: not finished in {options.environment}: {names}", file=sys.stderr)
    return int(bool(broken))


def _take_steps(options: argparse.Namespace, more: Sequence[str]) -> list[str]:
    broken = []
    for name, step in _steps(options, more):
        print(f"census: {options.command} {name} in {options.environment}", flush=True)
        try:
            step()
        except (ConformanceError, OSError) as error:  # one library loses only its own results
            print(f"census: {name}: {error}", file=sys.stderr, flush=True)
            broken.append(name)
    return broken


def _steps(options: argparse.Namespace, more: Sequence[str]) -> Iterator[tuple[str, Step]]:
    environment, resume = options.environment, options.resume
    if options.command == "patch-suites":
        out = options.reports / environment
        for name in options.libraries or sorted({c.library for c in read_results(out).cells}):
            yield name, partial(patching.add_patches, out, name, [name], more, resume)
        return

    def check(entry: Entry, out: Path) -> None:
        if not (resume and (out / PACKED_NAME).exists()):
            checking.scan(entry, out, more, resume)
            if options.command == "check":
                checking.check(entry, environment, out, more)

    def patch(entry: Entry, out: Path) -> None:
        for library in sorted({cell.library for cell in read_results(out).cells}):
            patching.add_patches(out, library, checking.suite_files(entry, out), more, resume)

    for entry in entries_of(environment, options.libraries, options.entries):
        step = patch if options.command == "patch" else check
        yield entry.name, partial(step, entry, entry.directory(options.reports, environment))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except ConformanceError as error:
        print(f"census: {error}", file=sys.stderr)
        sys.exit(2)
