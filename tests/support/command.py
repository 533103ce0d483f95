"""Run the installed command in a project's folder."""

import subprocess
import sys
from pathlib import Path


def conformance(folder, *arguments):
    command = [Path(sys.executable).with_name("conformance"), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
