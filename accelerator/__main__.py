"""Run the zoo and the Keras 3 suites on an accelerator and on the CPU, and compare the verdicts.

Exits 0 if they agree, 1 if they do not or the run is incomplete, and 2 if it cannot run.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from pathlib import Path

from accelerator import BACKENDS, ROOT, CannotRun
from accelerator.installing import install_missing, put_on_path


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m accelerator", description=__doc__)
    add = parser.add_argument
    add("--wheels", type=Path, metavar="DIR", help="install from here, with no network")
    add("--no-install", action="store_true", help="this Python has the harness and Keras already")
    add("--backend", choices=BACKENDS, help="default: the first that sees an accelerator")
    add("--rehearse", action="store_true", help="let the CPU's own kernels play the device")
    add("--out", type=Path, default=Path("accelerator-report"), metavar="DIR")
    add("--minutes", type=float, default=8, help="stop and report by then (default: 8)")
    add("--workers", type=int, metavar="N", help="that share the GPU (default: up to 8)")
    add("-k", dest="keyword", default="", metavar="EXPRESSION", help="select cases, as in pytest")
    options = parser.parse_args()
    if not 0 < options.minutes < 10**6 or (options.workers is not None and options.workers < 1):
        parser.error("--minutes and --workers must be positive")
    return options


def main() -> int:
    started, options = time.monotonic(), _options()
    wanted = [options.backend] if options.backend else BACKENDS
    backends = [name for name in wanted if importlib.util.find_spec(name)]
    try:
        if not backends:
            raise CannotRun(
                f"{sys.executable} has no {' or '.join(wanted)}. "
                "Name the Python that has your framework with PYTHON=."
            )
        with tempfile.TemporaryDirectory() as site:
            if not options.no_install:
                install_missing(Path(site), options.wheels, backends)
            put_on_path(ROOT, Path(site))
            os.environ.pop("TF_USE_LEGACY_KERAS", None)
            from accelerator.workflow import compare_with_cpu

            return compare_with_cpu(options, backends, started)
    except CannotRun as error:
        print(f"accelerator: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("accelerator: Interrupted.", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
