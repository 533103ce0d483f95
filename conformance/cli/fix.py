"""Write a patch that mends what a run finds, and prove it on a changed copy."""

from __future__ import annotations

import argparse
import os
import random
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from conformance.cli import run
from conformance.core.errors import ConformanceError, require_utf8

if TYPE_CHECKING:
    from conformance.fixing.changes import Changes
    from conformance.fixing.patches import Root


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help="also change the files, unless they are installed")
    add("--test", metavar="COMMAND", help="the library's own tests, to run on a changed copy")
    add("--reuse", action="store_true", help="start from the results that a run left in --out")
    run.configure(parser)
    parser.set_defaults(out=Path("fixes"))


def execute(options: argparse.Namespace) -> int:
    from conformance.backends.devices import may_have_tpu
    from conformance.fixing.output import require_room_for_fixes
    from conformance.plugin.messages import FIXER

    require_utf8([*options.suites, options.test or ""])
    if options.test is not None and not options.test.strip():
        hint = 'Give a shell command, as in --test "pytest tests".'
        raise ConformanceError("bad-test-command", "--test is empty.", hint)
    run.require_usable_options(options)
    require_room_for_fixes(options.out)
    if options.profile == "nightly" and options.stress_seed is None:
        options.stress_seed = random.SystemRandom().randrange(10**6)  # for every process
    if options.workers == 0 and options.device != "cpu" and may_have_tpu():
        options.workers = 1  # this process would keep the TPU from the search
    if options.reuse:
        _require_same_seed(options)
    listener = (_Preventer if options.reuse else _Listener)(FIXER)
    status = run.run_suites(options.suites, options, plugins=[listener])
    if status > 1 or not (listener.has_cells or options.reuse):
        return status or 1
    return _fix(options, listener, status)


class _Listener:
    """Learns how pytest was started, and whether the run failed for more than its cells."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.arguments: tuple[str, ...] = ()
        self.has_cells = self.has_other_failures = False

    def pytest_load_initial_conftests(self, early_config: Any) -> None:
        self.arguments = tuple(map(str, early_config.invocation_params.args))

    def pytest_runtest_logreport(self, report: Any) -> None:
        from conformance.plugin.messages import message_of

        message = message_of(report)
        self.has_cells |= "cell" in message
        self.has_other_failures |= bool(message.get("own_failure"))


class _Preventer(_Listener):
    """Ends pytest once its arguments are known, which is before it touches the last results."""

    def pytest_cmdline_main(self) -> int:
        return 0


def _require_same_seed(options: argparse.Namespace) -> None:
    from conformance.results.storage import read_results

    seed = read_results(options.out).seed
    if seed != (options.seed or 0):
        raise ConformanceError(
            "results-conflict",
            f"The results in {options.out} are for the seed {seed}.",
            "With --reuse, give the suites and the options of the run that wrote them.",
        )


def _fix(options: argparse.Namespace, listener: _Listener, status: int) -> int:
    from conformance.fixing.changes import Changes
    from conformance.fixing.collecting import FirstRun
    from conformance.fixing.description import describe_tests, terminal_lines
    from conformance.fixing.library_tests import LibraryTests
    from conformance.fixing.output import DESCRIPTION, write_fixes
    from conformance.fixing.workflow import Workflow
    from conformance.reporting.escaping import printable, printable_lines
    from conformance.results.cells import BROKEN
    from conformance.results.findings import group_findings
    from conformance.results.storage import read_results
    from conformance.runner.supervision import Limits

    def show(line: str) -> None:
        print(printable(line), file=sys.stderr, flush=True)

    sys.stdout.flush()
    here, results = Path.cwd(), read_results(options.out)
    tests = LibraryTests(options.test, here) if options.test else None
    first_run = FirstRun(listener.arguments, here, results.cells)
    main_cells = [finding.main_cell for finding in group_findings(results)]
    limits = Limits(options.timeout, options.memory_limit)
    fixes = Workflow(first_run, main_cells, limits, tests, show).fix()
    print("", *terminal_lines(fixes, here), sep="\n")
    notes, is_untested = [], False
    if tests is not None and fixes.changes:
        before, after = (tests.run(fixes.changes.files, c) for c in (Changes(), fixes.changes))
        notes.append(describe_tests(tests.command, before, after))
        is_untested = bool(after.status) and not after.failures
        ending = printable_lines(after.output)[-10:] if is_untested else []
        print(printable(notes[0]), *(f"  {line}" for line in ending), sep="\n")
    patches = write_fixes(fixes, results, options.out, here, notes)
    print(f"Wrote {' and '.join(map(str, [*patches, options.out / DESCRIPTION]))}")
    _apply_or_say_how(fixes.changes, patches, options.apply and not is_untested)
    is_failing = any(cell.status in BROKEN and not cell.known for cell in fixes.after.values())
    had_failed = any(cell.status in BROKEN and not cell.known for cell in results.cells)
    has_other_failures = listener.has_other_failures or (status == 1 and not had_failed)
    return int(is_failing or is_untested or has_other_failures)


def _apply_or_say_how(changes: Changes, patches: Mapping[Path, Root], applies: bool) -> None:
    from conformance.core.wording import operand
    from conformance.fixing.patches import apply, relative_path
    from conformance.reporting.escaping import printable, printable_command

    here = Path.cwd()
    for source in apply(changes, here) if applies else ():
        print(printable(f"Changed {relative_path(source, here)}"))
    for path, root in patches.items():
        if root.is_installed:
            not_applied = ", and was not applied" if applies else ""
            print(f"{path} is for an installed library{not_applied}. In a checkout of it, run:")
            command = ["git", "apply", os.path.abspath(path)]
        elif applies:
            continue
        else:
            print("No source was changed. To apply the patch, run:")
            elsewhere = ["git", "-C", str(root.path), "apply", os.path.abspath(path)]
            is_here = root.path == here.resolve()
            command = ["git", "apply", operand(str(path))] if is_here else elsewhere
        print(f"  {printable_command(shlex.join(command))}")
