"""Download the wheels with which `make accelerator` runs on a Linux machine without a network."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from accelerator import BACKENDS, ROOT
from accelerator.installing import REQUIREMENTS

LIMIT_MIB = 60
_GLIBC = range(17, 29)


def download(folder: Path, python: str, machine: str, backend: str | None) -> None:
    """uv resolves, because pip would evaluate markers for its own Python and not for that one."""
    # JAX comes with NumPy and ml_dtypes, and leaving them out makes room for SciPy.
    is_jax = backend == "jax"
    pins = subprocess.run(
        [
            *(sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--only-binary=:all:"),
            *(
                f"--python-version={python}",
                f"--python-platform={machine}-manylinux_2_{_GLIBC[-1]}",
            ),
            *["--no-emit-package=numpy", "--no-emit-package=ml-dtypes"] * is_jax,
            *(str(ROOT / "pyproject.toml"), str(REQUIREMENTS), "-"),
        ],
        input="\n".join(["pip", "hatchling", *["scipy"] * is_jax]),  # hatchling builds the harness
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in _GLIBC)]
    subprocess.run(
        [
            *(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"),
            *("--only-binary=:all:", f"--python-version={python}", f"--dest={folder}"),
            *(f"--platform={tag}_{machine}" for tag in tags),
            *(line for line in pins.splitlines() if "==" in line and not line.startswith("#")),
        ],
        check=True,
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m accelerator.wheels", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default="3.12", help="that machine's version")
    parser.add_argument("--machine", default="x86_64", choices=("x86_64", "aarch64"))
    parser.add_argument("--backend", choices=BACKENDS, help="jax adds SciPy")
    options = parser.parse_args()
    if any(options.folder.glob("*")) or options.folder.is_file():
        parser.error(f"{options.folder} is in use. Remove it, or name another with WHEELS=.")
    with tempfile.TemporaryDirectory() as scratch:  # so that a failure leaves no partial folder
        try:
            download(Path(scratch), options.python, options.machine, options.backend)
        except subprocess.CalledProcessError:
            parser.error(f"There is no set of wheels for Python {options.python}, as said above.")
        shutil.copytree(scratch, options.folder, dirs_exist_ok=True)
    size = sum(wheel.stat().st_size for wheel in options.folder.iterdir()) / 2**20
    print(f"{options.folder} holds {size:.1f} MiB of wheels. The limit is {LIMIT_MIB} MiB.")
    return int(size >= LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())
