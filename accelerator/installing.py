"""Add what a machine's Python lacks, in a directory of its own. This needs only that Python."""

from __future__ import annotations

import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Sequence

from accelerator import ROOT, CannotRun

REQUIREMENTS = ROOT / "requirements" / "keras3.txt"


def install_missing(site: Path, wheels: Path | None, backends: Sequence[str]) -> None:
    """pip's `--target` alone would also bring a NumPy that hides the framework's own."""
    print("Installing the harness and Keras, in a temporary directory.", flush=True)
    wanted = [str(ROOT), f"--requirement={REQUIREMENTS}", *["scipy"] * (backends[0] == "jax")]
    plan = json.loads(_pip_install(wheels, "--dry-run", "--report=-", *wanted))["install"]
    missing = [
        str(ROOT) if entry["is_direct"] else "{name}=={version}".format(**entry["metadata"])
        for entry in plan
    ]
    _pip_install(wheels, "--no-deps", "--no-compile", f"--target={site}", *missing)


def _pip_install(wheels: Path | None, *arguments: str) -> str:
    pip, hint = ["-m", "pip", "install"], "Without a network, give a folder of wheels with WHEELS=."
    if wheels is not None:
        version = ".".join(platform.python_version_tuple()[:2])
        hint = (
            f"Make {wheels} for this machine, with `make accelerator-wheels FOR_PYTHON={version} "
            f"FOR_MACHINE={platform.machine()}`. Add BACKEND=jax if it is SciPy that is missing."
        )
        own = next(wheels.resolve().glob("pip-*.whl"), None)  # the machine may have no pip
        if own is None:
            raise CannotRun(f"{wheels} has no wheel of pip. {hint}")
        pip = [str(own / "pip"), "install", "--no-index", f"--find-links={own.parent}"]
    command = [sys.executable, *pip, "--quiet", "--disable-pip-version-check", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CannotRun(f"The installation failed. {hint}\n{done.stderr.strip()[-1500:]}")
    return done.stdout


def put_on_path(*directories: Path) -> None:
    """For this process, and for those that it starts."""
    sys.path[:0] = first = list(map(str, directories))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, os.getenv("PYTHONPATH")]))
