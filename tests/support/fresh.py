"""Run many scripts, each in a process of its own, and pay for their imports only once."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_SECONDS = 300
# The harness may be installed, so its names are made to fail.
_WITHOUT_US = "import sys; sys.modules.update(conformance=None, keras_conformance=None)\n"
_ONE = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
_FORKING = """
import os, runpy, signal, sys, traceback

for script in sys.argv[1:]:
    if os.fork() == 0:
        signal.alarm(60)
        sys.stdout = open(script + ".out", "w")
        status = 0
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as ending:
            status = ending.code
        except BaseException:
            traceback.print_exc(file=sys.stdout)
            status = 2
        sys.stdout.flush()
        os._exit(status)  # tearing a framework down takes seconds too
    ending = os.wait()[1]
    if os.WIFSIGNALED(ending):
        break  # an import may have started threads, which a fork lacks
    with open(script + ".status", "w") as file:
        file.write(str(os.WEXITSTATUS(ending)))
"""


class Ending(NamedTuple):
    status: int
    printed: str


def run_alone(script, with_harness=False):
    """In a new interpreter."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "script.py").write_text(script, encoding="utf-8")
        command = [sys.executable, "-c", _WITHOUT_US * (not with_harness) + _ONE, "script.py"]
        run = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, timeout=_SECONDS
        )
    return Ending(run.returncode, run.stdout + run.stderr)


def run_forked(scripts, imports, with_harness=False):
    """Each in a fork of a process that has only run `imports`, or alone where a fork cannot."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"script_{n}.py") for n in range(len(scripts))]
        for path, script in zip(paths, scripts):
            path.write_text(script, encoding="utf-8")
        if sys.platform == "linux" and len(scripts) > 1:
            server = _WITHOUT_US * (not with_harness) + imports + _FORKING
            subprocess.run([sys.executable, "-c", server, *paths], cwd=directory)
        endings = []
        for path, script in zip(paths, scripts):
            status, printed = (Path(f"{path}.{suffix}") for suffix in ("status", "out"))
            if status.exists():
                endings.append(Ending(int(status.read_text()), printed.read_text()))
            else:
                endings.append(run_alone(script, with_harness))
    return endings
