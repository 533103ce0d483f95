"""The plugin's command-line options."""

from __future__ import annotations

import argparse
import os
import random
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping

import pytest

from conformance.core.errors import ConformanceError, require_choice, require_choices, require_utf8
from conformance.core.files import require_writable
from conformance.core.gpus import GPUS
from conformance.core.policies import POLICIES, unquantized
from conformance.core.settings import (
    DEVICES,
    KERNELS,
    MODES,
    PROFILES,
    Settings,
    require_usable_limit,
)


@dataclass(frozen=True)
class Options:
    policies: tuple[str, ...]
    chosen_checks: tuple[str, ...]  # if empty, all of them
    modes: tuple[str, ...]  # if empty, the device's default mode
    settings: Settings
    report: Path | None
    baseline: Path | None
    update_baseline: bool
    known: Mapping[str, Mapping[str, Any]]  # the fields of each `KnownFailure`, by case id
    finished: Mapping[str, Mapping[str, Any]]  # the cells of a scan that is resumed, by case id
    shard: tuple[int, int]
    name: str
    memory_limit: float | None
    is_conformance_run: bool  # only then may the plugin replace xdist's scheduler
    must_check: bool  # it was started for the targets, so it fails unless it checks some

    @property
    def checks(self) -> tuple[str, ...]:
        from conformance.checks.registry import checks_of

        return checks_of(self.settings, self.chosen_checks)

    def for_worker(self) -> dict[str, Any]:
        """What a worker cannot read for itself: the baseline file, and a random stress seed."""
        return {
            "known": dict(self.known),
            "finished": dict(self.finished),
            "stress_seed": self.settings.stress_seed,
            "must_check": self.must_check,
        }


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "mixed precision (keras-conformance)")

    def add(name: str, metavar: str, description: str, **details: Any) -> None:
        group.addoption(f"--conformance-{name}", metavar=metavar, help=description, **details)

    add("report", "DIR", "write results.json, matrix.md and reproducers here")
    add("baseline", "FILE", "known failures, which xfail")
    group.addoption(
        "--conformance-update-baseline",
        action="store_true",
        help="write this run's failures to the baseline, keeping its reasons",
    )
    group.addoption(
        "--conformance-capture",
        action="store_true",
        help="record the layers that the tests call, and check them afterwards",
    )
    group.addoption(
        "--conformance-no-isolation",
        action="store_true",
        help="check captured layers in the tests' own process, and run no test twice",
    )
    add("finished", "FILE", argparse.SUPPRESS)  # for `conformance scan --resume` alone
    add("policy", "|".join(POLICIES), "repeatable; default: all", action="append")
    add("check", "NAME", "repeatable; default: all", action="append")
    add("mode", "|".join(MODES), "repeatable; default: eager, or xla on a TPU", action="append")
    add("device", "|".join(DEVICES), "default: auto", default="auto")
    add("replicas", "N", "train on N devices; default: every GPU, or one CPU", type=int)
    add(
        "kernels",
        "|".join(KERNELS),
        "arithmetic on a CPU; default: accelerator",
        default=KERNELS[0],
    )
    add("compile-for", "|".join(GPUS), "add the cost check, which compiles a step for this GPU")
    add("batch-size", "N", "for the cost check; default: that of the declared inputs", type=int)
    add("profile", "|".join(PROFILES), "how far the stress check searches", default=PROFILES[0])
    add("seed", "N", "for inputs, weights and noise; default: 0", type=int, default=0)
    add("stress-seed", "N", "repeat the search of a nightly run", type=int)
    add("shard", "I/N", "run the I-th of N shares of the targets", default="1/1")
    add("name", "NAME", "the environment's name in reports", default="")
    add("memory-limit", "GIB", "cap the memory of each process that runs cases", type=float)


def read_options(config: pytest.Config) -> Options:
    def get(name: str) -> Any:
        return config.getoption(f"--conformance-{name}")

    def chosen(kind: str, valid: tuple[str, ...], default: tuple[str, ...]) -> tuple[str, ...]:
        return require_choices(kind, get(kind) or default, valid)

    def path(name: str) -> Path | None:
        return config.invocation_params.dir / get(name) if get(name) else None

    shared = getattr(config, "workerinput", {}).get("conformance")
    profile = require_choice("profile", get("profile"), PROFILES)
    fresh_seed = random.SystemRandom().randrange(10**6) if profile == "nightly" else get("seed")
    stress_seed = fresh_seed if get("stress-seed") is None else get("stress-seed")
    report, baseline, updating = path("report"), path("baseline"), get("update-baseline")
    if shared is None:
        require_utf8(get(name) or "" for name in ("name", "report", "baseline"))
        require_usable_outputs(report, baseline, updating, get("memory-limit"))
    options = Options(
        policies=require_choices("policy", map(unquantized, get("policy") or POLICIES), POLICIES),
        chosen_checks=chosen("check", _check_names(), ()) if get("check") else (),
        modes=chosen("mode", MODES, ()),
        settings=Settings(
            device=require_choice("device", get("device"), DEVICES),
            kernels=require_choice("kernels", get("kernels"), KERNELS),
            seed=get("seed"),
            profile=profile,
            stress_seed=shared["stress_seed"] if shared else stress_seed,
            replicas=get("replicas"),
            compile_for=get("compile-for"),
            batch_size=get("batch-size"),
        ),
        report=report,
        baseline=baseline,
        update_baseline=updating,
        known=shared["known"] if shared else known_failures(baseline, updating),
        finished=shared["finished"] if shared else _finished_cells(path("finished")),
        shard=parse_shard(get("shard")),
        name=get("name"),
        memory_limit=get("memory-limit"),
        is_conformance_run=is_conformance_run(config),
        must_check=shared["must_check"] if shared else _was_started_for_targets(config),
    )
    # A choice that the settings rule out is refused now, and not in the middle of collecting.
    return replace(options, chosen_checks=options.checks) if options.chosen_checks else options


def is_conformance_run(config: pytest.Config) -> bool:
    files = map(config.getoption, ("--conformance-report", "--conformance-baseline"))
    return any(files) or selects_targets(config)


def selects_targets(config: pytest.Config) -> bool:
    return bool(config.getoption("markexpr").startswith("mixed_prec"))


def names_marker(config: pytest.Config, marker: str) -> bool:
    return marker in config.getoption("markexpr").replace(f"not {marker}", "")


def _was_started_for_targets(config: pytest.Config) -> bool:
    """A report option in `addopts` does not count, because every run of the project has it."""
    typed = map(str, config.invocation_params.args)
    asks_for_a_report = any(word.startswith("--conformance-report") for word in typed)
    return asks_for_a_report or names_marker(config, "mixed_precision")


def _check_names() -> tuple[str, ...]:
    """The registry imports NumPy, which a pytest run without targets must not pay for."""
    from conformance.checks.registry import CHECKS

    return tuple(CHECKS)


def require_usable_outputs(
    report: Path | None, baseline: Path | None, updating: bool, memory_limit: float | None
) -> None:
    if updating and baseline is None:
        raise ConformanceError(
            "no-baseline",
            "There is no baseline file to update.",
            "Name it with --conformance-baseline (--baseline for `conformance run`).",
        )
    if report is not None:
        from conformance.reporting.directory import require_report_directory

        require_report_directory(report)
    if updating and baseline is not None:
        require_writable(baseline)
    require_usable_limit(memory_limit)


def known_failures(baseline: Path | None, updating: bool) -> dict[str, Mapping[str, Any]]:
    if baseline is None or (updating and not os.path.exists(baseline)):
        return {}
    from conformance.results.baseline import read_baseline

    known = read_baseline(baseline, _check_names())
    return {case: vars(entry) for case, entry in known.items()}


def _finished_cells(progress: Path | None) -> Mapping[str, Mapping[str, Any]]:
    if progress is None:
        return {}
    from conformance.core.files import read_json

    return dict(read_json(progress)["cells"])


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise ConformanceError(
            "bad-shard",
            f"{text!r:.30} is not a shard.",
            "Write I/N, with I from 1 to N, as in 2/4.",
        )
    return int(match[1]), int(match[2])
