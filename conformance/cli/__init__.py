"""The `conformance` command. Each subcommand is a module with `configure` and `execute`.

Those modules import what they need inside those functions, so that `--help` stays instant.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
import warnings
from contextlib import suppress
from typing import Sequence

from conformance.cli import check, diff, doctor, fix, report, run, scan
from conformance.core.cancelling import interrupting_on_sigterm
from conformance.core.errors import ConformanceError
from conformance.core.files import is_full_disk, require_temporary_directory

_COMMANDS = {
    "run": run,
    "scan": scan,
    "fix": fix,
    "check": check,
    "report": report,
    "diff": diff,
    "doctor": doctor,
}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _execute(arguments)
        finally:
            print(end="", flush=True)
    except OSError as error:
        if not is_full_disk(error) and not isinstance(error, BrokenPipeError):
            raise
        with suppress(OSError):
            message = f"Cannot write: {error.strerror}. Make room, or send the output elsewhere."
            print(f"conformance: {message} [cannot-write]", file=sys.stderr)
        _drop_unwritten_output()
        return 2


def _drop_unwritten_output() -> None:
    """Python would try it again at exit, complain, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _execute(arguments: Sequence[str] | None) -> int:
    if sys.warnoptions:  # -W error or PYTHONWARNINGS must not stop us, or a worker
        warnings.simplefilter("ignore")
        os.environ["PYTHONWARNINGS"] = "ignore"
    parser = argparse.ArgumentParser(
        prog="conformance",
        description="Check Keras layers under mixed precision.",
        epilog="Exit status: 0 as expected, 1 an unexpected failure or error, "
        "2 wrong usage or set-up.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    arguments = sys.argv[1:] if arguments is None else arguments
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        if name in arguments[:1]:  # listing the checks imports NumPy, which `diff` can do without
            module.configure(command)
    try:
        options = parser.parse_args(arguments)
        if options.command not in ("report", "diff"):
            from conformance.backends.devices import claim_only

            require_temporary_directory()
            claim_only(getattr(options, "device", None) or "auto")
        with interrupting_on_sigterm():
            return int(_COMMANDS[options.command].execute(options))
    except KeyboardInterrupt:
        print("conformance: Interrupted.", file=sys.stderr)
        return 2
    except ConformanceError as error:
        print(f"conformance: {error}", file=sys.stderr)
        return 2
