"""Start pytest for `conformance run`, and show its progress by target."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import Any, Generator, Sequence

import pytest

from conformance.backends import require_framework
from conformance.backends.selection import generation
from conformance.core.builtin_suites import builtin_suites, suite_named
from conformance.core.errors import ConformanceError, require_choice
from conformance.core.policies import POLICIES, compute_dtype
from conformance.core.wording import operand
from conformance.plugin.messages import MESSAGE, message_of
from conformance.reporting.directory import set_aside
from conformance.results.cells import verdict

_MAX_WORKERS = 4
_XDIST_DEFAULT_DIRECTORY = "pyexecnetcache"
_PLUGINS = ("-pconformance", "-pkeras_conformance.plugin.command_settings")
_QUIET = (
    "--verbosity=-1",
    "-rN",
    "--no-header",
    "--tb=short",
    "-Wignore",
    "--override-ini=console_output_style=classic",
)


def launch(
    names: Sequence[str],
    arguments: list[str],
    workers: int | None,
    remote: Sequence[str],
    out: Path,
    plugins: Sequence[object] = (),
) -> int:
    try:
        require_framework()
        paths = _paths(names)
    except ConformanceError as error:
        if error.code != "unknown-suite-or-path":  # a slip of the hand is no run
            set_aside(out)
        raise
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.path.append(os.getcwd())  # a suite may import code from here that is not installed
    builtin = {str(suite.path) for suite in builtin_suites().values()}
    files = [path.partition("::")[0] for path in paths]
    if builtin.issuperset(files):
        # The pytest settings of the current directory must not apply to the built-in suites.
        root = Path(files[0]).parent.parent
        arguments += [
            "-c",
            os.devnull,
            f"--rootdir={root}",
            "--noconftest",
            "--import-mode=importlib",
        ]
    count = worker_count(workers)
    arguments += [f"--numprocesses={count}", f"--dist={'load' if count or remote else 'no'}"]
    progress = _Progress()
    hooks = [progress, *plugins, *([_RemoteWorkers(remote)] if remote else [])]
    status = pytest.main([*paths, *arguments, *_QUIET, *_PLUGINS], plugins=hooks)
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise ConformanceError(
            "no-targets",
            "No case was selected.",
            "Declare targets with @conformance.parametrize, and check any -k expression, and any "
            "file that is skipped as a whole.",
        )
    return 2 if progress.collection_failed else min(int(status), 2)


def worker_count(wanted: int | None) -> int:
    return min(os.cpu_count() or 1, _MAX_WORKERS) if wanted is None else wanted


def _paths(names: Sequence[str]) -> list[str]:
    paths = []
    for name in names or _suites_that_run_here():
        stem, separator, test = name.partition("::")
        suite = suite_named(stem)
        if suite is None and not os.path.exists(stem):
            require_choice("suite or path", name, builtin_suites())
        obstacle = suite and suite.obstacle(generation())
        if obstacle:
            raise obstacle
        is_path = stem.endswith(".py")
        paths.append(f"{suite.path}{separator}{test}" if suite and not is_path else operand(name))
    return paths


def _suites_that_run_here() -> list[str]:
    suites = {
        name: suite for name, suite in builtin_suites().items() if suite.keras == generation()
    }
    absent = ", ".join(name for name, suite in suites.items() if not suite.is_installed)
    obstacles = {
        name: suite.obstacle(generation()) for name, suite in suites.items() if suite.is_installed
    }
    for obstacle in filter(None, obstacles.values()):
        print(f"Left out: {obstacle.message}", file=sys.stderr)
    names = [name for name, obstacle in obstacles.items() if obstacle is None]
    if not names:
        raise ConformanceError(
            "no-libraries",
            f"None of the libraries with a built-in suite for this Keras is installed: {absent}.",
            "Install one, or name a file of your own targets.",
        )
    if absent:
        print(f"Left out, because not installed: {absent}", file=sys.stderr)
    return names


class _Progress:
    def __init__(self) -> None:
        self.collection_failed = False
        self._shown: set[str] = set()
        self._config: pytest.Config

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.collection_failed |= report.failed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, None]:
        outcome = yield
        category, _, word = outcome.get_result()
        outcome.force_result((category, "", word))

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        recorder: Any = self._config.pluginmanager.getplugin("conformance-recorder")
        target = message_of(report).get("cell", {}).get("target")
        if target is None or len(recorder.cells[target]) != recorder.selected.get(target):
            return
        self._shown.add(target)
        cells = recorder.cells[target].values()
        by_policy = {compute_dtype(p): [c for c in cells if c.policy == p] for p in POLICIES}
        verdicts = " ".join(f"{name}: {verdict(own):5}" for name, own in by_policy.items() if own)
        total = len(recorder.selected)
        count = f"{len(self._shown):{len(str(total))}}/{total}"
        print(f"[{count}] {verdicts} {target}", file=sys.stderr, flush=True)

    def pytest_runtest_logfinish(self) -> None:
        # Only the number of these reports is shown, so to save memory one stands in for the rest.
        reporter: Any = self._config.pluginmanager.getplugin("terminalreporter")
        reporter.stats.pop("", None)  # set-ups and tear-downs that passed
        for outcome in ("passed", "skipped", "xfailed"):
            reports = reporter.stats.get(outcome, ())
            for index in range(len(reports) - 1, 0, -1):
                if reports[index] is reports[0]:
                    break
                reports[index] = reports[0]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        # The matrix explains each failure once. pytest would repeat it for every case.
        reporter: Any = self._config.pluginmanager.getplugin("terminalreporter")
        failed = reporter.stats.get("failed", ())
        if all(hasattr(r, MESSAGE) and not message_of(r).get("own_failure") for r in failed):
            reporter.summary_failures = lambda: None


class _RemoteWorkers:
    """Let a remote worker run the files that it has at the same paths as this machine.

    xdist refuses a path that it has not copied to the worker, and copying is deprecated.
    """

    def __init__(self, specs: Sequence[str]) -> None:
        self._specs = specs

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        # Any -n, such as a project's own, would replace these workers with local ones.
        config.option.numprocesses, config.option.tx = None, list(self._specs)
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: Sequence[Any]) -> None:
        session: Any = config.pluginmanager.getplugin("dsession")
        session.nodemanager.roots = []
        given = config.invocation_params
        arguments = shlex.join(given.args)
        config.invocation_params = config.InvocationParams(args=(), plugins=None, dir=given.dir)
        for spec in specs:
            spec.env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {arguments}"
            if spec.chdir == _XDIST_DEFAULT_DIRECTORY:
                spec.chdir = os.getcwd()
