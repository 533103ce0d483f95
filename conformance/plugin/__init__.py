"""The pytest plugin. Every pytest run loads this, so the rest loads only once there are targets."""

from __future__ import annotations

import os
import re
import traceback
from typing import TYPE_CHECKING, Any, Generator, Sequence

import pytest

from conformance.core.errors import ConformanceError, ignoring_warnings
from conformance.core.shadowing import projects_module
from conformance.plugin import options
from conformance.plugin.cancelling import Canceller
from conformance.plugin.messages import MESSAGE
from conformance.plugin.omissions import Omissions, set_earlier_report_aside

if TYPE_CHECKING:
    from pathlib import Path

    from conformance.plugin.execution import Executor
    from conformance.plugin.recording import Recorder
    from conformance.plugin.worker_crashes import CrashHandler

_OPTIONS = pytest.StashKey[options.Options]()
_CANCELLER = pytest.StashKey[Canceller]()
_EXECUTOR: pytest.StashKey[Executor] = pytest.StashKey()
_MISSING_NAME = re.compile(
    r"'conformance' has no attribute '(parametrize|Target)'|import name '\w+' from 'conformance'"
)
_SHADOWED = (
    "Here `conformance` is the project's own {}. To declare targets, write "
    "`import keras_conformance as conformance` and `from keras_conformance import Target`."
)

pytest_addoption = options.add_options


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """A conftest.py that cannot be imported ends the run before any other hook is called."""
    outcome = yield
    arguments = early_config.known_args_namespace
    report = getattr(arguments, "conformance_report", None)
    if outcome.excinfo is not None and report:
        set_earlier_report_aside(early_config.invocation_params.dir / report, arguments)


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "mixed_precision: a keras-conformance case",
        "pretrained: downloads weights; its cases run only if -m names this marker",
        "conformance_targets(*targets): set by conformance.parametrize",
    ):
        config.addinivalue_line("markers", marker)
    try:
        config.stash[_OPTIONS] = options.read_options(config)
        if _is_for_targets(config):
            _claim_device(config)
        replicas = config.stash[_OPTIONS].settings.replicas
        if replicas is not None:
            from conformance.backends import prepare_replicas

            with ignoring_warnings():
                prepare_replicas(replicas)
    except ConformanceError as error:
        raise pytest.UsageError(str(error)) from None
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Controller(config), "conformance-controller")
        config.stash[_CANCELLER] = Canceller(config)
        config.pluginmanager.register(config.stash[_CANCELLER], "conformance-canceller")
    if _is_for_targets(config):
        _handle_sigterm(config)
    if config.getoption("--conformance-capture"):
        _start_capture(config)


def _is_for_targets(config: pytest.Config) -> bool:
    return options.is_conformance_run(config) or bool(config.getoption("--conformance-capture"))


def _claim_device(config: pytest.Config) -> None:
    """The project's other tests may need the accelerator, even if the targets do not."""
    from conformance.backends.devices import claim_only

    device = config.stash[_OPTIONS].settings.device
    claim_only(device if options.selects_targets(config) else "auto")


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not _is_for_targets(config) or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return None
    from conformance.plugin.worker_devices import accelerators_for

    found = accelerators_for(config)
    return found.workers if found else None


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: Sequence[Any]) -> None:
    if _is_for_targets(config):
        from conformance.plugin.worker_devices import assign_devices

        assign_devices(config, specs)


def _handle_sigterm(config: pytest.Config) -> None:
    if _CANCELLER in config.stash:
        config.stash[_CANCELLER].arm()


def _start_capture(config: pytest.Config) -> None:
    from conformance.plugin.capture_report import CaptureReporter
    from conformance.plugin.capturing import Capturer

    chosen = config.stash[_OPTIONS]
    reporter = None if hasattr(config, "workerinput") else CaptureReporter(config, chosen)
    if reporter is not None:
        config.pluginmanager.register(reporter, "conformance-capture-reporter")
    config.pluginmanager.register(Capturer(config, chosen, reporter), "conformance-capturer")


@pytest.hookimpl(hookwrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, None]:
    """Collect the file that a scan wrote, although its name is not that of a test."""
    collectors = (yield).get_result()
    is_collected = any(isinstance(found, pytest.Module) for found in collectors)
    if not is_collected and _is_a_scans_suite(file_path, parent.session):
        collectors.append(pytest.Module.from_parent(parent, path=file_path))


def _is_a_scans_suite(path: Path, session: pytest.Session) -> bool:
    """One in the default report directory is a draft, unless the command names that directory."""
    if not path.name.endswith("_scan.py"):
        return False
    is_draft = path.parent.name == "conformance-report" and not session.isinitpath(path.parent)
    return not is_draft and b"@conformance.parametrize(" in path.read_bytes()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _has_targets(metafunc.definition):
        _executor(metafunc.config).collector.parametrize(metafunc)


def _has_targets(node: pytest.Item | pytest.Collector) -> bool:
    is_a_test = isinstance(node, pytest.Function)
    return is_a_test and node.get_closest_marker("conformance_targets") is not None


def _executor(config: pytest.Config) -> Executor:
    if _EXECUTOR not in config.stash:
        _handle_sigterm(config)
        with ignoring_warnings():  # this may be what imports the framework
            _claim_device(config)
            from conformance.plugin.execution import Executor

            config.stash[_EXECUTOR] = Executor(config, config.stash[_OPTIONS])
        config.pluginmanager.register(config.stash[_EXECUTOR], "conformance-executor")
    return config.stash[_EXECUTOR]


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    """Plan the cases that were found. Show a wrong declaration as its line and one message."""
    report = (yield).get_result()
    if isinstance(collector, pytest.Module) and report.passed:
        declared = vars(collector.obj).get("_conformance_declared")
        if declared:
            _executor(collector.config).collector.expect(collector.nodeid, declared)
    # The session reports once more the tests that were named by id, without their siblings.
    if not isinstance(collector, pytest.Session) and any(map(_has_targets, report.result)):
        try:
            report.result = _executor(collector.config).collector.plan(report.result)
        except ConformanceError as error:
            report.outcome, report.result = "failed", []
            report.longrepr = f"{collector.nodeid}: {error}"
    info = getattr(getattr(report, "call", None), "excinfo", None)
    cause = info.value.__cause__ if info is not None else None
    if info is not None and isinstance(info.value, ConformanceError):
        frames = traceback.extract_tb(info.tb)
        lines = [frame.lineno for frame in frames if frame.filename == str(collector.path)]
        where = collector.nodeid.partition("::")[0] + (f":{lines[-1]}" if lines else "")
        report.longrepr = f"{where}: {info.value}"
    elif isinstance(cause, SyntaxError) and collector.config.stash[_OPTIONS].is_conformance_run:
        # This includes a file that is not UTF-8. The traceback would show only pytest's frames.
        report.longrepr = f"{cause.filename}:{cause.lineno}: SyntaxError: {cause.msg}"
    elif report.failed and _MISSING_NAME.search(str(report.longrepr)) and projects_module():
        report.sections.append(("keras-conformance", _SHADOWED.format(projects_module())))


class _Controller:
    """Hooks of the process that reports. It creates the recorder when the first case reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._options = config, config.stash[_OPTIONS]
        self._listeners: list[Recorder | CrashHandler] = []
        self._omissions = Omissions(config, self._options)
        config.pluginmanager.register(self._omissions, "conformance-omissions")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._listeners and hasattr(report, MESSAGE):
            from conformance.plugin.recording import Recorder
            from conformance.plugin.worker_crashes import CrashHandler

            _handle_sigterm(self._config)
            recorder = Recorder(self._config, self._options, self._omissions.uncollected)
            crash_handler = CrashHandler(self._config, self._options)
            self._config.pluginmanager.register(recorder, "conformance-recorder")
            self._config.pluginmanager.register(crash_handler, "conformance-crash-handler")
            self._listeners = [recorder, crash_handler]
        for listener in self._listeners:
            listener.record(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["conformance"] = self._options.for_worker()

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        if not self._options.is_conformance_run or config.getoption("dist") != "load":
            return None
        from conformance.plugin.scheduling import TargetScheduling
        from conformance.plugin.worker_memory import WorkerRenewal

        config.pluginmanager.register(WorkerRenewal(config), "conformance-worker-renewal")
        return TargetScheduling(config, log)
