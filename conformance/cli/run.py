"""Run built-in suites or your own target files, and write the matrix."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Sequence

from conformance.core.errors import require_in_range, require_utf8
from conformance.core.gpus import GPUS
from conformance.core.policies import POLICIES, unquantized
from conformance.core.settings import (
    DEVICES,
    KERNELS,
    MAX_PROCESSES,
    MAX_SECONDS,
    MODES,
    PROFILES,
    Settings,
)

_REPEATED = ("policy", "check", "mode")
_FORWARDED = (
    "baseline",
    "device",
    "replicas",
    "kernels",
    "compile_for",
    "batch_size",
    "profile",
    "seed",
    "stress_seed",
    "shard",
    "name",
    "memory_limit",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE_OR_PATH",
        help="default: each built-in suite whose library is installed",
    )
    add_run_options(parser)


def execute(options: argparse.Namespace) -> int:
    require_utf8(options.suites)
    require_usable_options(options)
    return run_suites(options.suites, options)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    from conformance.checks.registry import CHECKS

    add = parser.add_argument
    add("--out", type=Path, default=Path("conformance-report"), metavar="DIR")
    for name, choices in zip(_REPEATED, (POLICIES, CHECKS, MODES)):
        kind = unquantized if name == "policy" else str
        add(f"--{name}", action="append", default=[], type=kind, choices=choices, help="repeatable")
    add("-k", dest="keyword", metavar="EXPRESSION", help="select cases by id, as in pytest")
    add("--pretrained", action="store_true", help="include targets that download weights")
    add("--baseline", metavar="FILE", help="known failures, which do not fail the run")
    add("--update-baseline", action="store_true", help="write this run's failures to it")
    add("--device", choices=DEVICES)
    add("--replicas", type=int, metavar="N", help="train on N devices (default: every GPU)")
    add("--kernels", choices=KERNELS, help="arithmetic on a CPU (default: accelerator)")
    add("--compile-for", choices=GPUS, help="add the cost check, which compiles for this GPU")
    add("--batch-size", type=int, metavar="N", help="for the cost check (default: as declared)")
    add(
        "--profile",
        choices=PROFILES,
        help="quick keeps to the declared inputs; nightly searches deeper, from a fresh seed",
    )
    add("--seed", type=int, metavar="N", help="for inputs, weights and noise")
    add("--stress-seed", type=int, metavar="N", help="repeat the search of a nightly run")
    add("--shard", metavar="I/N", help="run the I-th of N shares of the targets")
    add("--name", help="the environment's name in reports")
    add("-n", "--workers", type=int, metavar="N", help="worker processes; 0 gives up isolation")
    add("--tx", action="append", default=[], metavar="SPEC", help="a pytest-xdist worker")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one case")
    add("--memory-limit", type=float, metavar="GIB", help="for one worker")


def require_usable_options(options: argparse.Namespace, *, will_run: bool = True) -> None:
    """Refuse now what the plugin would refuse only after a framework's import, or a whole scan."""
    from conformance.checks.registry import checks_of
    from conformance.plugin.options import known_failures, parse_shard, require_usable_outputs

    texts = (options.out, options.baseline, options.name, options.keyword, *options.tx)
    require_utf8(map(str, texts))
    require_in_range("timeout", options.timeout, 0, MAX_SECONDS)
    require_in_range("workers", options.workers, 0, MAX_PROCESSES)
    settings = Settings(
        seed=options.seed or 0,
        stress_seed=options.stress_seed or 0,
        replicas=options.replicas,
        compile_for=options.compile_for,
        batch_size=options.batch_size,
    )
    checks_of(settings, options.check)
    parse_shard(options.shard or "1/1")
    if will_run:
        baseline = Path(options.baseline) if options.baseline else None
        require_usable_outputs(options.out, baseline, options.update_baseline, options.memory_limit)
        known_failures(baseline, options.update_baseline)


def run_suites(
    suites: Sequence[str],
    options: argparse.Namespace,
    finished: Path | None = None,
    plugins: Sequence[object] = (),
) -> int:
    """`finished` is a scan's progress file, whose cases do not run again."""
    from conformance.backends.sharing import accelerators
    from conformance.cli.launch import launch

    arguments = [f"--conformance-report={options.out}", f"--timeout={options.timeout}"]
    for name in _REPEATED:
        arguments += [f"--conformance-{name}={value}" for value in getattr(options, name)]
    for name in _FORWARDED:
        if getattr(options, name) is not None:
            arguments.append(f"--conformance-{name.replace('_', '-')}={getattr(options, name)}")
    if finished:
        arguments.append(f"--conformance-finished={finished}")
    if options.update_baseline:
        arguments.append("--conformance-update-baseline")
    arguments += ["-k", options.keyword or ""]  # even none replaces a project's own
    # Naming the marker is what lets pretrained targets in.
    either = " and (pretrained or mixed_precision)" if options.pretrained else ""
    arguments += ["-m", f"mixed_precision{either}"]
    workers = options.workers
    found = None if options.tx else accelerators(options.device or "auto", options.replicas)
    if found is not None:
        workers = found.workers if workers is None else workers
        found.require_room_for(workers)
    return launch(suites, arguments, workers, options.tx, options.out, plugins)
