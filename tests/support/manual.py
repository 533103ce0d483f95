"""The manual's pages and examples, for tests to read and run."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def block(page, language):
    (only,) = blocks(page, language)
    return only


def type_in(commands, directory, pytest_options=""):
    """Run each line in a shell. Returns their exit statuses, and all that they printed."""
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_ADDOPTS": f"-p no:randomly {pytest_options}",
    }
    runs = [
        subprocess.run(
            line, shell=True, cwd=directory, env=environment, capture_output=True, text=True
        )
        for line in commands.splitlines()
    ]
    return [run.returncode for run in runs], "".join(run.stdout + run.stderr for run in runs)


def shows(printed, excerpt):
    """Whether the excerpt was printed, spacing aside. Its lines of `...` stand for any text."""
    parts = (re.escape(" ".join(part.split())) for part in excerpt.split("\n...\n"))
    return re.search(".*".join(parts), " ".join(printed.split())) is not None
