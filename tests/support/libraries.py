"""A project of tiny libraries and their targets, checked by the installed command."""

import subprocess
import sys
import textwrap

from conformance.results.storage import read_results


def write_modules(directory, prelude, **modules):
    for name, code in modules.items():
        (directory / f"{name}.py").write_text(f"{prelude}\n{textwrap.dedent(code)}")


def declaration(*targets):
    """The end of a test file, for targets that are given as source."""
    listed = ", ".join(targets)
    return f"\n@conformance.parametrize({listed})\ndef test_it(case):\n    case.run()\n"


def run_cells(directory, *arguments, status=1):
    """The cells by their ids, and what was printed."""
    command = [sys.executable, "-m", "conformance", "run", *arguments, "-n0", "--out=out"]
    ran = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert ran.returncode == status, ran.stdout + ran.stderr
    cells = {cell.id: cell for cell in read_results(directory / "out").cells}
    assert [cell.id for cell in cells.values() if "diagnosis_error" in cell.measurements] == []
    return cells, " ".join(ran.stdout.split())


def script_status(directory, cell):
    (directory / "script.py").write_text(cell.reproducer.script)
    return subprocess.run([sys.executable, "script.py"], cwd=directory).returncode
