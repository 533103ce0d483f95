"""Run an installed command as a user does."""

import os
import resource
import subprocess
import sys
from pathlib import Path


def command(directory, *arguments, stdout=subprocess.PIPE, largest_file=None):
    """`largest_file` is in bytes, and stands in for a disk that fills up."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    # Under the limit Python would cache bytecode that is cut short, and later fail to import it.
    no_cache = {} if largest_file is None else {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [Path(sys.executable).with_name(arguments[0]), *arguments[1:]],
        cwd=directory,
        env={**os.environ, **no_cache},
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        timeout=600,
        preexec_fn=None if largest_file is None else limit,
    )


def assert_refused(done, text, status=2):
    assert done.returncode == status, f"{done.stdout}{done.stderr}"
    (line,) = done.stderr.strip().splitlines()
    assert text in line


def contents(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }
