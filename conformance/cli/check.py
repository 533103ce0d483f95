"""Check a trained model, and say which of its layers must stay in float32."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conformance.core.errors import ConformanceError, require_in_range
from conformance.core.gpus import GPUS
from conformance.core.policies import MIXED_POLICIES, unquantized
from conformance.core.settings import (
    DEVICES,
    KERNELS,
    MAX_SECONDS,
    MAX_SEED,
    MODES,
    Settings,
    require_usable_limit,
)

if TYPE_CHECKING:
    from conformance.model_check.answers import Source
    from conformance.model_check.training.workflow import Training
    from conformance.reporting.checkup import Checkup
    from conformance.runner.supervision import Journal


def configure(parser: argparse.ArgumentParser) -> None:
    from conformance.checks.registry import CHECKS

    add = parser.add_argument
    add("model", metavar="MODEL", help="a .keras or .h5 file, a SavedModel, or module:factory")
    add("--data", metavar="DATA", help="train on this: an .npz file, or module:function")
    add("--batch-size", type=int, metavar="N", help="for --data and --compile-for; default: 32")
    add("--steps", type=int, metavar="N", help="of each training; default: 20 to 200, by size")
    add(
        "--inputs", metavar="FILE", help="without --data: one batch, .npy or .npz; default: made up"
    )
    add(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that defines custom layers; repeatable",
    )
    add("--no-safe-mode", action="store_true", help="let the file run its own code, as a Lambda's")
    add("--out", type=Path, default=Path("conformance-report"), metavar="DIR")
    for name, choices, text in (
        ("policy", MIXED_POLICIES, "repeatable; default: both"),
        ("check", CHECKS, "repeatable; beside forward, dtypes, gradient and parity"),
        ("mode", MODES, "repeatable; default: eager"),
    ):
        kind = unquantized if name == "policy" else str
        add(f"--{name}", action="append", default=[], type=kind, choices=choices, help=text)
    add("--device", choices=DEVICES, default=DEVICES[0])
    add("--kernels", choices=KERNELS, default=KERNELS[0], help="arithmetic on a CPU")
    add("--compile-for", choices=GPUS, help="add the cost check, which compiles for this GPU")
    add("--seed", type=int, default=0, metavar="N", help="for noise and made-up inputs")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one case; 0 for none")
    add("--memory-limit", type=float, metavar="GIB", help="for the process that runs the model")
    add("--no-isolation", action="store_true", help="run the model in this process, to debug it")


def execute(options: argparse.Namespace) -> int:
    from conformance.model_check.loading import name_of
    from conformance.model_check.progress import Progress, show_progress
    from conformance.reporting.directory import ANSWER_FILE, set_aside
    from conformance.results.cells import require_no_full_disk
    from conformance.runner.supervision import DiedOutsideACase, Journal, Limits, supervised

    name = name_of(options.model)
    _require_usable(options.out, Path(options.model))
    limits = Limits(options.timeout, options.memory_limit)
    require_in_range("timeout", options.timeout, 0, MAX_SECONDS)
    require_in_range("seed", options.seed, 0, MAX_SEED)
    require_usable_limit(options.memory_limit)
    _training(options)
    _settings(options)
    set_aside(options.out, also=[ANSWER_FILE])
    work = partial(_check, name, options)
    progress = Progress(show_progress)
    try:
        if options.no_isolation:
            work(Journal(progress.listen))
        else:
            with closing(supervised(work, limits, shows_output=True)) as told:
                for news in told:
                    progress.listen(news)
    except KeyboardInterrupt:
        _show(progress.so_far("The check was interrupted.", _policies(options)), options.out)
        raise
    except DiedOutsideACase as death:
        _show(progress.so_far(str(death), _policies(options)), options.out)
        hint = "Debug it with --no-isolation, or raise --timeout or --memory-limit if one was hit."
        raise ConformanceError("process-died", str(death), hint) from None
    _show(progress.checkup, options.out)
    require_no_full_disk(progress.checkup.cells if progress.checkup else ())
    return 0 if progress.checkup and progress.checkup.safe else 1


def _policies(options: argparse.Namespace) -> list[str]:
    return [policy for policy in MIXED_POLICIES if policy in options.policy or not options.policy]


def _training(options: argparse.Namespace) -> Training | None:
    from conformance.model_check.training.workflow import training_of

    sizes = (options.batch_size, options.steps)
    return training_of(options.data, *sizes, options.inputs, options.check, options.mode)


def _settings(options: argparse.Namespace) -> Settings:
    from conformance.checks.registry import checks_of
    from conformance.model_check.training.workflow import compiling

    plain = Settings(options.device, options.kernels, options.seed, stress_seed=options.seed)
    settings = compiling(plain, options.compile_for, options.batch_size, options.data)
    checks_of(settings, options.check)
    return settings


def _check(name: str, options: argparse.Namespace, journal: Journal) -> None:
    from conformance.model_check.cells import plan_of
    from conformance.model_check.input_data import read_batch
    from conformance.model_check.loading import locate, locate_data, relative
    from conformance.model_check.training.workflow import check_training
    from conformance.model_check.workflow import check_model
    from conformance.reproducers.commands import check_command

    inputs = None if options.inputs is None else read_batch(Path(options.inputs))
    words = [relative(options.model), *(f"--import={relative(m)}" for m in options.imports)]
    training = _training(options)
    for option in ("inputs", "data", "batch_size", "steps") if training else ("inputs",):
        if getattr(options, option) is not None:
            words.append(f"--{option.replace('_', '-')}={relative(str(getattr(options, option)))}")
    words += ["--no-safe-mode"] * options.no_safe_mode
    settings = _settings(options)
    plan = plan_of(
        options.policy,
        options.check,
        options.mode,
        settings,
        lambda cell: check_command(words, cell, settings),
    )
    plan = replace(plan, progress=journal.tell, journal=journal)
    load = partial(locate, options.model, options.imports, not options.no_safe_mode)

    def get() -> tuple[Any, Source]:
        if options.compile_for and not training:
            with suppress(ConformanceError):  # its optimizer is welcome, and its loss not needed
                return load(True)
        return load(bool(training))

    if training is None:
        journal.tell(check_model(name, get, inputs, plan))
    else:
        training = training._replace(data=locate_data(training.data))
        journal.tell(check_training(name, get, training, plan))


def _show(checkup: Checkup | None, out: Path) -> None:
    from conformance.model_check.loading import relative
    from conformance.reporting.checkup import render

    if checkup is None:
        return
    directory = None
    try:
        checkup.write(out)
        directory = relative(str(out))
    finally:  # the check took minutes, so print its answer even if the report cannot be written
        colour = sys.stdout.isatty() and "NO_COLOR" not in os.environ
        print(render(checkup, directory, shutil.get_terminal_size().columns, colour))


def _require_usable(out: Path, model: Path) -> None:
    from conformance.reporting.directory import ANSWER_FILE, require_report_directory

    place, model = Path(os.path.realpath(out)), Path(os.path.realpath(model))
    if model in (place, *place.parents):
        hint = "Name another directory for the report."
        raise ConformanceError("cannot-write", f"{model.name} is the model.", hint)
    require_report_directory(out, also=[ANSWER_FILE])
