"""Gather the cells from every process, then write and show the matrix."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Any

import pytest

from conformance.checks.registry import CHECKS, checks_of
from conformance.core.builtin_suites import suite_named
from conformance.core.errors import ConformanceError
from conformance.core.packages import distribution_of
from conformance.core.policies import FLOAT32
from conformance.core.settings import split_case_id, without_arguments
from conformance.core.wording import first_of, operand
from conformance.plugin.messages import FIXER, USAGE_ERROR, message_of
from conformance.plugin.omissions import NOTHING_CHECKED
from conformance.plugin.options import Options
from conformance.reporting import github, terminal
from conformance.reporting.directory import write_report
from conformance.reporting.escaping import printable, printable_command
from conformance.reproducers.commands import flags_to_repeat
from conformance.results.baseline import update_baseline
from conformance.results.cells import FAIL, SKIP, Cell, require_no_full_disk
from conformance.results.merge import require_alike_workers
from conformance.results.run import Declared, Environment, Results
from conformance.results.stamping import stamped
from conformance.results.storage import cell_from_json, environment_from_json
from conformance.results.summary import target_verdicts


class Recorder:
    def __init__(self, config: pytest.Config, options: Options, uncollected: set[str]) -> None:
        self._config, self._options, self._uncollected = config, options, uncollected
        self._environment: Environment | None = None
        self._declared: dict[Declared, None] = {}
        self._public: dict[str, set[str]] = {}  # by library
        self._versions: dict[str, str] = {}
        self._workers: dict[str, dict[str, str]] = {}  # what each has said of its environment
        self.cells: dict[str, dict[str, Cell]] = {}  # by target, then by case id
        self.selected: dict[str, int] = {}
        self._skipped: list[Cell] = []  # by pytest, so that the results have a gap for each
        self._hiding: set[str] = set()
        self._failing: list[tuple[str, Cell]] = []  # each with its test's file
        self._notes: list[str] = []
        self._fatal: str | None = None
        self._results: Results | None = None
        self._is_report_written = False

    def record(self, report: pytest.TestReport) -> None:
        message = message_of(report)
        self._fatal = message.get("fatal", self._fatal)
        if "run" in message:
            self._environment = environment_from_json(message["run"]["environment"])
            self._compare_workers(report, self._environment.versions)
            self._declared.update(dict.fromkeys(Declared(*e) for e in message["run"]["declared"]))
            self.selected.update(message["run"]["selected"])
        for path in message.get("public", ()):
            self._public.setdefault(distribution_of(path), set()).add(path)
        self._uncollected.update(message.get("overlooked", ()))
        if "skipped" in message:
            self._skipped.append(cell_from_json(message["skipped"]))
        if "hidden" in message:
            self._hiding.add(message["hidden"])
        if "cell" in message:
            cell = cell_from_json(message["cell"])
            self.cells.setdefault(cell.target, {})[cell.id] = cell
            if cell.status == FAIL and cell.location is not None and cell.known is None:
                self._failing.append((report.nodeid.partition("::")[0], cell))
            if version := message.get("version"):
                self._versions[cell.library] = version
                self._compare_workers(report, {cell.library: version})
            if note := message.get("baseline_note"):
                self._notes.append(note)

    def _compare_workers(self, report: pytest.TestReport, facts: dict[str, str]) -> None:
        """The results name one environment, which must be that of every cell."""
        node = getattr(report, "node", None)
        known = self._workers.setdefault(f"Worker {node.gateway.id}", {}) if node else facts
        if facts.items() <= known.items():
            return
        known.update(facts)
        try:
            require_alike_workers(self._workers)
        except ConformanceError as error:
            session: Any = self._config.pluginmanager.getplugin("dsession")
            self._fatal, session.shouldstop = str(error), error.code

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._fatal is None and self._environment is not None and self.cells:
            packages = dict(sorted({**self._environment.packages, **self._versions}.items()))
            cells = (cell for cells in self.cells.values() for cell in cells.values())
            results = Results(
                replace(self._environment, packages=packages),
                tuple(cells),
                tuple(self._declared),
                checks_of(self._options.settings),
                seed=self._options.settings.seed,
                uncollected=tuple(sorted(self._uncollected)),
                public={name: tuple(sorted(paths)) for name, paths in self._public.items()},
            )
            stopped = exitstatus == pytest.ExitCode.INTERRUPTED and results.partial
            if self._config.getoption("--conformance-capture"):  # it declares only what it checked
                stopped = exitstatus == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail)
            self._results = stamped(
                replace(results, interrupted=stopped), self._options.settings.profile
            )
            try:
                self._write(self._results)
                require_no_full_disk(self._results.cells)
            except ConformanceError as error:
                self._fatal = str(error)
        if self._fatal is not None:
            session.exitstatus = USAGE_ERROR
            return
        self._note_what_tests_left_out()
        if self._options.must_check and session.exitstatus == pytest.ExitCode.OK:
            has_checked = self._has_checked()
            if not has_checked:
                self._notes.append(NOTHING_CHECKED)
            # pytest.exit() can end a run with status 0 after a failure.
            if session.testsfailed or not has_checked:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _has_checked(self) -> bool:
        """Whether any target has a verdict. One under float32 counts only if no more was asked."""
        verdicts = target_verdicts(
            [*(self._results.cells if self._results else ()), *self._skipped]
        )
        mixed = [verdict for (_, _, policy, _), verdict in verdicts.items() if policy != FLOAT32]
        return any(verdict != SKIP for verdict in mixed or verdicts.values())

    def _note_what_tests_left_out(self) -> None:
        # The matrix gives the reason for a comparison that was skipped, but none may be selected.
        rows = (
            [cell for cell in cells.values() if cell.policy != FLOAT32] or [*cells.values()]
            for cells in self.cells.values()
        )
        unexplained = [
            cell
            for cells in rows
            if all(cell.status == SKIP and not cell.not_compared for cell in cells)
            for cell in cells
        ]
        for label, skipped in (("Not checked", unexplained), ("Skipped by pytest", self._skipped)):
            by_reason: dict[str, set[str]] = {}
            for cell in skipped:
                by_reason.setdefault(cell.message, set()).add(cell.target)
            for reason, targets in sorted(by_reason.items()):
                self._notes.append(printable(f"{label}: {first_of(sorted(targets), 5)}. {reason}"))
        if self._hiding:
            self._notes.append(
                f"A test catches a failure of case.run(), or has an xfail marker: "
                f"{first_of(sorted(self._hiding), 5)}. Put known failures in a baseline instead."
            )

    def _write(self, results: Results) -> None:
        options = self._options
        if options.report is not None:
            write_report(results, options.report)
            self._is_report_written = True
        if options.baseline is not None and options.update_baseline:
            added, removed = update_baseline(options.baseline, results.cells, tuple(CHECKS))
            self._notes.append(f"{options.baseline.name}: {added} added, {removed} removed.")
        declared = {without_arguments(entry.target) for entry in results.declared}
        targets = (split_case_id(case, CHECKS) for case in options.known)
        uncollected = {case[0] for case in targets if case} - declared
        if uncollected:
            names = first_of(sorted(uncollected), 5)
            self._notes.append(f"The baseline names targets that were not collected: {names}.")
        if options.settings.profile == "nightly":
            seed = options.settings.stress_seed
            self._notes.append(f"To repeat this stress search: --conformance-stress-seed {seed}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("mixed precision")
        if self._results is not None:
            report = self._options.report if self._is_report_written else None
            directory = (
                os.path.relpath(report, self._config.invocation_params.dir) if report else None
            )
            writer = terminalreporter._tw
            terminalreporter.write(
                terminal.render(self._results, directory, writer.fullwidth, writer.hasmarkup)
            )
            github.publish(self._results, terminalreporter.write_line, self._config.rootpath)
        for note in filter(None, [self._way_to_a_patch(), *self._notes, self._fatal]):
            terminalreporter.write_line(note, bold=True)

    def _way_to_a_patch(self) -> str | None:
        config, names = self._config, []
        if config.pluginmanager.has_plugin(FIXER) or config.getoption("--conformance-capture"):
            return None
        for file in sorted(dict(self._failing)):
            suite = suite_named(str(config.rootpath / file))
            path = os.path.relpath(config.rootpath / file, config.invocation_params.dir)
            names.append(suite.library.name if suite else operand(path))
        flags = flags_to_repeat([cell for _, cell in self._failing], self._options.settings)
        command = printable_command(shlex.join(["conformance", "fix", *names, *flags]))
        return f"To get a patch for these failures, run: {command}" if names else None
