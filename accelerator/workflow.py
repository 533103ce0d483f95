"""Start the CPU's run, time a step while the device is still idle, and then start the device's."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator, Sequence

from accelerator import ROOT, CannotRun
from accelerator.measuring import Device, Encoder, Step, apart, describe_device, measure_step
from accelerator.summary import Summary, remove_summary
from conformance.backends.devices import claim_only
from conformance.core.builtin_suites import builtin_suites
from conformance.core.cancelling import interrupting_on_sigterm
from conformance.core.errors import ConformanceError
from conformance.reporting.directory import require_report_directory, set_aside
from conformance.results.run import Results
from conformance.results.storage import FILE_NAME, read_results

_FULL_SIZE = Encoder(4, 1024, 16, 512)
# Dropout keeps Keras from JAX's fused attention, which does not compile in float16 for a CPU.
_REHEARSAL_SIZE = Encoder(1, 64, 2, 8, dropout=0.1)
_MOST_WORKERS = 8  # on each side
_SECONDS_TO_WIND_UP = 20  # for an interrupted run to write what it has


def compare_with_cpu(options: argparse.Namespace, backends: Sequence[str], started: float) -> int:
    try:
        with interrupting_on_sigterm():
            summary = _run(options, backends, started)
        print(summary.write(options.out))
    except ConformanceError as error:
        raise CannotRun(str(error)) from None
    return int(not summary.is_clean)


def _run(options: argparse.Namespace, backends: Sequence[str], started: float) -> Summary:
    limit = 60 * options.minutes
    deadline = started + limit - min(_SECONDS_TO_WIND_UP, limit / 4)
    claim_only("cpu" if options.rehearse else "auto")
    device = _find_device(backends, options.rehearse, deadline)
    side = "rehearsal" if options.rehearse else device.kind
    cpu_out, device_out = options.out / "cpu", options.out / side
    for directory in (cpu_out, device_out):
        require_report_directory(directory)
        set_aside(directory)
    remove_summary(options.out, options.rehearse)

    suites = {name: suite for name, suite in builtin_suites().items() if suite.keras == 3}
    left_out = [name for name, suite in suites.items() if suite.obstacle(3)]
    selection = [
        *(str(ROOT / "accelerator" / "zoo_suite.py"), *(s for s in suites if s not in left_out)),
        *(f"--policy={policy}" for policy in device.policies),
        *("--mode=xla" if device.kind == "tpu" else "--mode=eager", "--profile=quick"),
        *("--replicas=1", "-k", options.keyword),
    ]
    # The targets are tiny, so it is the host that limits a GPU's worker, and several can share it.
    cores = os.cpu_count() or 1
    on_device = options.workers or max(min(cores // 2, _MOST_WORKERS), 1)
    on_device = 1 if device.kind == "tpu" else on_device
    on_cpu = max(min(cores - on_device, _MOST_WORKERS), 1)
    for_cpu = [*selection, "--device=cpu", f"--workers={on_cpu}"]
    for_device = [
        *selection,
        f"--device={device.kind}",
        f"--workers={on_device}",
        "--kernels=native",
    ]
    size = _REHEARSAL_SIZE if options.rehearse else _FULL_SIZE
    with ExitStack() as stack:
        runs = [stack.enter_context(_running(for_cpu, cpu_out))]
        steps: dict[str, Step | str] = {}
        for policy in device.policies:
            print(f"Timing a training step under {policy}.", flush=True)
            seconds = min(limit / 6, deadline - time.monotonic())
            steps[policy] = apart(seconds, measure_step, device.kind, policy, size)
        runs.append(stack.enter_context(_running(for_device, device_out)))
        print(f"Checking the targets. The logs are in {options.out}.", flush=True)
        with suppress(subprocess.TimeoutExpired):
            for run in runs:
                run.wait(deadline - time.monotonic())
        for run in runs:
            run.terminate()
    cpu, other = _results(cpu_out), _results(device_out)
    seconds = time.monotonic() - started
    return Summary(device, cpu, other, size, steps, options.keyword, left_out, seconds)


def _find_device(backends: Sequence[str], rehearses: bool, deadline: float) -> Device:
    """It leaves KERAS_BACKEND at the backend that has the device."""
    reasons = []
    for backend in backends:
        os.environ["KERAS_BACKEND"] = backend
        found = apart(deadline - time.monotonic(), describe_device, "cpu" if rehearses else "auto")
        if isinstance(found, Device) and (rehearses or found.kind != "cpu"):
            print(f"Using {backend} on the {found.name}.", flush=True)
            return found
        reasons.append(
            f"{backend}: {'It sees only a CPU.' if isinstance(found, Device) else found}"
        )
    hint = [] if rehearses else ["To try the command without a GPU or TPU, add ARGS=--rehearse."]
    raise CannotRun("\n  ".join(["There is no device to run on.", *reasons, *hint]))


@contextmanager
def _running(arguments: Sequence[str], out: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "keras_conformance", "run", f"--name={out.name}"]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OMP_NUM_THREADS": "1"}
    out.mkdir(parents=True, exist_ok=True)
    with (out / "run.log").open("wb") as log:
        process = subprocess.Popen(
            [*command, f"--out={out.resolve()}", *arguments],
            cwd=ROOT,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        process.terminate()  # it then writes the cells that it has
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_WIND_UP / 2)
        process.kill()


def _results(out: Path) -> Results:
    if not (out / FILE_NAME).exists():
        ending = (out / "run.log").read_text(errors="replace").strip()[-1500:]
        raise CannotRun(f"The {out.name} run wrote no results. {out / 'run.log'} ends:\n{ending}")
    return read_results(out)
