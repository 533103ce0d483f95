"""Start a command, wait until its target hangs, and send it a signal."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

DISASTERS = """
import ctypes, os, pathlib, time


def announce_and_sleep():
    pathlib.Path("pid.tmp").write_text(str(os.getpid()))
    os.rename("pid.tmp", "hanging")
    time.sleep(3600)


def deadlock():
    # It holds the interpreter's lock, and no signal makes it return.
    mutex = ctypes.create_string_buffer(128)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def segfault():
    ctypes.string_at(0)
"""


class Cancelled(NamedTuple):
    status: int
    output: str


def to_the_command(command, hanging):
    os.kill(command, signal.SIGTERM)


def to_the_group(command, hanging):
    os.killpg(command, signal.SIGTERM)


def to_the_worker_first(command, hanging):
    """As when a service manager signals one process after another, and the others are slow."""
    os.kill(hanging, signal.SIGTERM)


def ctrl_c(command, hanging):
    os.killpg(command, signal.SIGINT)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def cancel(directory, how, *arguments):
    """Run `python -m ARGUMENTS`. The process that hung must not outlive it."""
    marker, log = Path(directory, "hanging"), Path(directory, "log")
    marker.unlink(missing_ok=True)
    with log.open("w") as output:
        run = subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=directory,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
    try:
        wait_until(lambda: marker.exists() or run.poll() is not None)
        assert marker.exists(), log.read_text()
        hanging = int(marker.read_text())
        time.sleep(0.5)  # the last reports are on their way
        how(run.pid, hanging)
        status = run.wait(120)
        wait_until(lambda: not is_alive(hanging))
    finally:
        with suppress(OSError):
            os.killpg(run.pid, signal.SIGKILL)
    return Cancelled(status, log.read_text())
