"""The shell command that runs one case again, with the options that can change its verdict."""

from __future__ import annotations

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Mapping, Sequence

from conformance.checks.registry import CHECKS
from conformance.core.builtin_suites import builtin_suites
from conformance.core.policies import FLOAT32
from conformance.core.settings import EAGER, Settings
from conformance.core.targets import Target
from conformance.core.wording import operand
from conformance.results import causes
from conformance.results.cells import Cell, Reproducer

_PRETRAINED = "pretrained"
_RERUN = "conformance-rerun"  # or its report would replace the one that holds the command


def command_for(cell: Cell, target: Target, settings: Settings, root: Path, test_id: str) -> str:
    options = _options(cell, settings)
    file, separator, test = test_id.partition("::")
    suite = _builtin_suite(root, file)
    if suite is not None:
        words = ["conformance", "run", f"{suite}::{test}", f"--out={_RERUN}"]
        words += _flags(options)
        return shlex.join(words + [f"--{_PRETRAINED}"] * (_PRETRAINED in target.marks))
    if separator:
        words = ["pytest", operand(test_id)]
    else:  # not run by pytest, so there is no test to name
        words, options = ["pytest"], {"policy": cell.policy, "check": cell.check, **options}
    words += _flags(options, "conformance-")
    return shlex.join(words + ["-m", _PRETRAINED] * (_PRETRAINED in target.marks))


def with_a_report(reproducer: Reproducer) -> Reproducer:
    """Plain pytest confirms a failure in a fresh process only when it writes a report."""
    if reproducer.command is None or shlex.split(reproducer.command)[0] != "pytest":
        return reproducer
    return replace(reproducer, command=f"{reproducer.command} --conformance-report={_RERUN}")


def check_command(model: Sequence[str], cell: Cell, settings: Settings) -> str:
    """`model` holds the arguments that name the model and its batch."""
    policy = {} if cell.policy == FLOAT32 else {"policy": cell.policy}
    options = {**policy, "check": cell.check, **_options(cell, settings), "out": _RERUN}
    first, *rest = model
    words = ["conformance", "check", operand(first), *rest]
    return shlex.join(words + _flags(options))


def python_call(arguments: str, cell: Cell, settings: Settings) -> str:
    """For a model or a target that exists only in the user's session."""
    mode = "" if cell.mode == EAGER else f', modes=["{cell.mode}"]'
    chosen = f'policies=["{cell.policy}"], checks=["{cell.check}"]{mode}'
    if CHECKS[cell.check].needs_compiler:
        chosen += f', compile_for="{settings.compile_for}"'
        chosen += f", batch_size={settings.batch_size}" if settings.batch_size else ""
    return f"conformance.check({arguments}, {chosen})"


def capture_command(test: Sequence[str], cell: Cell, settings: Settings) -> str:
    """`test` holds the arguments that select the test in which the call was seen."""
    options = {"policy": cell.policy, "check": cell.check, **_options(cell, settings)}
    return shlex.join(["pytest", *test, "--conformance-capture", *_flags(options, "conformance-")])


def flags_to_repeat(cells: Sequence[Cell], settings: Settings) -> list[str]:
    """The options of `conformance run` without which these cells might not fail again."""
    options = {name: v for cell in cells for name, v in _options(cell, settings).items()}
    modes = sorted({cell.mode for cell in cells}) if options.pop("mode", None) else []
    return [*(f"--mode={mode}" for mode in modes), *_flags(options)]


def with_command(cell: Cell, command: str, no_isolation: str | None = None) -> Cell:
    """For a case that is not a test of its own. The flag `no_isolation` lets a crash be seen."""
    if cell.reproducer is None and cell.cause == causes.PROCESS_CRASH and no_isolation:
        return replace(cell, reproducer=Reproducer(command=f"{command} {no_isolation}"))
    if cell.reproducer is None:
        return cell
    return replace(cell, reproducer=replace(cell.reproducer, command=command))


def _flags(options: Mapping[str, object], prefix: str = "") -> list[str]:
    return [f"--{prefix}{name}={value}" for name, value in options.items()]


def _options(cell: Cell, settings: Settings) -> dict[str, object]:
    if not CHECKS[cell.check].searches_inputs:
        settings = replace(settings, profile=Settings.profile, stress_seed=settings.seed)
    if not CHECKS[cell.check].needs_compiler:
        settings = replace(settings, compile_for=None, batch_size=None)
    # The stress seed follows the seed, but a nightly run draws a new one unless it is given.
    follows = settings.seed if settings.profile == Settings.profile else None
    defaults = {**asdict(Settings()), "stress_seed": follows, "mode": EAGER}
    given = {**asdict(settings), "mode": cell.mode}
    return {name.replace("_", "-"): v for name, v in given.items() if v != defaults[name]}


def _builtin_suite(root: Path, file: str) -> str | None:
    """Outside pytest's root, a test id holds no more of its path than the file's name."""
    path = root / file
    for name, suite in builtin_suites().items():
        if path.name == suite.path.name and (not path.exists() or path.samefile(suite.path)):
            return name
    return None
